"""What the supervisor and the keepers say to each other.

It all goes through srun's standard input and output. So it needs no port of ours, and does not wait for a network
filesystem's caches. The end of the input tells a keeper that the run's worker has gone.
"""

import json
import re
from collections import defaultdict
from typing import Any

import msgspec

from workbench.adapters.envs.environment import EnvSpec
from workbench.base.errors import FailureKind
from workbench.base.process import Step
from workbench.engine.recipe.model import Recipe


class Job(msgspec.Struct):
    """The first line that a keeper reads. `mark` tells this run's processes from all others on a node."""

    run: int
    mark: str
    step: Step
    recipe: Recipe
    env: EnvSpec


class Start(msgspec.Struct, tag=True):
    """Run the command. Rank 0 will listen for the others at this address."""

    host: str = ""
    port: int = 0


class TakeStacks(msgspec.Struct, tag=True):
    pass


class Stop(msgspec.Struct, tag=True):
    """End the command. With some `patience`, in seconds, it is interrupted before it is killed."""

    patience: float = 0


Order = Start | TakeStacks | Stop


class Alive(msgspec.Struct, tag=True):
    """A keeper's first event, which it then repeats for as long as it lives."""

    node: str


class Survey(msgspec.Struct, tag=True):
    """What a rank finds on its node. `wheels` has JAX's packages, each with its version and a digest of its files."""

    wheels: dict[str, str]
    devices: list[str]
    # A port that is free on rank 0's node.
    port: int = 0


class Unfit(msgspec.Struct, tag=True):
    """The command can't be started on this node."""

    message: str
    fix: str
    kind: FailureKind


class Output(msgspec.Struct, tag=True):
    lines: list[str]


class Ended(msgspec.Struct, tag=True):
    """The command has ended by itself, or is about to. `exit_code` is negative for a signal."""

    exit_code: int
    exception: str = ""


class Gone(msgspec.Struct, tag=True):
    """A keeper's last event: none of its processes is left."""


class Stacks(msgspec.Struct, tag=True):
    """The Python stacks come at once, and the native ones, which take gdb a while, follow."""

    text: str
    are_native: bool


Event = Alive | Survey | Unfit | Output | Ended | Gone | Stacks

# Slurm passes a line on whole only if it is shorter than 1,024 bytes.
_LONGEST_PIECE = 960
_FRAME = re.compile(r"@rank (?P<rank>\d+) (?P<end>[+.])(?P<piece>.*)")


def as_frames(rank: int, event: Event) -> str:
    """Return the event as short lines of ASCII, which may be mixed with those of other ranks."""
    text = json.dumps(msgspec.to_builtins(event))
    *pieces, last = (text[start : start + _LONGEST_PIECE] for start in range(0, len(text), _LONGEST_PIECE))
    return "".join(f"@rank {rank} +{piece}\n" for piece in pieces) + f"@rank {rank} .{last}\n"


class FrameReader:
    """Puts the keepers' events together again."""

    def __init__(self) -> None:
        self._pieces: dict[int, list[str]] = defaultdict(list)

    def read(self, line: str) -> tuple[int, Event] | str | None:
        """Return the rank and the event that a line completes, or the line itself if it is no keeper's."""
        frame = _FRAME.fullmatch(line)
        if frame is None:
            return line
        rank = int(frame["rank"])
        self._pieces[rank].append(frame["piece"])
        if frame["end"] == "+":
            return None
        text = "".join(self._pieces.pop(rank))
        try:
            event: Any = msgspec.convert(json.loads(text), Event)
        except ValueError:
            # A keeper that is killed leaves half a line, and whatever comes next runs into it.
            return text
        return rank, event
