"""Applying a recipe's replayed commits, cherry-picks and patches to a source."""

from pathlib import Path

from workbench.adapters.sources.patches import Patched, PatchState, apply_patch, cherry_pick
from workbench.adapters.sources.picks import Series, find_series, pick_series
from workbench.adapters.sources.remotes import ProgressCallback, find_revision
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.spec import parse_source
from workbench.adapters.sources.vault import Vault
from workbench.base.checks import Check, ok, warning
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.typed_files import SIZE_LIMIT, decode_text
from workbench.engine.recipe.model import ON_TOP_KEYS, Recipe


class ChangesOnTop:
    """A `side` is "jax" or "xla". What each change did is added to `notes`."""

    def __init__(
        self, home: Home, vault: Vault, recipe: Recipe, notes: list[Check], progress: ProgressCallback
    ) -> None:
        self._home = home
        self._vault = vault
        self._recipe = recipe
        self._notes = notes
        self._progress = progress
        # The forks' commits that did not apply.
        self.dropped: list[str] = []

    def changes(self, side: str) -> bool:
        """Return whether anything goes on top of this side."""
        return any(self._entries(key, side) for key in ON_TOP_KEYS)

    def apply(self, source: Source, side: str) -> Source:
        if source.tree is None:
            return source
        for commit in self._entries("replay", side):
            source = self._replay(source, commit, side)
        for pick in self._entries("cherry_pick", side):
            source = self._cherry_pick(source, pick, side)
        for file in self._entries("patch", side):
            patched = apply_patch(self._vault, source, _read_patch(Path(file)))
            source = self._unless_in_conflict(patched, f"The patch {file}", side)
        return source

    def _entries(self, key: str, side: str) -> list[str]:
        return [entry.removeprefix(f"{side}:") for entry in self._recipe.value(key) if entry.startswith(f"{side}:")]

    def _replay(self, source: Source, entry: str, side: str) -> Source:
        """Apply a fork's commit, or drop it if it conflicts."""
        spec = parse_source(entry)
        holder, commit = find_revision(self._home, spec.repo or source.repo, spec.ref or "HEAD", self._progress)
        # A fork's own pin would tie every commit under it to one XLA.
        replayed = cherry_pick(self._vault, source, holder, commit, keep_pin=True)
        if replayed.state == PatchState.IN_CONFLICT:
            self.dropped.append(f"{side}:{entry}")
            message = (
                f"The fork's commit {entry[:10]} conflicts with {side} in {replayed.conflicts[0]}, and is dropped."
            )
            self._notes.append(warning("patches", message))
        return replayed.source

    def _cherry_pick(self, source: Source, pick: str, side: str) -> Source:
        spec = parse_source(pick)
        series = find_series(self._home, spec.repo or source.repo, spec.ref or "HEAD", source, self._progress)
        if series.guess and series.commits:
            message = f"Nothing says where {pick} starts. {series.guess}"
            self._notes.append(warning("patches", message, f"Give its commits as a range, A..{spec.ref}"))
        picked = pick_series(self._vault, source, series)
        return self._unless_in_conflict(picked, _describe_series(pick, series), side)

    def _unless_in_conflict(self, patched: Patched, what: str, side: str) -> Source:
        if patched.state == PatchState.IN_CONFLICT and not patched.conflicts:
            raise BadInput(f"{what} changes no file.", "Make it with git diff --no-color, or git format-patch.")
        if patched.state == PatchState.IN_CONFLICT:
            message = f"{what} conflicts with {side} {patched.source.commit[:10]} in {', '.join(patched.conflicts)}."
            raise BadInput(message, "Nothing was applied. Resolve it in a checkout, and give that checkout's path.")
        self._notes.append(ok("patches", f"{what}: {patched.state}."))
        return patched.source


def _describe_series(pick: str, series: Series) -> str:
    if len(series.commits) <= 1:
        return f"The commit {pick}"
    return f"The series {pick} ({len(series.commits):,} commits, {series.commits[0][:10]} to {series.head[:10]})"


def _read_patch(path: Path) -> bytes:
    try:
        if path.stat().st_size > 50 * SIZE_LIMIT:
            raise BadInput(f"{path} is larger than {50 * SIZE_LIMIT // 10**6} MB.", "Check the path.")
        content = path.read_bytes()
    except OSError as failure:
        raise BadInput(f"Can't read the patch {path}: {failure.strerror}.", "Check the path.") from None
    # git wants UTF-8. Bytes that are no text stay as they are, since the patched file may hold them too.
    content = decode_text(path, content, errors="surrogateescape").encode(errors="surrogateescape")
    # A header never ends in CRLF unless an editor converted the whole file.
    was_converted = any(line.startswith(b"+++ ") and line.endswith(b"\r") for line in content.split(b"\n"))
    content = content.replace(b"\r\n", b"\n") if was_converted else content
    return content if content.endswith(b"\n") else content + b"\n"
