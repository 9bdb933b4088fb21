"""What takes space and is never removed unasked: runs, dumps, environments, clones and downloads."""

import shlex
from collections.abc import Iterable
from pathlib import Path

import msgspec

from workbench.base.settings import Home
from workbench.base.storage import disk_usage
from workbench.base.text import size
from workbench.engine.records.folder import RunFolder, run_numbers

_FOLDERS_NAMED = 3


class Folder(msgspec.Struct):
    path: str
    size: int


class Leftover(msgspec.Struct):
    """One kind of thing. `folders` are largest first, and `how` says how to remove them."""

    what: str
    size: int
    count: int
    how: str
    folders: list[Folder]

    def describe(self) -> str:
        lines = [f"{self.what.capitalize()} ({self.count:,}): {size(self.size)}. {self.how}"]
        lines += [f"  {size(folder.size):>7}  {shlex.quote(folder.path)}" for folder in self.folders[:_FOLDERS_NAMED]]
        return "\n".join(lines)


def find_leftovers(home: Home) -> list[Leftover]:
    """Measure each kind that has anything. No file is counted in two kinds."""
    runs = [RunFolder(home, number) for number in run_numbers(home)]
    run_dumps = [path for run in runs for path in (run.dumps, run.trace)]
    dumps = _measure([*run_dumps, *home.envs.glob("*/debug")])
    vault = home.repos / "vault.git"
    clones = [path for path in home.repos.glob("*.git") if path != vault]
    downloads = [*home.build.glob("rocm/*"), *home.build.glob("tools/*"), *home.data.glob("maxtext/*")]
    kinds = [
        (
            "runs",
            _measure((run.path for run in runs), dumps),
            "Remove old ones with: workbench gc --runs-older-than DAYS",
        ),
        ("dumps", dumps, "A run's go with it. Any of them can be removed with rm -r."),
        (
            "environments",
            _measure(home.envs.glob("*"), dumps),
            "Remove an idle one with rm -r. For an into-* one, first run: workbench switch NAME --original",
        ),
        ("clones", _measure(clones), "Remove one with rm -r while nothing runs. It is cloned again when needed."),
        (
            "downloads",
            _measure(downloads),
            "Remove one with rm -r while nothing runs. It is fetched again when needed.",
        ),
        ("sources", _measure([vault]), "Reruns and exports need these trees, so leave them."),
    ]
    return [
        Leftover(what, sum(sizes.values()), len(sizes), how, _largest_first(sizes))
        for what, sizes, how in kinds
        if sizes
    ]


def _measure(folders: Iterable[Path], already_counted: dict[Path, int] | None = None) -> dict[Path, int]:
    sizes = {folder: disk_usage(folder) for folder in folders if folder.is_dir()}
    for inner, inner_size in (already_counted or {}).items():
        if inner.parent in sizes:
            sizes[inner.parent] -= inner_size
    return sizes


def _largest_first(sizes: dict[Path, int]) -> list[Folder]:
    return [Folder(str(path), sizes[path]) for path in sorted(sizes, key=sizes.__getitem__, reverse=True)]
