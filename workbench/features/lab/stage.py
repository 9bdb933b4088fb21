"""The last stage as the replay of a module, and whatever the lab is to do with it."""

from collections.abc import Callable
from contextlib import ExitStack

from workbench.base.errors import FailureKind, WorkbenchError
from workbench.engine.records.module_result import ModuleVerdict
from workbench.engine.runs.parts import WorkloadRunner
from workbench.features.lab import tasks
from workbench.features.lab.options import Task
from workbench.features.lab.session import Session

_WITH_A_FAULT: dict[Task, Callable[[Session], object]] = {
    Task.SHRINK: tasks.shrink,
    Task.BLAME: tasks.blame,
    Task.TRIAGE: tasks.triage,
}


class LabRunner(WorkloadRunner):
    def install(self) -> None:
        """It needs nothing but the wheels."""

    def run(self) -> None:
        with ExitStack() as stack:
            session = Session(self.context, stack)
            session.replay()
            session.refuse_if_unsupported()
            if session.options.lab == Task.RUN:
                _fail_for_a_fault(session)
            elif session.options.lab == Task.NAN:
                _find_nan(session)
            else:
                _work_on_the_fault(session)


def _fail_for_a_fault(session: Session) -> None:
    result = session.context.record.module
    assert result is not None
    if result.verdict.is_fault:
        command = "nan" if result.verdict == ModuleVerdict.NAN else "triage"
        fix = f"To find the cause: workbench lab {command} {session.context.record.id}"
        raise WorkbenchError(result.sentence(), fix, kind=FailureKind.TEST)


def _find_nan(session: Session) -> None:
    if session.outcome.verdict in (ModuleVerdict.CRASH, ModuleVerdict.ERROR, ModuleVerdict.HANG):
        _fail_for_a_fault(session)
    tasks.first_nan(session)
    found = session.findings.nan
    if found and found.instruction is None:
        message = "No instruction makes a NaN or an infinity from these inputs."
        fix = "They are random, so try another --seed."
        if found.reaches_output:
            fix = "The NaN in the output is a constant of the module, such as JAX gives for an index out of bounds."
        elif session.outcome.verdict == ModuleVerdict.NAN:
            fix = "The output had one before the tests changed how the module is compiled, so try: workbench lab triage"
        raise WorkbenchError(message, fix, kind=FailureKind.TEST)


def _work_on_the_fault(session: Session) -> None:
    result = session.context.record.module
    assert result is not None
    if not result.verdict.is_fault:
        fix = "It may need other flags, another --seed or another --reference."
        raise WorkbenchError(f"There is no fault to work on: {result.summary()}.", fix, kind=FailureKind.TEST)
    session.trials.focus_on(session.outcome)
    _WITH_A_FAULT[session.options.lab](session)
