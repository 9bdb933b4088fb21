"""Which commits a cherry-pick names: one, a range `A..B`, or all those of a pull request."""

from typing import NamedTuple

from workbench.errors import BadInput
from workbench.settings import Home
from workbench.sources.patches import Patched, cherry_pick
from workbench.sources.remotes import Progress, find_revision
from workbench.sources.repository import PULL_REQUEST, TRUNKS, Repository
from workbench.sources.source import Source
from workbench.sources.vault import Vault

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


def find_series(home: Home, name: str, ref: str, source: Source, progress: Progress) -> Series:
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


def _series(holder: Repository, head: str, known: list[str], ref: str) -> Series:
    """Return the commits up to `head` that none of the `known` commits has."""
    if (base := holder.ask("merge-base", head, *known)) is None:
        fix = "Give a range A..B of one repository. If the clone is shallow, unshallow it."
        raise BadInput(f"Can't find where {ref} starts in {holder.name}.", fix)
    listing = holder.text("rev-list", "--reverse", "--topo-order", "--parents", head, "--not", *known, "--")
    rows = [line.split() for line in listing.splitlines()]
    return Series(holder, head, [row[0] for row in rows], base, any(len(row) > 2 for row in rows))


def _pull_request(holder: Repository, number: str, head: str, source: Source) -> Series:
    """Git does not record a request's target branch, so this takes the best evidence that there is."""
    ref = f"pr/{number}"
    # GitHub keeps a trial merge of an open request into its target. One of an earlier push is no guide.
    trial = holder.find_commit(f"refs/pull/{number}/merge")
    if trial and holder.find_commit(f"{trial}^2") == head:
        return _series(holder, head, [f"{trial}^1"], ref)
    holding = _branches(holder, f"--contains={head}")
    if target := _merged_into(holder, head, list(holding.values())):
        return _series(holder, head, [target], ref)
    others = _branches(holder, f"--no-contains={head}")
    known = [source.commit] if holder.find_commit(source.commit) else []
    was_fast_forwarded = _trunks(holding) and not _trunks(others)
    if others and not was_fast_forwarded:
        series = _series(holder, head, list(set(others.values())), ref)
        left_out = holder.text("rev-list", "--count", str(series.base), "--not", *known, *_trunks(others), "--")
        if left_out == "0":
            return series
        branch = min(_branches(holder, f"--contains={series.base}").keys() & others.keys(), key=len, default="a branch")
        return series._replace(guess=f"The {left_out} commits that it shares with {branch} are left out.")
    if not known:
        raise BadInput(f"Can't find where {ref} starts in {holder.name}.", f"Give its commits as a range, A..{ref}.")
    return _series(holder, head, known, ref)._replace(guess="Every commit under it that is missing is taken.")


def _trunks(branches: dict[str, str]) -> list[str]:
    return [tip for name, tip in branches.items() if name.rpartition("/")[2] in TRUNKS]


def _branches(holder: Repository, condition: str) -> dict[str, str]:
    """Return tips by name. A checkout's own topic branches are left out, since one may hold a part of the request."""
    has_upstream = holder.work_tree and holder.text("for-each-ref", "--count=1", "refs/remotes")
    local = [f"refs/heads/{name}" for name in TRUNKS] if has_upstream else ["refs/heads"]
    listing = holder.text("for-each-ref", condition, "--format=%(refname:short) %(objectname)", "refs/remotes", *local)
    tips = dict(line.split() for line in listing.splitlines())
    return {name: tip for name, tip in tips.items() if not PULL_REQUEST.search(name)}


def _merged_into(holder: Repository, head: str, tips: list[str]) -> str | None:
    """Return the commit that `head` was first merged into, if it was."""
    listing = holder.text("rev-list", "--merges", "--reverse", "--parents", *set(tips), f"^{head}", "--")
    rows = (line.split() for line in listing.splitlines())
    return next((parents[0] for _, *parents in rows if head in parents[1:]), None)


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
