"""A stable folder that builds run in, and what was last built there."""

from pathlib import Path

from workbench.adapters.bazel.build import Build
from workbench.adapters.bazel.server import stop_server
from workbench.adapters.host.containers import remove_containers
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Vault
from workbench.base.checks import Check, ok, warning
from workbench.base.process import Container
from workbench.base.storage import Stored, load, save
from workbench.base.text import counted

_EXPECT_REBUILD = "Expect a full rebuild, less what is cached."
# The values of these settings are short enough to show. The others are digests or paths.
_SHOWN_SETTINGS = ("targets", "Python", "Bazel")
_MOST_FILES_NAMED = 3


class LastBuild(Stored, kw_only=True):
    settings: dict[str, str]
    # The tree that each checkout held, by the name of its folder.
    trees: dict[str, str]


class Building(Stored, kw_only=True):
    """What has to be stopped if the build's worker is killed."""

    output_base: str
    container: Container | None = None


class Slot:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.lock = self.path / "lease"
        # This file exists while Bazel may be working here.
        self.building = self.path / "building.json"

    def begin(self, build: Build) -> None:
        """Record that `build` starts here."""
        trees = {Path(folder).name: source.tree or "" for folder, source in build.checkouts.items()}
        save(self._last_build_file(build), LastBuild(settings=build.settings, trees=trees))
        save(self.building, Building(output_base=build.output_base, container=build.step.container))

    def changes(self, vault: Vault, build: Build) -> Check:
        """Return a check that says what differs from the last build here. A warning means that Bazel starts over."""
        last = load(self._last_build_file(build), LastBuild)
        if last is None:
            return warning("build-changes", "This is the first build here, so all is compiled unless a cache has it.")
        if settings := _changed_settings(last, build):
            return warning("build-changes", f"Changed since the last build: {'; '.join(settings)}. {_EXPECT_REBUILD}")
        if not Path(build.output_base).is_dir():
            return warning("build-changes", f"Bazel's outputs were removed. {_EXPECT_REBUILD}")
        sources = _changed_sources(vault, last, build)
        return ok("build-changes", f"Changed since the last build: {'; '.join(sources) or 'nothing'}.")

    def stop_abandoned_build(self) -> bool:
        """Stop a build whose worker was killed, and return whether there was one. The caller must hold the lease."""
        building = load(self.building, Building)
        if building is None:
            return False
        if building.container:
            remove_containers(building.container)
        stop_server(Path(building.output_base))
        self.building.unlink(missing_ok=True)
        return True

    def _last_build_file(self, build: Build) -> Path:
        return self.path / f"last-{build.name}.json"


def _changed_settings(last: LastBuild, build: Build) -> list[str]:
    descriptions = []
    for name, value in build.settings.items():
        if last.settings.get(name) != value:
            descriptions.append(_describe_setting(name, last.settings.get(name, ""), value))
    return descriptions


def _describe_setting(name: str, before: str, now: str) -> str:
    if name == "options":
        return f"options ({_describe_options(before.split(), now.split())})"
    if name in _SHOWN_SETTINGS:
        return f"{name} ({before or 'none'} → {now or 'none'})"
    return name


def _describe_options(before: list[str], now: list[str]) -> str:
    added = [f"+{option}" for option in now if option not in before]
    removed = [f"-{option}" for option in before if option not in now]
    if not added and not removed:
        return "their order"
    return " ".join(added + removed).replace("--bazel_options=", " ")


def _changed_sources(vault: Vault, last: LastBuild, build: Build) -> list[str]:
    descriptions = []
    for folder, source in build.checkouts.items():
        name = Path(folder).name
        old_tree = last.trees.get(name)
        if old_tree == source.tree:
            continue
        if files := _changed_files(vault, old_tree, source):
            descriptions.append(f"{name}, in {_describe_files(files)}")
        else:
            descriptions.append(name)
    return descriptions


def _changed_files(vault: Vault, old_tree: str | None, source: Source) -> list[str]:
    """Return the files in which the source differs from `old_tree`, or none if we no longer have that tree."""
    if not old_tree or not source.tree:
        return []
    listing = vault.reader(source).ask("diff-tree", "-r", "--name-only", old_tree, source.tree) or ""
    return listing.splitlines()


def _describe_files(files: list[str]) -> str:
    named = files[:_MOST_FILES_NAMED]
    if len(files) > _MOST_FILES_NAMED:
        named.append("…")
    return f"{counted(len(files), 'file')} ({', '.join(named)})"
