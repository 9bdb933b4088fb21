"""The last stage as a command: its exit code, and the training steps that it prints."""

import re

from workbench.errors import WorkbenchError
from workbench.logs.diagnosis import Finding
from workbench.logs.training import TrainingStep, parse_step, summarise
from workbench.process import describe_exit
from workbench.redaction import public_json
from workbench.runs.record import CommandResult
from workbench.runs.session import Session

# The summary takes longer with every step, and need not follow each one of a long run.
_EVERY_STEP_UNTIL = 500


def run_command(session: Session) -> None:
    plan, record, console = session.plan, session.record, session.console
    assert plan.command is not None
    step, steps = plan.command.in_run(session.folder.path), list[TrainingStep]()
    result = record.command = CommandResult(plan.recipe.command or step.argv)
    total = next((int(word[6:]) for word in reversed(step.argv) if re.fullmatch(r"steps=\d+", word)), 0)

    def read(lines: list[str]) -> None:
        for found in filter(None, map(parse_step, lines)):
            steps.append(found)
            with session.folder.steps.open("ab") as file:
                file.write(public_json(found) + b"\n")
            session.done_of_total = (len(steps), total)
            if len(steps) < _EVERY_STEP_UNTIL or len(steps) % 100 == 0 or found.is_nan:
                result.training = summarise(steps)

    session.save()
    console.read_lines = read
    try:
        result.exit_code = console.run(step, plan.recipe.command_timeout)
    finally:
        result.training = summarise(steps) if steps else None
    result.timed_out = result.exit_code is None
    if result.training and result.training.nan_step is not None:
        message, fix = (
            f"The loss is NaN or infinite from step {result.training.nan_step}.",
            "Compare with a run that is sound.",
        )
        record.findings.append(Finding("nan-loss", None, message, fix))
        raise WorkbenchError(message, fix)
    if result.exit_code is None:
        raise WorkbenchError(
            f"The command did not end within {plan.recipe.command_timeout} seconds.", "Raise --command-timeout."
        )
    if result.exit_code:
        fix = (
            "For its native stack, run it with --backtrace."
            if result.exit_code < 0 and not plan.recipe.backtrace
            else ""
        )
        raise WorkbenchError(f"The command ended with {describe_exit(result.exit_code)}.", fix)
    if plan.maxtext and not steps:
        raise WorkbenchError("MaxText ended without a training step.", "Check the steps setting.")
