"""The phrases and curves that several reports and screens use for a run."""

from collections.abc import Sequence

from workbench.adapters.bazel.stats import BuildStats
from workbench.adapters.offline.compiled import MAY_BE_OFFLINE_ONLY
from workbench.base.measure.training import CURVES, TrainingStep, curve
from workbench.base.reports.charts import Curve, value_range
from workbench.base.text import counted, duration
from workbench.base.vocabulary import StageName, Status
from workbench.engine.records.record import Record, Stage

_SLOWEST_ACTIONS_SHOWN = 3
_SLURM_SHOWN = ("SLURM_JOB_ID", "SLURM_JOB_NODELIST", "SLURM_JOB_GPUS")


def progress_line(record: Record) -> str:
    """Return how far a live run is, as in "build 2m10s, 40 of 90 actions, about 3m00s left"."""
    stage = record.current_stage
    progress = record.progress
    if record.status == Status.QUEUED or stage is None:
        return record.outcome()
    parts = [f"{record.label_of(stage)} {duration(stage.elapsed())}"]
    if progress and progress.total:
        parts.append(f"{progress.done:,} of {progress.total:,} {_unit_of_progress(record, stage)}")
    if (left := record.time_left()) is not None and left >= 1:
        parts.append(f"about {duration(left)} left")
    return ", ".join(parts)


def _unit_of_progress(record: Record, stage: Stage) -> str:
    if record.command:
        return "steps"
    return "tests" if stage.name == StageName.TEST else "actions"


def offline_note(record: Record) -> str:
    """Return the caution that goes with a command that failed offline. The smoke test gives its own."""
    has_failed = record.status == Status.FAILED and record.command is not None and not record.command.could_not_start
    return MAY_BE_OFFLINE_ONLY if has_failed and not record.executed else ""


def shown_variables(record: Record) -> dict[str, str]:
    """Return the run's inherited variables for a summary. Slurm sets dozens, and only the JSON has them all."""
    variables = record.variables or {}
    return {name: value for name, value in variables.items() if not name.startswith("SLURM_") or name in _SLURM_SHOWN}


def build_line(stats: BuildStats) -> str:
    """Return what Bazel did and how long it took, on one line."""
    work = f"{counted(stats.actions_run, 'action')} run, {counted(stats.cache_hits, 'cache hit')}"
    if stats.cache_hits:
        remote = f", {stats.remote_cache_hits:,} remote" if stats.remote_cache_hits else ""
        work += f" ({stats.hit_rate:.0%}{remote})"
    parts = [work, f"{duration(stats.bazel_seconds)} in Bazel, critical path {duration(stats.critical_path_seconds)}"]
    if stats.slowest_actions:
        slowest = [f"{action} ({duration(seconds)})" for action, seconds in stats.slowest_actions.items()]
        parts.append(f"slowest: {', '.join(slowest[:_SLOWEST_ACTIONS_SHOWN])}")
    return "; ".join(parts)


def training_curves(runs: dict[str, list[TrainingStep]], names: Sequence[str]) -> list[Curve]:
    """Return each named curve of each run. A run's key starts its titles. Curves of one name share their scale."""
    curves = []
    for name in names:
        points_by_run = {label: curve(steps, name) for label, steps in runs.items()}
        scale = value_range(*points_by_run.values())
        curves += [Curve(f" {label}{CURVES[name]}", points, scale) for label, points in points_by_run.items()]
    return curves
