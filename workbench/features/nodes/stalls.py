"""The ranks' stacks, and what they say of a run that makes no step."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from workbench.base.errors import FailureKind, WorkbenchError
from workbench.base.text import counted
from workbench.engine.records.ranks import Rank, name_ranks
from workbench.features.nodes.messages import Stacks

_FRAME = re.compile(r'File "(?P<file>.*)", line (?P<line>\d+) in (?P<function>.*)')
_OF_JAX_OR_PYTHON = re.compile(r"/(jax|jaxlib|numpy)/|/lib/python[\d.]+t?/(?!(site|dist)-packages/)")
_PLACES_NAMED = 4


class RankStacks:
    """The answers to one order to take the stacks."""

    def __init__(self, ranks: Sequence[Rank]) -> None:
        self._asked = [rank for rank in ranks if rank.is_live]
        self._python: dict[int, str] = {}
        self._native: dict[int, str] = {}

    def add(self, rank: Rank, stacks: Stacks) -> None:
        if stacks.are_native:
            self._native[rank.rank] = stacks.text
        else:
            self._python[rank.rank] = stacks.text

    def are_complete(self) -> bool:
        return all(rank.rank in self._native or not rank.is_live for rank in self._asked)

    def place_of(self, rank: Rank) -> str:
        return waiting_place(self._python.get(rank.rank, ""))

    def text(self) -> str:
        parts = []
        for rank in self._asked:
            found = [stacks[rank.rank] for stacks in (self._python, self._native) if stacks.get(rank.rank)]
            parts += [f"=== {rank.title} ===", *(found or ["It did not answer."])]
        return "\n\n".join(parts) + "\n"


def waiting_place(python_stacks: str) -> str:
    """Return the line of the user's program at which the main thread of the rank's first Python stands, or ""."""
    first_process = python_stacks.split("\n--- ")[0]
    # The main thread comes last, with its innermost call first.
    frames = list(_FRAME.finditer(first_process.rpartition("(most recent call first):")[2]))
    own = [frame for frame in frames if not _OF_JAX_OR_PYTHON.search(frame["file"])] or frames
    return f"{Path(own[0]['file']).name}:{own[0]['line']} in {own[0]['function']}" if own else ""


def stall_failure(ranks: Sequence[Rank], seconds: int, stacks_file: Path) -> WorkbenchError:
    steps = [rank.step for rank in ranks if rank.step is not None]
    fix = f"The Python and native stacks are in {stacks_file}"
    if steps:
        message = f"No step followed step {max(steps)} within {counted(seconds, 'second')}."
    else:
        message = f"No first step came within {counted(seconds, 'second')}."
        fix = f"Allow for the compilation. A step is a line with 'completed step: N, seconds: S'. {fix}"
    return WorkbenchError(" ".join([message, *_where_they_stand(ranks)]), fix, kind=FailureKind.TIME_LIMIT)


def _where_they_stand(ranks: Sequence[Rank]) -> list[str]:
    """Return a sentence for each place. The fewest ranks come first, since the others are likely waiting for those."""
    if len(ranks) == 1:
        return [f"It was at {ranks[0].stalled_at}."] if ranks[0].stalled_at else []
    by_place = defaultdict(list)
    for rank in ranks:
        if rank.exit_code is None:
            by_place[f"at {rank.stalled_at}" if rank.stalled_at else "without a Python stack"].append(rank.rank)
        else:
            by_place["already gone"].append(rank.rank)
    places = sorted(by_place, key=lambda place: len(by_place[place]))[:_PLACES_NAMED]
    return [
        f"{name_ranks(by_place[place]).capitalize()} {'was' if len(by_place[place]) == 1 else 'were'} {place}."
        for place in places
    ]
