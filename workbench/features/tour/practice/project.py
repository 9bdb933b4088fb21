"""Writing the practice repositories. Their commits have the same hashes on every machine."""

import shutil
import tomllib
from pathlib import Path

import msgspec

from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.tree import EXECUTABLE, REGULAR_FILE
from workbench.base.errors import BadInput
from workbench.base.storage import remove_tree

_HERE = Path(__file__).parent
# Both repositories start with these stand-ins for the rule sets that Bazel would download.
_OFFLINE = _HERE / "seed/offline"
# Fixed dates give the commits fixed hashes. There is one commit a day.
_FIRST_DAY = 1_767_607_200
_DAY = 86_400
# JAX's history starts later, so that no commit pins one from its future.
_JAX_STARTS_AFTER_DAYS = 20
_AUTHOR = "Practice project <practice@example.invalid>"
_CONTENTS = ("xla", "jax", "recipe.toml")


class Change(msgspec.Struct, forbid_unknown_fields=True):
    """One commit, as `jax_history.toml` or `xla_history.toml` describes it."""

    subject: str
    # Files from the seed folder, under their own name or another.
    copy: list[str] = []
    copy_as: dict[str, str] = {}
    write: dict[str, str] = {}
    append: dict[str, str] = {}
    # A file, text that it holds exactly once, and what that text becomes.
    edit: list[tuple[str, str, str]] = []
    # A JAX commit pins the XLA commit of that name.
    name: str = ""
    pin: str = ""
    tag: str = ""


def is_practice_project(folder: Path) -> bool:
    return all((folder / name).exists() for name in _CONTENTS)


def write_practice_project(folder: Path) -> Path:
    """Write both repositories and the recipe into `folder`, and return the recipe's path."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file.", "Name a new folder.")
    if taken := [name for name in _CONTENTS if (folder / name).exists() or (folder / name).is_symlink()]:
        raise BadInput(f"{folder / taken[0]} already exists, and is left as it is.", "Name a new or empty folder.")
    try:
        xla_commits = _write_repository(folder / "xla", _FIRST_DAY, pins={})
        _write_repository(folder / "jax", _FIRST_DAY + _JAX_STARTS_AFTER_DAYS * _DAY, pins=xla_commits)
        return Path(shutil.copyfile(_HERE / "seed/recipe.toml", folder / "recipe.toml"))
    except BaseException:
        for name in _CONTENTS:
            remove_tree(folder / name)
        raise


def _write_repository(folder: Path, start: int, pins: dict[str, str]) -> dict[str, str]:
    """Write the repository that `folder` is named after, and return the hashes of its named commits."""
    history = tomllib.loads((_HERE / f"{folder.name}_history.toml").read_text())
    changes = msgspec.convert(history["commit"], list[Change])
    stream = _fast_import_stream(changes, _HERE / "seed" / folder.name, start, pins)
    folder.mkdir(parents=True)
    repository = Repository(folder)
    repository.run("init", "--quiet", "--initial-branch=main")
    repository.run("fast-import", "--quiet", feed=stream.encode())
    repository.run("-c", "core.autocrlf=false", "reset", "--quiet", "--hard")
    hashes = repository.text("rev-list", "--reverse", "main").split()
    return {change.name: commit for change, commit in zip(changes, hashes, strict=True) if change.name}


def _fast_import_stream(changes: list[Change], seed: Path, start: int, pins: dict[str, str]) -> str:
    files = {f"third_party/offline/{path.relative_to(_OFFLINE)}": path.read_text() for path in _offline_files()}
    before: dict[str, str] = {}
    commands = []
    for number, change in enumerate(changes, 1):
        _apply(change, files, seed, pins)
        commands.append(f"commit refs/heads/main\nmark :{number}\n")
        commands.append(f"committer {_AUTHOR} {start + number * _DAY} +0000\n")
        commands.append(_data(change.subject + "\n"))
        for path, text in files.items():
            if before.get(path) != text:
                mode = EXECUTABLE if path.endswith(".sh") else REGULAR_FILE
                commands.append(f"M {mode} inline {path}\n{_data(text)}")
        before = dict(files)
        if change.tag:
            commands.append(f"reset refs/tags/{change.tag}\nfrom :{number}\n")
    return "".join(commands)


def _offline_files() -> list[Path]:
    return [path for path in _OFFLINE.rglob("*") if path.is_file()]


def _apply(change: Change, files: dict[str, str], seed: Path, pins: dict[str, str]) -> None:
    """Make one commit's changes in `files`, which holds the text of each path."""
    for path in change.copy:
        files[path] = (seed / path).read_text()
    for path, original in change.copy_as.items():
        files[path] = (seed / original).read_text()
    files.update(change.write)
    for path, text in change.append.items():
        files[path] += text
    for path, old, new in change.edit:
        assert files[path].count(old) == 1, f"'{change.subject}' does not fit {path}"
        files[path] = files[path].replace(old, new)
    if change.pin:
        files["third_party/xla/revision.bzl"] = f'XLA_COMMIT = "{pins[change.pin]}"\n'


def _data(text: str) -> str:
    """Return `text` as git fast-import takes a message or a file."""
    return f"data {len(text.encode())}\n{text}\n"
