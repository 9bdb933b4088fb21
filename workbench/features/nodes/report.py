"""A run's ranks in words."""

from collections import defaultdict
from collections.abc import Sequence

from workbench.base.reports.blocks import Line, Report, marked
from workbench.base.settings import Home
from workbench.base.vocabulary import Status
from workbench.engine.records.ranks import Rank, RankState, name_ranks
from workbench.engine.records.record import Record

_STATUSES = {
    RankState.STARTING: Status.QUEUED,
    RankState.RUNNING: Status.RUNNING,
    RankState.FINISHED: Status.PASSED,
    RankState.FAILED: Status.FAILED,
    RankState.STOPPED: Status.CANCELLED,
    RankState.LOST: Status.LOST,
}
_GROUPS_SHOWN = 4
_NODES_NAMED = 3
_LONGEST_WORDS = 100


def state_of(rank: Rank, record: Record) -> RankState:
    """A worker that is lost leaves its ranks as they were last seen."""
    return RankState.LOST if rank.is_live and not record.is_live else rank.state


def status_of(rank: Rank, record: Record) -> Status:
    """Return the status that gives a rank its mark and its colour."""
    return _STATUSES[state_of(rank, record)]


def account_of(rank: Rank, record: Record) -> str:
    """Return a rank's state, with how it came to that."""
    is_first = record.command is not None and record.command.failed_rank == rank.rank
    if rank.state in (RankState.FAILED, RankState.LOST):
        return f"{'failed first' if is_first else rank.state}: {rank.ending()}"
    return f"stalled at {rank.stalled_at}" if rank.stalled_at else state_of(rank, record)


def states_in_words(ranks: Sequence[Rank]) -> list[str]:
    """Return a line for each state that some ranks of a live run are in."""
    by_state = defaultdict(list)
    for rank in ranks:
        by_state[rank.state].append(rank)
    return [f"{_name_with_nodes(group)}: {state}" for state, group in by_state.items()]


def run_note(_home: Home, record: Record) -> Report:
    """Return how the ranks ended. Those that ended alike share a line, and the one that failed first leads."""
    if record.command is None or record.is_live:
        return []
    failed_rank = record.command.failed_rank
    groups = defaultdict(list)
    for rank in sorted(record.command.ranks, key=lambda rank: rank.rank != failed_rank):
        groups[account_of(rank, record)[:_LONGEST_WORDS]].append(rank)
    lines: list[Line] = [
        marked(f"{_name_with_nodes(group)} {account}", status_of(group[0], record)) for account, group in groups.items()
    ]
    return [*lines[:_GROUPS_SHOWN]]


def _name_with_nodes(ranks: Sequence[Rank]) -> str:
    name = name_ranks([rank.rank for rank in ranks]).capitalize()
    nodes = list(dict.fromkeys(rank.node for rank in ranks if rank.node))
    if len(nodes) > _NODES_NAMED:
        return f"{name} on {len(nodes)} nodes"
    return f"{name} on {', '.join(nodes)}" if nodes else name
