"""Which commits a cherry-pick names: one, a range `A..B`, or all those of a pull request."""

from collections.abc import Collection
from typing import NamedTuple

from workbench.adapters.sources.patches import Patched, PatchState, cherry_pick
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

    repository: Repository
    head: str
    commits: list[str]
    base: str | None = None
    has_merges: bool = False
    # What was assumed, when the start of a pull request had to be guessed.
    guess: str = ""


def find_series(home: Home, name: str, ref: str, source: Source, progress: ProgressCallback) -> Series:
    """Return the commits that `ref` names in the repository `name`, to be picked onto `source`."""
    if ".." in ref:
        return _find_range(home, name, ref, progress)
    repository, head = find_revision(home, name, ref, progress)
    if PULL_REQUEST.fullmatch(ref):
        return _find_pull_request(repository, ref, head, source)
    return Series(repository, head, [head])


def _find_range(home: Home, name: str, ref: str, progress: ProgressCallback) -> Series:
    start, _, end = ref.partition("..")
    if not start or not end or end.startswith(".") or ".." in end:
        raise BadInput(f"'{ref}' is no range of commits.", "Write it as A..B, for the commits after A up to B.")
    repository, head = find_revision(home, name, end, progress)
    start_commit = repository.find_commit(start)
    if start_commit is None:
        _, start_commit = find_revision(home, name, start, progress)
    series = _series_up_to(repository, head, [start_commit], ref)
    if not series.commits:
        raise BadInput(f"{ref} has no commits.", f"Did you mean {end}..{start}? The older end comes first.")
    return series


def _series_up_to(repository: Repository, head: str, excluded: Collection[str], ref: str) -> Series:
    """Return the commits up to `head` that are in the history of none of `excluded`. `ref` is for messages."""
    if None in repository.object_ids(excluded):
        raise _no_start(repository, ref)
    graph = _history_without(repository, head, excluded)
    if not graph:
        return Series(repository, head, commits=[], base=head)
    all_parents = {parent for parents in graph.values() for parent in parents}
    boundary = all_parents - graph.keys()
    base = repository.ask("merge-base", head, *boundary) if boundary else None
    if base is None:
        raise _no_start(repository, ref)
    has_merges = any(len(parents) > 1 for parents in graph.values())
    return Series(repository, head, list(graph), base, has_merges)


def _history_without(repository: Repository, head: str, excluded: Collection[str]) -> Parents:
    exclusions = [f"^{commit}" for commit in excluded]
    return repository.parents([head, *exclusions])


def _no_start(repository: Repository, ref: str) -> BadInput:
    fix = "Give a range A..B whose ends that repository has. If it is a shallow clone, unshallow it."
    return BadInput(f"Can't find where {ref} starts in {repository.name}.", fix)


def _find_pull_request(repository: Repository, ref: str, head: str, source: Source) -> Series:
    """Return a request's commits. Git does not record its target branch, so this takes the best evidence there is."""
    # GitHub keeps a trial merge of an open request into its target. That of an earlier push is no guide.
    trial_merge = repository.find_commit(f"refs/pull/{ref.removeprefix('pr/')}/merge")
    if trial_merge and repository.find_commit(f"{trial_merge}^2") == head:
        return _series_up_to(repository, head, [f"{trial_merge}^1"], ref)

    branches = _branch_tips(repository)
    history = repository.parents([head, *branches.values()])
    if target := _merged_into(history, head):
        return _series_up_to(repository, head, [target], ref)

    # Without a merge, the request is taken to start where it leaves the branches that do not contain it.
    containing = _descendants(history, head)
    other_branches = {name: tip for name, tip in branches.items() if tip not in containing}
    already_present = [source.commit] if repository.find_commit(source.commit) else []
    was_fast_forwarded = _trunk_tips(branches) and not _trunk_tips(other_branches)
    if not other_branches or was_fast_forwarded:
        series = _series_up_to(repository, head, already_present, ref)
        return series._replace(guess="Every commit under it that is missing is taken.")
    series = _series_up_to(repository, head, set(other_branches.values()), ref)
    return series._replace(guess=_describe_left_out(series, history, other_branches, already_present))


def _merged_into(history: Parents, head: str) -> str | None:
    """Return the commit into which `head` was merged, if it was."""
    for parents in history.values():
        if head in parents[1:]:
            return parents[0]
    return None


def _describe_left_out(series: Series, history: Parents, branches: dict[str, str], already_present: list[str]) -> str:
    """Say what lies under the series that neither the source nor a main branch has. It could be the request's own."""
    base = series.base or series.head
    left_out = _history_without(series.repository, base, already_present + _trunk_tips(branches))
    if not left_out:
        return ""
    above_base = _descendants(history, base)
    sharing = [name for name, tip in branches.items() if tip in above_base]
    branch = min(sharing, key=len)
    return f"What it shares with the branch {branch} is left out: {len(left_out):,} more, up to {base[:10]}."


def _descendants(history: Parents, commit: str) -> set[str]:
    """Return `commit` and every commit that has it in its history."""
    found = {commit}
    for child, parents in history.items():
        if found.intersection(parents):
            found.add(child)
    return found


def _trunk_tips(branches: dict[str, str]) -> list[str]:
    return [tip for name, tip in branches.items() if name.rpartition("/")[2] in TRUNKS]


def _branch_tips(repository: Repository) -> dict[str, str]:
    """Return tips by name. A checkout's own topic branches are left out, since one may hold a part of the request."""
    patterns = ["refs/remotes"]
    has_upstream = repository.work_tree and repository.text("for-each-ref", "--count=1", "refs/remotes")
    if has_upstream:
        patterns += [f"refs/heads/{name}" for name in TRUNKS]
    else:
        patterns.append("refs/heads")
    listing = repository.text("for-each-ref", "--format=%(refname:short) %(objectname)", *patterns)
    tips = {}
    for line in listing.split("\n"):
        name, _, tip = line.partition(" ")
        if name and not PULL_REQUEST.search(name):
            tips[name] = tip
    return tips


def pick_series(vault: Vault, source: Source, series: Series) -> Patched:
    """Apply all of the series, or none of it."""
    if series.base is None:
        return cherry_pick(vault, source, series.repository, series.head)
    if not series.has_merges and len(series.commits) <= _MOST_SINGLE_PICKS:
        picked = _pick_each(vault, source, series)
        if picked.state != PatchState.IN_CONFLICT:
            return picked
    # Taken as one change, a series keeps what its merges resolved, and is recognised where it landed as one commit.
    return cherry_pick(vault, source, series.repository, series.head, base=series.base)


def _pick_each(vault: Vault, source: Source, series: Series) -> Patched:
    current = source
    for commit in series.commits:
        picked = cherry_pick(vault, current, series.repository, commit)
        if picked.state == PatchState.IN_CONFLICT:
            return Patched(source, PatchState.IN_CONFLICT, picked.conflicts)
        current = picked.source
    if current.tree == source.tree:
        return Patched(source, PatchState.ALREADY_PRESENT, [])
    return Patched(current, PatchState.APPLIED, [])
