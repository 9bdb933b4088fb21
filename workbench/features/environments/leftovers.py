"""What takes space and is never removed unasked: runs, dumps, environments, clones and downloads."""

from collections.abc import Iterable
from pathlib import Path

from workbench.base.settings import Home
from workbench.base.storage import disk_usage
from workbench.engine.records.folder import RunFolder, run_numbers
from workbench.features.environments.model import Folder, Leftover

_HOW_TO_REMOVE = {
    "runs": "Remove old ones with: workbench gc --runs-older-than DAYS",
    "dumps": "A run's go with it. Any of them can be removed with rm -r.",
    "environments": "Remove an idle one with rm -r. For an into-* one, first run: workbench switch NAME --original",
    "clones": "Remove one with rm -r while nothing runs. It is cloned again when needed.",
    "downloads": "Remove one with rm -r while nothing runs. It is fetched again when needed.",
    "tools": "Remove one of XLA's tools with rm -r. It is built again when needed.",
    "sources": "Reruns and exports need these trees, so leave them.",
}


def find_leftovers(home: Home) -> list[Leftover]:
    """Measure each kind that has anything. No file is counted in two kinds."""
    runs = [RunFolder(home, number) for number in run_numbers(home)]
    run_dumps = [path for run in runs for path in (run.dumps, run.trace)]
    dumps = _measure([*run_dumps, *home.envs.glob("*/debug")])
    vault = home.repos / "vault.git"
    clones = [path for path in home.repos.glob("*.git") if path != vault]
    downloads = [*home.build.glob("rocm/*"), *home.build.glob("tools/*"), *home.data.glob("maxtext/*")]
    sizes_by_kind = {
        "runs": _measure([run.path for run in runs], already_counted=dumps),
        "dumps": dumps,
        "environments": _measure(home.envs.glob("*"), already_counted=dumps),
        "clones": _measure(clones),
        "downloads": _measure(downloads),
        "tools": _measure(home.data.glob("xla-tools/*")),
        "sources": _measure([vault]),
    }
    return [_leftover(kind, sizes) for kind, sizes in sizes_by_kind.items() if sizes]


def _measure(folders: Iterable[Path], already_counted: dict[Path, int] | None = None) -> dict[Path, int]:
    """Return the size of each folder that exists, less those of its children that are `already_counted`."""
    sizes = {folder: disk_usage(folder) for folder in folders if folder.is_dir()}
    for child, child_size in (already_counted or {}).items():
        if child.parent in sizes:
            sizes[child.parent] -= child_size
    return sizes


def _leftover(kind: str, sizes: dict[Path, int]) -> Leftover:
    folders = [Folder(str(path), size) for path, size in sizes.items()]
    folders.sort(key=lambda folder: folder.size, reverse=True)
    return Leftover(kind, sum(sizes.values()), len(folders), _HOW_TO_REMOVE[kind], folders)
