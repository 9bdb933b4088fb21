"""A stable folder that builds run in, and what was last built there."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil

from workbench.adapters.bazel.build import Build
from workbench.adapters.host.containers import remove_containers
from workbench.adapters.sources.vault import Vault
from workbench.base.checks import Check, ok, warning
from workbench.base.process import Container
from workbench.base.storage import Stored, load, save
from workbench.base.text import counted


class LastBuild(Stored, kw_only=True):
    settings: dict[str, str]
    trees: dict[str, str]


class Building(Stored, kw_only=True):
    output_base: str
    container: Container | None = None


class Slot:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.lock = self.path / "lease"
        # Exists while Bazel may be working here.
        self.building = self.path / "building.json"

    def begin(self, build: Build) -> None:
        trees = {Path(folder).name: source.tree or "" for folder, source in build.checkouts.items()}
        save(self.path / f"last-{build.name}.json", LastBuild(settings=build.settings, trees=trees))
        save(self.building, Building(output_base=build.output_base, container=build.step.container))

    def changes(self, vault: Vault, build: Build) -> Check:
        """What differs from the last build here. A warning means that Bazel starts over."""
        last = load(self.path / f"last-{build.name}.json", LastBuild)
        if last is None:
            return warning("build-changes", "This is the first build here, so all is compiled unless a cache has it.")
        differences = [
            _difference(name, last.settings.get(name, ""), value)
            for name, value in build.settings.items()
            if last.settings.get(name) != value
        ]
        if differences:
            message = (
                f"Changed since the last build: {'; '.join(differences)}. Expect a full rebuild, less what is cached."
            )
            return warning("build-changes", message)
        if not Path(build.output_base).is_dir():
            return warning("build-changes", "Bazel's outputs were removed. Expect a full rebuild, less what is cached.")
        for folder, source in build.checkouts.items():
            name = Path(folder).name
            if (before := last.trees.get(name)) != source.tree:
                listing = before and vault.reader(source).ask(
                    "diff-tree", "-r", "--name-only", before, source.tree or ""
                )
                files = (listing or "").splitlines()
                named = f"{counted(len(files), 'file')} ({', '.join(files[:3])}{', …' if len(files) > 3 else ''})"
                differences.append(f"{name}, in {named}" if files else name)
        return ok("build-changes", f"Changed since the last build: {'; '.join(differences) or 'nothing'}.")

    def stop_abandoned_build(self) -> bool:
        """Bazel's server builds on when its worker is killed. Call this only while holding the lease."""
        if (building := load(self.building, Building)) is None:
            return False
        if building.container:
            remove_containers(building.container)
        stop_server(Path(building.output_base))
        self.building.unlink(missing_ok=True)
        return True


def _difference(name: str, before: str, now: str) -> str:
    if name == "options":
        added = [f"+{word}" for word in now.split() if word not in before.split()]
        removed = [f"-{word}" for word in before.split() if word not in now.split()]
        return f"options ({' '.join(added + removed).replace('--bazel_options=', ' ') or 'their order'})"
    return f"{name} ({before or 'none'} → {now or 'none'})" if name in ("targets", "Python", "Bazel") else name


def bazel_server(output_base: Path) -> psutil.Process | None:
    """The server of this output base. Its pid may have been given to another process since it was written down."""
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int((output_base / "server/server.pid.txt").read_text()))
        bases = {f"--output_base={path}" for path in (output_base, os.path.realpath(output_base))}
        if bases & set(process.cmdline()):
            return process
    return None


def interrupt_server(output_base: Path) -> None:
    """Stops the command that it is running, and leaves it warm."""
    if server := bazel_server(output_base):
        with suppress(psutil.Error):
            server.send_signal(signal.SIGINT)


def stop_server(output_base: Path) -> None:
    if (server := bazel_server(output_base)) is None:
        return
    with suppress(psutil.Error):
        actions = server.children(recursive=True)
        server.terminate()
        deadline = time.monotonic() + 15
        while server.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.02)
        for process in (server, *actions):
            with suppress(psutil.Error):
                process.kill()


def stop_servers_under(folder: Path) -> None:
    """Of every slot in a build folder."""
    for output_base in folder.glob("slots/*/bazel-*"):
        stop_server(output_base)
