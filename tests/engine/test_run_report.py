import pytest

from tests.support.reports import terminal_text
from workbench.adapters.logs.diagnosis import Finding
from workbench.adapters.offline.compiled import MAY_BE_OFFLINE_ONLY, NOTHING_RAN
from workbench.adapters.testing.results import Result, Results
from workbench.base.vocabulary import Backend, Outcome, StageName, Status
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.bug_report import bug_report
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import CommandResult, Failure, Record
from workbench.engine.records.run_report import read_run_summary, run_digest, run_report


def stored_run(home, number, status, outcomes=None, backend=Backend.CPU, **fields):
    folder = RunFolder(home, number)
    folder.path.mkdir(parents=True)
    folder.log.write_text("one\ntwo\n")
    recipe = Recipe(backend=backend)
    record = Record(id=number, status=status, recipe=recipe, until=StageName.TEST, sources={}, stages=[], **fields)
    if outcomes:
        results = Results(folder.results)
        for test, outcome in outcomes.items():
            results.append(Result(test, outcome))
        record.tests = results.counts(backend)
    folder.write(record)
    return folder


def in_the_terminal(folder):
    return terminal_text(run_report(read_run_summary(folder, folder.record())))


def as_a_digest(folder):
    return terminal_text(run_digest(read_run_summary(folder, folder.record()), is_tall=True))


def as_a_bug_report(folder):
    return bug_report(folder.record(), folder)


every_form = pytest.mark.parametrize("form", [in_the_terminal, as_a_digest, as_a_bug_report])


@every_form
def test_a_known_cause_comes_with_its_fix_and_the_warnings(home, form):
    finding = Finding(id="disk-full", line=2, cause="The disk is full.", fix="Free some space.", text="two")
    error = Failure("The build failed.", "Read the log.")
    text = form(stored_run(home, 1, Status.FAILED, error=error, findings=[finding], warnings=["ROCm is old."]))
    assert "log line 2: The disk is full." in text
    assert "Free some space." in text
    assert "ROCm is old." in text


@every_form
def test_failed_tests_are_named_and_the_cpu_is_no_gpu(home, form):
    text = form(stored_run(home, 1, Status.FAILED, {"f::test_bad": Outcome.FAILED, "f::test_good": Outcome.PASSED}))
    assert "test_bad" in text
    assert "test_good" not in text
    assert "nothing about a GPU" in text


@every_form
def test_a_command_that_failed_offline_may_work_on_a_gpu(home, form):
    command = CommandResult(["train"], exit_code=1)
    folder = stored_run(home, 1, Status.FAILED, backend=Backend.OFFLINE, executed=False, command=command)
    assert MAY_BE_OFFLINE_ONLY in form(folder)


@pytest.mark.parametrize("form", [in_the_terminal, as_a_bug_report])
def test_an_offline_pass_never_reads_as_a_pass_on_a_gpu(home, form):
    text = form(stored_run(home, 1, Status.PASSED, backend=Backend.OFFLINE, executed=False))
    assert NOTHING_RAN in text.splitlines()[0]
    assert "✓" not in text


@pytest.mark.parametrize("form", [in_the_terminal, as_a_digest])
def test_a_feature_adds_its_note(home, form):
    stored_run(home, 1, Status.PASSED, {"f::a": Outcome.PASSED})
    assert "Against run 1: 1 newly failing." in form(stored_run(home, 2, Status.FAILED, {"f::a": Outcome.FAILED}))
