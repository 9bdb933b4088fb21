"""A run's recipe as a colleague can use it: exact commits, edits as patches, and nothing of this machine."""

import re
from pathlib import Path
from typing import Any

import msgspec

from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.spec import PINNED
from workbench.adapters.sources.vault import Vault
from workbench.base.errors import BadInput
from workbench.base.redaction import HIDDEN, TOKEN_FORMATS, without_credentials, without_secrets
from workbench.base.typed_files import is_url
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.writing import as_toml
from workbench.engine.records.plan import Plan, Resolved
from workbench.engine.records.record import Record
from workbench.features.export.index import path_in_export
from workbench.features.wheels.model import WheelsPlan

_PATH_KEYS = ("clang", "bazel", "rocm", "rocm_find_links", "known_failures", "find_links", "image_source")
# A Bazel option such as --action_env=NAME, which takes its value from the user's own environment.
_INHERITS_VARIABLE = re.compile(r"--\w+_env=\w+$")
_PATCHABLE = ("jax", "xla")


class SharedRecipe:
    """Works out the recipe's values. `patches` has the files that it names, and `warnings` what it had to leave out."""

    def __init__(self, vault: Vault, plan: Plan, record: Record) -> None:
        self.patches: dict[str, bytes] = {}
        self.warnings: list[str] = []
        self._vault = vault
        self._values: dict[str, Any] = {}
        for key, value in plan.recipe.chosen_values().items():
            if not KEYS[key].is_personal:
                self._add_choice(key, value)
        self._values |= {"python": plan.env.base.version, "gfx": record.targets, "patch": []}
        self._add_prebuilt_wheels(plan[WheelsPlan], record)
        self._add_sources(plan.resolved)

    def write(self, folder: Path) -> None:
        (folder / "recipe.toml").write_text(as_toml(Recipe(**self._values)))
        for name, patch in self.patches.items():
            (folder / name).write_bytes(patch)

    def _add_choice(self, key: str, value: Any) -> None:
        """Take over one of the user's choices, less its secrets and its paths on this machine."""
        if not value or not isinstance(value, list | str):
            self._values[key] = value
            return
        words = value if isinstance(value, list) else [value]
        shareable = [word for word in map(_without_login, words) if _can_be_shared(key, word)]
        if len(shareable) < len(words):
            self.warnings.append(f"The recipe's {key} names a secret or a place on this machine, which is left out.")
            # A command with a word missing would be another command.
            if not shareable or key == "command":
                return
        self._values[key] = shareable if isinstance(value, list) else shareable[0]

    def _add_prebuilt_wheels(self, planned: WheelsPlan, record: Record) -> None:
        """Name the export's copy of each wheel that came from the user's own file or links."""
        own_kinds = set()
        for wheel in planned.wheels:
            if wheel.prebuilt and (wheel.prebuilt.file or wheel.prebuilt.find_links):
                own_kinds.add(wheel.kind)
        self._values["wheel"] = [f"./{path_in_export(wheel)}" for wheel in record.wheels if wheel.kind in own_kinds]
        if planned.prebuilt_version:
            self._values["prebuilt_version"] = planned.prebuilt_version

    def _add_sources(self, resolved: Resolved) -> None:
        sources = {
            "jax": resolved.jax,
            "xla": resolved.plugin_xla or resolved.xla,
            "plugin_repo": resolved.plugin_repo,
            "maxtext": resolved.sources.get("maxtext"),
        }
        for key, source in sources.items():
            if source and source.tree:
                self._add_source(key, source)

    def _add_source(self, key: str, source: Source) -> None:
        """Name the source by its newest published commit, with a patch for all that came after."""
        published = _published(source)
        if published is None:
            flag = f"--{key.replace('_', '-')} PATH@{source.commit}"
            self.warnings.append(f"{source.repo} has no remote. A colleague gives a clone of their own: {flag}")
            published = source
        is_pinned = source.pinned and published.commit == source.commit
        self._values[key] = f"{published.repo}@{PINNED if is_pinned else published.commit}"
        if edits := self._vault.edits(msgspec.structs.replace(source, commit=published.commit)):
            _check_patch(key, edits)
            self.patches[f"{key}.patch"] = edits
            self._values["patch"].append(f"{key}:./{key}.patch")


def _can_be_shared(key: str, word: str) -> bool:
    is_local_path = key in _PATH_KEYS and word.startswith("/")
    return not is_local_path and HIDDEN not in word and not _INHERITS_VARIABLE.match(word)


def _without_login(word: str) -> str:
    if not is_url(word):
        return word
    return without_credentials(word).replace(f"://{HIDDEN}@", "://")


def _published(source: Source) -> Source | None:
    """Return the source with a repository that a colleague can reach, and the newest of its commits that is there."""
    if not source.repo.startswith("/"):
        return msgspec.structs.replace(source, repo=_without_login(source.repo))
    clone = Repository(Path(source.path))
    remotes = (clone.ask("remote") or "").split()
    origin_first = sorted(remotes, key=lambda remote: remote != "origin")
    for remote in origin_first:
        if commit := _newest_pushed_commit(clone, source.commit, remote):
            url = _without_login(clone.text("remote", "get-url", remote))
            return msgspec.structs.replace(source, repo=url, commit=commit)
    return None


def _newest_pushed_commit(clone: Repository, commit: str, remote: str) -> str | None:
    """Return `commit`, or the nearest of its first parents, that the remote has."""
    unpushed = clone.ask("rev-list", "--first-parent", commit, "--not", f"--remotes={remote}")
    if unpushed is None:
        return None
    if not unpushed:
        return commit
    oldest_unpushed = unpushed.split()[-1]
    return clone.find_commit(f"{oldest_unpushed}^")


def _check_patch(key: str, patch: bytes) -> None:
    """Refuse a patch that a recipe can't name, or that would give a secret away."""
    if key not in _PATCHABLE:
        message = f"The run's {key} has edits, and a recipe can patch only JAX and XLA."
        raise BadInput(message, "Push them, and run again.")
    for file_diff in patch.decode(errors="replace").split("\ndiff --git "):
        added = "\n".join(line for line in file_diff.splitlines() if line.startswith("+"))
        if without_secrets(added) != added or TOKEN_FORMATS.search(added):
            file = re.search(r"^\+\+\+ b/(.*)", file_diff, re.MULTILINE)
            raise BadInput(
                f"The edits to {file[1] if file else key} hold what looks like a secret.",
                "Take it out or have git ignore the file, and run again.",
            )
