"""The steps of a training run, and their statistics."""

import statistics
from contextlib import suppress
from pathlib import Path

import msgspec

from workbench.base.storage import Stored

CURVES = {"seconds": "step time, s", "tflops": "TFLOP/s per device", "loss": "loss"}


class TrainingStep(Stored, kw_only=True):
    """JSON has no NaN, so a loss that is not finite is None, and `is_nan` says so."""

    step: int
    seconds: float | None = None
    tflops: float | None = None
    loss: float | None = None
    is_nan: bool = False


class Training(msgspec.Struct):
    """The times leave the warm-up out. The quartiles are their spread."""

    steps: int
    warm_up: int
    median_seconds: float | None
    quartiles: tuple[float, float] | None
    median_tflops: float | None
    last_loss: float | None
    nan_step: int | None

    def step_time(self) -> str:
        if self.median_seconds is None or self.quartiles is None:
            return "too few steps for a step time"
        low, high = self.quartiles
        return f"median step {self.median_seconds:.4g}s (middle half {low:.4g} to {high:.4g})"

    def summary(self) -> str:
        loss = f"NaN loss at step {self.nan_step}" if self.nan_step is not None else f"loss {self.last_loss}"
        return f"{self.steps:,} steps, {self.step_time()}, {loss}"


def read_steps(path: Path) -> list[TrainingStep]:
    decoder, steps = msgspec.json.Decoder(TrainingStep), []
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(msgspec.DecodeError):
                steps.append(decoder.decode(line))
    return steps


def warm_up_of(count: int) -> int:
    """The first step compiles, and the next two are timed while earlier ones are still running."""
    return max(3, min(count // 10, 20)) if count > 5 else min(count - 1, 2)


def summarise(steps: list[TrainingStep]) -> Training:
    warm_up = warm_up_of(len(steps))
    times, rates = (
        [value for step in steps[warm_up:] if (value := getattr(step, name)) is not None]
        for name in ("seconds", "tflops")
    )
    is_enough = bool(times) and warm_up > 0
    quartiles = statistics.quantiles(times * 2 if len(times) == 1 else times, method="inclusive") if is_enough else None
    return Training(
        len(steps),
        warm_up,
        statistics.median(times) if is_enough else None,
        (quartiles[0], quartiles[2]) if quartiles else None,
        statistics.median(rates) if rates else None,
        steps[-1].loss,
        next((step.step for step in steps if step.is_nan), None),
    )


def curve(steps: list[TrainingStep], name: str) -> list[tuple[float, float]]:
    """A compilation would flatten a chart of times, so those start after the warm-up."""
    shown = steps if name == "loss" else steps[max(warm_up_of(len(steps)), 0) :]
    return [(step.step, value) for step in shown if (value := getattr(step, name)) is not None]
