"""What the compiler said of one program: its memory on each GPU, and what it is made of."""

import msgspec

from workbench.base.text import MARKS, counted

COMPILED_MARK = MARKS["compiled"]
NOTHING_RAN = "nothing ran on a GPU"
MAY_BE_OFFLINE_ONLY = "There is no autotuning offline, so a failure found here may not happen on a GPU."


def binary_size(count: float) -> str:
    """Return bytes as XLA and a GPU's data sheet count them, such as 126.5 GiB."""
    for unit, power in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count >= 1000 << (power - 10):
            return f"{count / (1 << power):,.1f} {unit}"
    return f"{count:.0f} B"


class Memory(msgspec.Struct, frozen=True):
    """Bytes on each GPU. `limit` is the part of the card that JAX takes."""

    arguments: int
    outputs: int
    aliased: int
    temporaries: int
    total: int
    limit: int


class Compiled(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    target: str
    memory: Memory
    fits: bool
    fusions: int
    custom_calls: int
    collectives: int
    # The examples on each GPU, for a training step.
    batch: float | None = None

    def verdict(self) -> str:
        return f"batch {self.batch:g} {'fits' if self.fits else 'does not fit'} {self.target}"

    def summary(self) -> str:
        parts = [
            counted(self.fusions, "fusion"),
            counted(self.custom_calls, "custom call"),
            counted(self.collectives, "collective"),
            f"{binary_size(self.memory.total)} of {binary_size(self.memory.limit)} on each GPU",
        ]
        return f"{self.target}: {', '.join(parts)}"


class Figures(msgspec.Struct, frozen=True):
    """One program as workbench_offline_smoke.py reports it."""

    target: str
    arguments: int
    outputs: int
    aliased: int
    temporaries: int
    fusions: int
    custom_calls: int
    collectives: int

    def against(self, limit: int, name: str) -> Compiled:
        """Return the program with whether it fits in `limit` bytes. XLA compiles one that is too large all the same."""
        total = self.arguments + self.outputs - self.aliased + self.temporaries
        return Compiled(
            name=name,
            target=self.target,
            memory=Memory(self.arguments, self.outputs, self.aliased, self.temporaries, total, limit),
            fits=total <= limit,
            fusions=self.fusions,
            custom_calls=self.custom_calls,
            collectives=self.collectives,
        )
