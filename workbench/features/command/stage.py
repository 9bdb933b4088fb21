"""The last stage as a command: its exit code, and the training steps that it prints."""

import re
from pathlib import Path

import msgspec

from workbench.adapters.envs.guard import Guard
from workbench.adapters.logs.finding import Finding
from workbench.base.errors import FailureKind, WorkbenchError
from workbench.base.measure.training import TrainingStep, adds_to, summarise
from workbench.base.process import Step, describe_exit
from workbench.base.redaction import public_json
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import CommandResult
from workbench.engine.runs.context import RunContext
from workbench.engine.runs.parts import WorkloadRunner
from workbench.features.command.model import CommandPlan
from workbench.features.command.options import CommandOptions
from workbench.features.command.training_lines import parse_step
from workbench.features.nodes.options import NodeOptions
from workbench.features.nodes.supervisor import run_ranks

# The summary takes longer with every step, and need not follow each one of a long run.
_EVERY_STEP_UNTIL = 500
# How a container's engine, and the `env` that gdb starts, report a program that can't be run or is not there.
_NOT_STARTED_CODES = (126, 127)


class CommandRunner(WorkloadRunner):
    def install(self) -> None:
        if self.context.plan[CommandPlan].command:
            Guard(self.context.environment).add_installers()

    def run(self) -> None:
        step = self.context.plan[CommandPlan].command
        assert step is not None
        run_command(self.context, step.in_run(self.context.folder.path))


def run_command(context: RunContext, step: Step) -> None:
    plan, record = context.plan, context.record
    foreign_imports = context.folder.path / "foreign-imports.txt"
    watching = Guard(context.environment).watch_imports(foreign_imports)
    step = msgspec.structs.replace(step, env=step.env | watching)
    result = CommandResult(plan.recipe[CommandOptions].command or step.argv)
    record.command = result
    context.save()
    try:
        failure_of_ranks = _run(context, step, result)
    except WorkbenchError as error:
        result.could_not_start = error.kind == FailureKind.CANNOT_START
        raise
    _check_imports(foreign_imports)
    if result.training and result.training.nan_step is not None:
        message = f"The loss is NaN or infinite from step {result.training.nan_step}."
        fix = "Compare with a run that is sound."
        record.findings.append(Finding("nan-loss", None, message, fix))
        raise WorkbenchError(message, fix, kind=FailureKind.TEST)
    if failure_of_ranks:
        raise failure_of_ranks
    check_ending(plan, result)


def _run(context: RunContext, step: Step, result: CommandResult) -> WorkbenchError | None:
    """Run the command, and fill `result` as it goes. Return the error if one of its ranks failed, or it stalled."""
    steps: dict[int, TrainingStep] = {}
    total = _planned_steps(step.argv)

    def read(lines: list[str]) -> None:
        for found in filter(None, map(parse_step, lines)):
            if not adds_to(steps, found):
                continue
            steps[found.step] = found
            with context.folder.steps.open("ab") as file:
                file.write(public_json(found) + b"\n")
            context.done_of_total = (len(steps), total)
            if len(steps) < _EVERY_STEP_UNTIL or len(steps) % 100 == 0 or found.is_nan:
                result.training = summarise(steps.values())

    context.console.read_lines = read
    recipe = context.plan.recipe
    timeout = recipe[CommandOptions].command_timeout
    failure = None
    try:
        if recipe[NodeOptions].needs_keepers:
            failure = run_ranks(context, step, result, timeout, parse_step)
        else:
            result.exit_code = context.console.run(step, timeout)
            result.timed_out = result.exit_code is None
    finally:
        result.training = summarise(steps.values()) if steps else None
    if (step.container or step.under_debugger) and result.exit_code in _NOT_STARTED_CODES and not steps:
        place = "in the container" if step.container else "under gdb"
        raise WorkbenchError(
            f"Can't start {result.argv[0]}, or a program that it needs, {place} (exit code {result.exit_code}).",
            "Check that it is installed there, and executable.",
            kind=FailureKind.CANNOT_START,
        )
    return failure


def _planned_steps(argv: list[str]) -> int:
    """Return the number in the last `steps=N` among the arguments, or 0."""
    for word in reversed(argv):
        if found := re.fullmatch(r"steps=(\d+)", word):
            return int(found[1])
    return 0


def _check_imports(notes: Path) -> None:
    """Raise if the command went for another jax, jaxlib or plugin than the record lists, however it then ended."""
    if notes.exists():
        problem = notes.read_text(encoding="utf-8").partition("\n")[0]
        raise WorkbenchError(
            f"The command did not use this run's wheels: {problem}.",
            "Take that folder off PYTHONPATH, or start Python elsewhere or with -P. To try a checkout, use --jax.",
        )


def check_ending(plan: Plan, result: CommandResult) -> None:
    """Raise unless the command ended well."""
    if result.exit_code is None:
        message = f"The command did not end within {plan.recipe[CommandOptions].command_timeout} seconds."
        raise WorkbenchError(message, "Raise --command-timeout.", kind=FailureKind.TIME_LIMIT)
    if result.exit_code:
        lacks_stack = result.exit_code < 0 and not plan.recipe.backtrace
        fix = "For its native stack, run it with --backtrace." if lacks_stack else ""
        raise WorkbenchError(f"The command ended with {describe_exit(result.exit_code)}.", fix, kind=FailureKind.TEST)
