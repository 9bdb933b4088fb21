"""Installs a program from conda-forge, without root: fetch_tool.py PREFIX SPEC...

Runs by itself in a throwaway environment that has py-rattler, which is too large to be a dependency.
"""

import asyncio
import fcntl
import os
import shlex
import shutil
import sys
from pathlib import Path


def bazel_launcher(prefix: Path) -> str:
    """conda-forge's own wrapper splits arguments at spaces and keeps signals from the client."""
    # Only the install base that the package ships can find the package's libraries.
    install_base = next((prefix / "share/bazel/install").iterdir())
    client, java = shlex.quote(str(prefix / "bin/bazel-real")), shlex.quote(str(prefix / "lib/jvm"))
    return (
        f"#!/bin/sh\nexport JAVA_HOME={java}\n"
        f'[ "$1" = --version ] && exec {client} --version\n'
        f'exec {client} --install_base={shlex.quote(str(install_base))} "$@"\n'
    )


async def install(prefix: Path, specs: list[str]) -> None:
    import rattler

    cache = prefix.parent / "packages"
    gateway = rattler.Gateway(cache_dir=cache / "index")
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=virtual)
    print(f"Downloading {len(records)} packages, {sum(record.size or 0 for record in records) // 10**6} MB", flush=True)
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False)


def main() -> None:
    prefix, specs = Path(sys.argv[1]), sys.argv[2:]
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / "ready").exists():
            return
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            asyncio.run(install(prefix, specs))
        except Exception as error:
            sys.exit(f"ERROR: can't get {' '.join(specs)} from conda-forge: {error}")
        if (prefix / "bin/bazel-real").exists():
            (prefix / "bazel").write_text(bazel_launcher(prefix))
            (prefix / "bazel").chmod(0o755)
        (prefix / "ready").touch()
    print(f"Installed {' '.join(specs)}", flush=True)
    # rattler's threads can crash the interpreter as it shuts down.
    os._exit(0)


if __name__ == "__main__":
    main()
