"""Finding one rank's log."""

import time
from pathlib import Path

from workbench.base.errors import BadInput
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.ranks import name_ranks
from workbench.features.nodes.options import NodeOptions

_POLL_SECONDS = 0.2


def find_rank_log(folder: RunFolder, rank: int, *, may_wait: bool) -> Path:
    """Return the log of a rank. With `may_wait`, wait for a run that has yet to start its ranks."""
    log = folder.rank_log(rank)
    if log.exists():
        return log
    options = folder.record().recipe[NodeOptions]
    whole_log = f"Its whole log: workbench logs {folder.id}"
    if not options.is_distributed:
        raise BadInput(f"Run {folder.id} has no ranks, since it had no --nodes.", whole_log)
    if rank >= options.rank_count:
        raise BadInput(f"Run {folder.id} has no rank {rank}.", f"It has {name_ranks(range(options.rank_count))}.")
    while may_wait and folder.record().is_live and not log.exists():
        time.sleep(_POLL_SECONDS)
    if not log.exists():
        raise BadInput(f"Run {folder.id} has not started its ranks.", whole_log)
    return log
