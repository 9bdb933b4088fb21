"""Which of the ranks that failed took the others with it.

The order in which they ended does not tell. A dying process closes its connections first, so another rank can notice,
print its error and exit, before the first is known to be dead.
"""

import re
import signal
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from workbench.base.errors import FailureKind, WorkbenchError, WorkerLost
from workbench.base.process import decode_shell_exit_code
from workbench.engine.records.ranks import Rank, RankState, name_ranks

# How Gloo, RCCL and JAX's coordination service say that another rank has gone.
_MISSES_A_PEER = re.compile(
    r"Gloo [\w -]+ failed|gloo/transport"
    r"|remote process exited|ncclRemoteError|Connection closed by remote peer"
    r"|JAX distributed service detected fatal errors|CoordinationServiceError|/\w+\.CoordinationService/"
    r"|Shutdown barrier|stopped sending heartbeats|another task died"
)


class Guilt(IntEnum):
    """How surely a failure is the rank's own, surest first."""

    # No other rank can bring these two about.
    LOST = 1
    KILLED = 2
    CRASHED = 3
    # An exception, an exit code or an abort, which may also be an answer to another's death in words unknown to us.
    FAILED = 4
    MISSED_A_PEER = 5


class Death(NamedTuple):
    rank: Rank
    # The last lines that it has printed. More may come while it exits.
    last_words: Iterable[str]

    @property
    def guilt(self) -> Guilt:
        if self.rank.state == RankState.LOST:
            return Guilt.LOST
        # A script around the program passes its signal on as a shell does.
        code = decode_shell_exit_code(self.rank.exit_code or 0)
        if code in (-signal.SIGKILL, -signal.SIGTERM):
            return Guilt.KILLED
        if any(map(_MISSES_A_PEER.search, [self.rank.reason] if self.rank.reason else self.last_words)):
            return Guilt.MISSED_A_PEER
        return Guilt.CRASHED if code < 0 and code != -signal.SIGABRT else Guilt.FAILED


def first_to_fail(deaths: Sequence[Death]) -> Death:
    """`deaths` is in the order in which they were heard of, which decides among those of equal guilt."""
    return min(deaths, key=lambda death: death.guilt)


def failure_of(first: Death, ranks: Sequence[Rank], run: int) -> WorkbenchError:
    """Return the run's error, which names the rank."""
    rank = first.rank
    message = f"{rank.title} failed first: {rank.ending().removesuffix('.')}."
    if first.guilt == Guilt.LOST:
        return WorkerLost(message, f"Look at that node with sinfo -R. Then repeat the run: workbench rerun {run}")
    return WorkbenchError(
        message,
        f"{_hint(first, ranks)} Its log: workbench logs {run} --rank {rank.rank}".strip(),
        kind=FailureKind.TEST,
    )


def _hint(first: Death, ranks: Sequence[Rank]) -> str:
    rank = first.rank
    if first.guilt == Guilt.MISSED_A_PEER:
        if finished := [other.rank for other in ranks if other.state == RankState.FINISHED]:
            return f"It missed another rank, and {name_ranks(finished)} had left with exit code 0."
        return "It missed another rank, though none had failed by itself. Check the network between the nodes."
    if alike := [other.rank for other in ranks if other is not rank and other.ending() == rank.ending()]:
        return f"So did {name_ranks(alike)}."
    if decode_shell_exit_code(rank.exit_code or 0) == -signal.SIGKILL:
        return "That is how a process ends when its node or its job runs out of memory."
    return ""
