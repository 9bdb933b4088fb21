"""Which commits a cherry-pick names: one, a range `A..B`, or all those of a pull request."""

from collections.abc import Collection
from typing import NamedTuple

from workbench.adapters.sources.patches import Patched, cherry_pick
from workbench.adapters.sources.remotes import ProgressCallback, find_revision
from workbench.adapters.sources.repository import PULL_REQUEST, TRUNKS, Parents, Repository
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Vault
from workbench.base.errors import BadInput
from workbench.base.settings import Home

# A longer series is taken as one change, since each pick costs about a tenth of a second.
_MOST_SINGLE_PICKS = 100


class Series(NamedTuple):
    """The commits that lead from `base` to `head`, oldest first. A single commit has no `base` of its own."""

    holder: Repository
    head: str
    commits: list[str]
    base: str | None = None
    has_merges: bool = False
    # Set when the start of a pull request had to be guessed. It says what was assumed.
    guess: str = ""


def find_series(home: Home, name: str, ref: str, source: Source, progress: ProgressCallback) -> Series:
    start, dots, end = ref.partition("..")
    if dots and (not start or not end or end.startswith(".") or ".." in end):
        raise BadInput(f"'{ref}' is no range of commits.", "Write it as A..B, for the commits after A up to B.")
    holder, head = find_revision(home, name, end or ref, progress)
    if dots:
        first = holder.find_commit(start) or find_revision(home, name, start, progress)[1]
        series = _series(holder, head, [first], ref)
        if not series.commits:
            raise BadInput(f"{ref} has no commits.", f"Did you mean {end}..{start}? The older end comes first.")
        return series
    if pull := PULL_REQUEST.fullmatch(ref):
        return _pull_request(holder, pull[1], head, source)
    return Series(holder, head, [head])


def _series(holder: Repository, head: str, known: Collection[str], ref: str) -> Series:
    """Return the commits up to `head` that none of the `known` commits has."""
    if not all(holder.object_ids(known)):
        raise _no_start(holder, ref)
    parents = holder.parents([head, *(f"^{commit}" for commit in known)])
    if not parents:
        return Series(holder, head, [], head)
    starts = {parent for own in parents.values() for parent in own} - parents.keys()
    if not starts or (base := holder.ask("merge-base", head, *starts)) is None:
        raise _no_start(holder, ref)
    return Series(holder, head, list(parents), base, any(len(own) > 1 for own in parents.values()))


def _no_start(holder: Repository, ref: str) -> BadInput:
    fix = "Give a range A..B whose ends that repository has. If it is a shallow clone, unshallow it."
    return BadInput(f"Can't find where {ref} starts in {holder.name}.", fix)


def _pull_request(holder: Repository, number: str, head: str, source: Source) -> Series:
    """Return a request's commits. Git does not record its target branch, so this takes the best evidence there is."""
    ref = f"pr/{number}"
    # GitHub keeps a trial merge of an open request into its target. One of an earlier push is no guide.
    trial = holder.find_commit(f"refs/pull/{number}/merge")
    if trial and holder.find_commit(f"{trial}^2") == head:
        return _series(holder, head, [f"{trial}^1"], ref)
    branches = _branches(holder)
    history = holder.parents([head, *branches.values()])
    if target := next((parents[0] for parents in history.values() if head in parents[1:]), None):
        # The request was merged into that commit.
        return _series(holder, head, [target], ref)
    holding = _descendants(history, head)
    others = {name: tip for name, tip in branches.items() if tip not in holding}
    known = [source.commit] if holder.find_commit(source.commit) else []
    was_fast_forwarded = _trunks(branches) and not _trunks(others)
    if not others or was_fast_forwarded:
        return _series(holder, head, known, ref)._replace(guess="Every commit under it that is missing is taken.")
    series = _series(holder, head, set(others.values()), ref)
    return series._replace(guess=_describe_left_out(series, history, others, known))


def _describe_left_out(series: Series, history: Parents, branches: dict[str, str], known: list[str]) -> str:
    """Say what lies under the series that neither the source nor a main branch has. It could be the request's own."""
    base = series.base or series.head
    left_out = series.holder.parents([base, *(f"^{commit}" for commit in (*known, *_trunks(branches)))])
    if not left_out:
        return ""
    sharing = _descendants(history, base)
    branch = min((name for name, tip in branches.items() if tip in sharing), key=len)
    return f"What it shares with the branch {branch} is left out: {len(left_out):,} more, up to {base[:10]}."


def _descendants(history: Parents, commit: str) -> set[str]:
    found = {commit}
    for child, parents in history.items():
        if not found.isdisjoint(parents):
            found.add(child)
    return found


def _trunks(branches: dict[str, str]) -> list[str]:
    return [tip for name, tip in branches.items() if name.rpartition("/")[2] in TRUNKS]


def _branches(holder: Repository) -> dict[str, str]:
    """Return tips by name. A checkout's own topic branches are left out, since one may hold a part of the request."""
    has_upstream = holder.work_tree and holder.text("for-each-ref", "--count=1", "refs/remotes")
    local = [f"refs/heads/{name}" for name in TRUNKS] if has_upstream else ["refs/heads"]
    listing = holder.text("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/remotes", *local)
    tips = dict(line.split(" ") for line in listing.split("\n") if line)
    return {name: tip for name, tip in tips.items() if not PULL_REQUEST.search(name)}


def pick_series(vault: Vault, source: Source, series: Series) -> Patched:
    """Apply all of the series, or none of it."""
    if series.base is None:
        return cherry_pick(vault, source, series.holder, series.head)
    if not series.has_merges and len(series.commits) <= _MOST_SINGLE_PICKS:
        picked = _pick_each(vault, source, series)
        if picked.state != "in conflict":
            return picked
    # Taken as one change, it keeps what its merges resolved, and is recognised where it landed as one commit.
    return cherry_pick(vault, source, series.holder, series.head, base=series.base)


def _pick_each(vault: Vault, source: Source, series: Series) -> Patched:
    result = source
    for commit in series.commits:
        picked = cherry_pick(vault, result, series.holder, commit)
        if picked.state == "in conflict":
            return picked._replace(source=source)
        result = picked.source
    if result.tree == source.tree:
        return Patched(source, "already present", [])
    return Patched(result, "applied", [])
