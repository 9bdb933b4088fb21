"""Plans and runs in words, the same for the app and the commands."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from workbench.adapters.bazel.output import BuildStats
from workbench.adapters.offline.compiled import MAY_BE_OFFLINE_ONLY
from workbench.base.measure.training import CURVES, TrainingStep, curve
from workbench.base.reports.charts import Curve, draw_charts, value_range
from workbench.base.text import counted, duration
from workbench.base.vocabulary import StageName, Status
from workbench.engine.records.record import Record

if TYPE_CHECKING:
    from workbench.engine.records.plan import Plan

_SLURM_SHOWN = ("SLURM_JOB_ID", "SLURM_JOB_NODELIST", "SLURM_JOB_GPUS")


def progress_line(record: Record) -> str:
    stage, progress = record.current_stage, record.progress
    if record.status == Status.QUEUED or stage is None:
        return record.outcome()
    parts = [f"{stage.name} {duration(stage.elapsed())}"]
    if progress and progress.total:
        unit = "steps" if record.command else "tests" if stage.name == StageName.TEST else "actions"
        parts.append(f"{progress.done:,} of {progress.total:,} {unit}")
    if (left := record.time_left()) is not None and left >= 1:
        parts.append(f"about {duration(left)} left")
    return ", ".join(parts)


def offline_note(record: Record) -> str:
    """Return the caution that goes with a command that failed offline. The smoke test gives its own."""
    has_failed = record.status == Status.FAILED and record.command is not None and not record.command.could_not_start
    return MAY_BE_OFFLINE_ONLY if has_failed and not record.executed else ""


def shown_variables(record: Record) -> dict[str, str]:
    """Return the run's inherited variables for a summary. Slurm sets dozens, and only the JSON has them all."""
    variables = record.variables or {}
    return {name: value for name, value in variables.items() if not name.startswith("SLURM_") or name in _SLURM_SHOWN}


def build_line(stats: BuildStats) -> str:
    line = f"{counted(stats.actions_run, 'action')} run, {counted(stats.cache_hits, 'cache hit')}"
    remote = f", {stats.remote_cache_hits:,} remote" if stats.remote_cache_hits else ""
    line += f" ({stats.hit_rate:.0%}{remote})" if stats.cache_hits else ""
    line += f"; {duration(stats.bazel_seconds)} in Bazel, critical path {duration(stats.critical_path_seconds)}"
    slowest = [f"{action} ({duration(seconds)})" for action, seconds in stats.slowest_actions.items()]
    return f"{line}; slowest: {', '.join(slowest[:3])}" if slowest else line


def plan_facts(plan: "Plan") -> list[tuple[str, str]]:
    facts = [
        (
            name.replace("plugin_repo", "rocm-jax"),
            f"{source.repo} at {source.label()}{' (pinned)' if source.pinned else ''}",
        )
        for name, source in plan.sources.items()
        if source
    ]
    facts.append(("layout", plan.layout or "none"))
    on_gpus = f" on GPU {', '.join(str(gpu.index) for gpu in plan.gpus)}" if plan.gpus else ""
    facts.append(
        ("backend", plan.recipe.backend + on_gpus + (f", for {', '.join(plan.targets)}" if plan.targets else ""))
    )
    if plan.recipe.is_offline:
        facts.append(("topology", f"{plan.recipe.topology or '1x1'}, compiled only: nothing runs on a GPU"))
    facts += plan.facts.items()
    if plan.recipe.container:
        facts.append(("container", plan.recipe.container))
    return facts


def training_curves(runs: dict[str, list[TrainingStep]], names: Sequence[str]) -> list[Curve]:
    """Return each named curve of each run. A run's key starts its titles. Curves of one name share their scale."""
    curves = []
    for name in names:
        points_by_run = {label: curve(steps, name) for label, steps in runs.items()}
        scale = value_range(*points_by_run.values())
        curves += [Curve(f" {label}{CURVES[name]}", points, scale) for label, points in points_by_run.items()]
    return curves


def training_charts(runs: dict[str, list[TrainingStep]], names: Sequence[str], width: int, height: int) -> list[str]:
    return draw_charts(training_curves(runs, names), width, height)
