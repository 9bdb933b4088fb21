"""The steps of a training run, and their statistics."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from workbench.base.storage import Stored, refuse_newer_lines

# The fields of a step that can be charted, with their titles.
CURVES = {"seconds": "step time, s", "tflops": "TFLOP/s per device", "loss": "loss"}


class TrainingStep(Stored, kw_only=True):
    """One step of a training. JSON has no NaN, so a loss that is not finite is None, and `is_nan` says so."""

    step: int
    seconds: float | None = None
    tflops: float | None = None
    loss: float | None = None
    is_nan: bool = False


class Training(msgspec.Struct):
    """The statistics of a training. The times leave the warm-up out, and the quartiles are their spread."""

    steps: int
    warm_up: int
    median_seconds: float | None
    quartiles: tuple[float, float] | None
    median_tflops: float | None
    last_loss: float | None
    nan_step: int | None

    def step_time(self) -> str:
        """Return the step time and its spread, in words."""
        if self.median_seconds is None or self.quartiles is None:
            return "too few steps for a step time"
        low, high = self.quartiles
        return f"median step {self.median_seconds:.4g}s (middle half {low:.4g} to {high:.4g})"

    def summary(self) -> str:
        loss = f"NaN loss at step {self.nan_step}" if self.nan_step is not None else f"loss {self.last_loss}"
        return f"{self.steps:,} steps, {self.step_time()}, {loss}"


def adds_to(known: Mapping[int, TrainingStep], step: TrainingStep) -> bool:
    """Return whether a step says anything new. Every rank prints every step, and the first to do so counts.

    Only a NaN overrules that, so that it is seen even if one rank alone has it.
    """
    earlier = known.get(step.step)
    return earlier is None or (step.is_nan and not earlier.is_nan)


def distinct_steps(steps: Iterable[TrainingStep]) -> list[TrainingStep]:
    """Return one step for each number, in the order of the numbers."""
    known: dict[int, TrainingStep] = {}
    for step in steps:
        if adds_to(known, step):
            known[step.step] = step
    return [known[number] for number in sorted(known)]


def read_steps(path: Path) -> list[TrainingStep]:
    """Return the distinct steps in a file of JSON lines, without a line that is damaged or still being written."""
    decoder = msgspec.json.Decoder(TrainingStep)
    steps = []
    with suppress(FileNotFoundError), path.open("rb") as file:
        refuse_newer_lines(path, file.readline(), TrainingStep.current_format())
        file.seek(0)
        for line in file:
            with suppress(msgspec.DecodeError):
                steps.append(decoder.decode(line))
    return distinct_steps(steps)


def _warm_up_steps(count: int) -> int:
    """Return how many of `count` steps are left out of the times. The last step never is.

    The first step compiles, and the next two are timed while earlier ones are still running.
    """
    if count <= 5:
        return max(min(count - 1, 2), 0)
    return max(3, min(count // 10, 20))


def summarise(printed: Iterable[TrainingStep]) -> Training:
    """Return the statistics of one or more steps."""
    # Every run record can hold a training, and listing runs should not wait for this import.
    import statistics

    steps = distinct_steps(printed)
    warm_up = _warm_up_steps(len(steps))
    times = [step.seconds for step in steps[warm_up:] if step.seconds is not None]
    rates = [step.tflops for step in steps[warm_up:] if step.tflops is not None]
    # A lone step's time is that of its compilation.
    has_step_time = bool(times) and warm_up > 0
    return Training(
        steps=len(steps),
        warm_up=warm_up,
        median_seconds=statistics.median(times) if has_step_time else None,
        quartiles=_quartiles(times) if has_step_time else None,
        median_tflops=statistics.median(rates) if rates else None,
        last_loss=steps[-1].loss,
        nan_step=next((step.step for step in steps if step.is_nan), None),
    )


def _quartiles(values: list[float]) -> tuple[float, float]:
    """Return the lower and the upper quartile."""
    import statistics

    if len(values) == 1:
        return values[0], values[0]
    lower, _, upper = statistics.quantiles(values, method="inclusive")
    return lower, upper


def curve(steps: list[TrainingStep], name: str) -> list[tuple[float, float]]:
    """Return each step's number with its value of the field `name`, which is one of `CURVES`."""
    if name != "loss":
        # A compilation would flatten a chart of times.
        steps = steps[_warm_up_steps(len(steps)) :]
    return [(step.step, value) for step in steps if (value := getattr(step, name)) is not None]
