"""Installs a program from conda-forge, without root, and tries it: fetch_tool.py PREFIX SPEC...

Runs by itself in a throwaway environment that has py-rattler, which is too large to be a dependency.
"""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

READY = "ready"
# A library has no program to try, so this file of it is looked for.
_LIBRARIES = {"gtest": "include/gtest/gtest.h"}
_TRIAL_SECONDS = 300
_YEAR_SECONDS = 366 * 24 * 3600


def is_ready(prefix: Path, specs: Sequence[str]) -> bool:
    """Return whether the program passed its trial, and still has what it needs to start."""
    if not (prefix / READY).exists():
        return False
    program = _program(specs)
    if program == "bazel":
        return _bazel_can_start(prefix)
    return (prefix / _LIBRARIES.get(program, f"bin/{program}")).exists()


def _bazel_can_start(prefix: Path) -> bool:
    if not all((prefix / part).exists() for part in ("bazel", "bin/bazel-real", "lib/jvm/bin/java")):
        return False
    # An earlier release marked Bazel ready untried, and could take the lock file for the install base.
    base = _install_base(prefix)
    if base is None or f"{base.name}.lock" in (prefix / "bazel").read_text(errors="replace"):
        return False
    return (base / "A-server.jar").stat().st_mtime > time.time() + 9 * _YEAR_SECONDS


def not_offered_mark(prefix: Path) -> Path:
    """Return the file whose presence says that conda-forge has no such package for this machine."""
    return Path(f"{prefix}.not-offered")


def _program(specs: Sequence[str]) -> str:
    return specs[0].partition("=")[0]


def _install_base(prefix: Path) -> Path | None:
    """Return the install base that the package ships. Only that one can find the package's libraries."""
    jars = prefix.glob("share/bazel/install/*/A-server.jar")
    return next((jar.parent for jar in jars if not jar.parent.suffix), None)


def _write_bazel_launcher(prefix: Path) -> None:
    """Write a script that starts Bazel. conda-forge's own splits arguments at spaces, and keeps signals from it."""
    client = shlex.quote(str(prefix / "bin/bazel-real"))
    java = shlex.quote(str(prefix / "lib/jvm"))
    base = _install_base(prefix)
    startup = f"--install_base={shlex.quote(str(base))}" if base else ""
    partial = prefix / "bazel.partial"
    partial.write_text(
        f"#!/bin/sh\nexport JAVA_HOME={java}\n"
        f'[ "$1" = --version ] && exec {client} --version\n'
        f'exec {client} {startup} "$@"\n'
    )
    partial.chmod(0o755)
    partial.replace(prefix / "bazel")


def _date_install_base(prefix: Path) -> None:
    """Date Bazel's files far ahead. It calls them corrupt unless they are over nine years in the future."""
    ahead = time.time() + 50 * _YEAR_SECONDS
    if base := _install_base(prefix):
        for path in base.rglob("*"):
            os.utime(path, (ahead, ahead))


def try_program(prefix: Path, program: str) -> str:
    """Start the program, and return what went wrong, or nothing."""
    if header := _LIBRARIES.get(program):
        return "" if (prefix / header).exists() else f"it has no {header}"
    with tempfile.TemporaryDirectory(dir=prefix.parent, ignore_cleanup_errors=True) as scratch:
        argv = [str(prefix / "bin" / program), "--version"]
        workspace = Path(scratch, "workspace")
        workspace.mkdir()
        if program == "bazel":
            _write_bazel_launcher(prefix)
            _date_install_base(prefix)
            # Only in a workspace does Bazel start its server, as it does for a build.
            (workspace / "WORKSPACE").touch()
            (workspace / "MODULE.bazel").touch()
            startup = ["--ignore_all_rc_files", f"--output_user_root={scratch}/root", "--max_idle_secs=1"]
            argv = [str(prefix / "bazel"), *startup, "version"]
        try:
            done = subprocess.run(argv, cwd=workspace, capture_output=True, timeout=_TRIAL_SECONDS, check=False)
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
    if done.returncode == 0:
        return ""
    return done.stderr.decode(errors="replace").strip()[-1500:] or f"exit code {done.returncode}"


async def _install(prefix: Path, specs: list[str]) -> None:
    import rattler

    cache = prefix.parent / "packages"
    gateway = rattler.Gateway(cache_dir=cache / "index")
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=virtual)
    megabytes = sum(record.size or 0 for record in records) // 10**6
    print(f"Downloading {len(records)} packages, {megabytes} MB", flush=True)
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False)


def fetch(prefix: Path, specs: list[str]) -> int:
    """Mend or install the program, say how that went, and return the exit code."""
    (prefix / READY).unlink(missing_ok=True)
    if (prefix / "bazel").exists() and not try_program(prefix, _program(specs)):
        (prefix / READY).touch()
        print(f"Mended {' '.join(specs)}")
        return 0
    return _install_and_try(prefix, specs)


def _install_and_try(prefix: Path, specs: list[str]) -> int:
    # The workbench imports this file too. It has no rattler, and no need of asyncio.
    import asyncio

    from rattler.exceptions import SolverError

    program = _program(specs)
    title = " ".join(specs)
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        asyncio.run(_install(prefix, specs))
    except Exception as error:
        if program == "bazel" and (isinstance(error, SolverError) or not_offered_mark(prefix).exists()):
            not_offered_mark(prefix).touch()
            print(f"conda-forge has no {title} that can be installed, so build.py fetches its own.")
            return 0
        print(f"ERROR: can't get {title} from conda-forge: {error}")
        return 1
    not_offered_mark(prefix).unlink(missing_ok=True)
    if problem := try_program(prefix, program):
        print(f"ERROR: {title} from conda-forge does not start here: {problem}")
        return 1
    (prefix / READY).touch()
    print(f"Installed {title}")
    return 0


def main() -> None:
    prefix = Path(sys.argv[1])
    specs = sys.argv[2:]
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        code = 0 if is_ready(prefix, specs) else fetch(prefix, specs)
    sys.stdout.flush()
    # rattler's threads can crash the interpreter as it shuts down.
    os._exit(code)


if __name__ == "__main__":
    main()
