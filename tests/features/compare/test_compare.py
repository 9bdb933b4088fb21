import pytest

from tests.support.reports import terminal_text
from workbench.adapters.offline.compiled import Compiled, Memory
from workbench.adapters.testing.results import Result, Results
from workbench.base.measure.training import TrainingStep, summarise
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import CommandResult, Progress, Record, Stage
from workbench.features.compare.report import comparison_report, describe_comparison
from workbench.features.compare.service import against_last_comparable, compare_runs


def finished(home, number, outcomes, selection="same", status="failed", study="", **recipe):
    folder = RunFolder(home, number)
    folder.path.mkdir(parents=True)
    results = Results(folder.results)
    for test, outcome in outcomes.items():
        results.append(Result(test, *outcome) if isinstance(outcome, tuple) else Result(test, outcome))
    folder.packages.write_text(f"numpy==2.{number}\nscipy==1\n")
    record = Record(
        id=number, status=status, recipe=Recipe(**recipe), until="test", sources={}, stages=[], selection=selection
    )
    record.study = study
    record.tests = results.counts("cpu")
    folder.write(record)
    return record


def test_each_kind_of_change_is_told_apart(home):
    pairs = {
        "broke": ("passed", "crashed"), "still": ("failed", "failed"), "mended": ("timed_out", "passed"),
        "not mended": ("failed", "flaky"), "hidden": ("passed", "skipped"), "always hidden": ("skipped", "skipped"),
        "slow": (("passed", 2.0), ("passed", 5.0)), "noise": (("passed", 0.01), ("passed", 0.2)),
    }  # fmt: skip
    before = finished(home, 1, {test: pair[0] for test, pair in pairs.items()})
    after = finished(home, 2, {test: pair[1] for test, pair in pairs.items()} | {"new": "failed"}, retries=3)
    found = compare_runs(home, before, after)
    assert found.newly_failing == ["broke", "new"]
    assert found.fixed == ["mended"]
    assert found.newly_skipped == ["hidden"]
    assert found.slower == ["slow"]
    assert {(entry.what, entry.after) for entry in found.differences} == {
        ("package numpy", "2.2"),
        ("recipe retries", "3"),
    }


def test_a_run_is_compared_with_the_last_that_finished_the_same_tests(home):
    records = [
        finished(home, 1, {"a": "passed"}),
        finished(home, 2, {"a": "passed"}, selection="other"),
        finished(home, 3, {"a": "not_run"}, status="cancelled"),
        finished(home, 4, {"a": "failed"}),
    ]
    assert against_last_comparable(home, records[0]) is None
    assert describe_comparison(against_last_comparable(home, records[3])) == "Against run 1: 1 newly failing."


def test_a_run_of_a_study_is_no_baseline_for_any_run_outside_it(home):
    finished(home, 1, {"a": "passed"})
    in_study = [finished(home, number, {"a": "failed"}, study="bisection 1") for number in range(2, 210)]
    others = [finished(home, 210, {"a": "failed"}, study="matrix 1"), finished(home, 211, {"a": "failed"})]
    assert [against_last_comparable(home, record).before for record in (in_study[-1], *others)] == [208, 1, 1]


def test_tests_that_ran_and_then_did_not_are_a_change(home):
    before = finished(home, 1, {"f::a": "passed", "f::b": "passed", "f::c": "failed", "f::d": "skipped"})
    after = finished(home, 2, {"f::a": "not_run", "g::new": "passed"})
    found = compare_runs(home, before, after)
    assert found.no_longer_run == ["f::a", "f::b", "f::c"]
    assert describe_comparison(found) == "Against run 1: 3 no longer run."


def test_no_change_of_outcome_goes_unsaid(home):
    before = finished(home, 1, {"f::a": "passed", "f::b": "passed", "f::(exit)": "error", "g": "error", "h": "error"})
    after = finished(home, 2, {"f::a": "flaky", "f::b": "known_failed", "g::a": "passed"})
    found = compare_runs(home, before, after)
    assert found.other_outcomes == {"f::a": ("passed", "flaky"), "f::b": ("passed", "known_failed")}
    assert found.fixed == ["f::(exit)", "g"]
    assert found.no_longer_run == ["h"]
    assert "f::b  passed → known failed" in text_of(home, before, after)


def command_run(number, step_seconds=None, status="passed", ending=None, **fields):
    command = CommandResult(["train"], **ending or {"exit_code": 0})
    if step_seconds:
        command.training = summarise([TrainingStep(step=step, seconds=step_seconds) for step in range(20)])
    return Record(
        id=number, status=status, recipe=Recipe(), until="test", sources={}, stages=[], command=command, **fields
    )


def text_of(home, before, after):
    return terminal_text(comparison_report(home, compare_runs(home, before, after)))


def test_variables_are_compared_when_both_runs_recorded_them(home):
    plain = command_run(1, variables={"XLA_FLAGS": "--a"})
    steered = command_run(2, variables={"XLA_FLAGS": "--a", "NCCL_PROTO": "LL", "HIP_VISIBLE_DEVICES": ""})
    assert [(d.what, d.before, d.after) for d in compare_runs(home, plain, steered).differences] == [
        ("variable HIP_VISIBLE_DEVICES", "unset", '""'),
        ("variable NCCL_PROTO", "unset", "LL"),
    ]
    assert "Nothing else differed" in text_of(home, plain, plain)
    said = text_of(home, command_run(3), steered)
    assert "Run 3 did not record variables" in said
    assert "Nothing else" not in said
    assert "NCCL_PROTO" not in said


def test_two_single_runs_get_figures_and_no_verdict(home):
    summary = describe_comparison(compare_runs(home, command_run(1, 0.1), command_run(2, 0.102)))
    assert summary == "Against run 1: step time +2.0% (median 0.1s → 0.102s, one run each)."


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ({"ending": {"timed_out": True}}, {"ending": {"could_not_start": True}}, "there, the command ran out of time"),
        ({"status": "failed"}, {}, "status is failed"),
        ({"ending": {"exit_code": 1}, "step_seconds": 1}, {"step_seconds": 1}, "exit code 1; step time"),
    ],
)
def test_commands_that_ended_differently_are_not_alike(home, before, after, words):
    assert words in describe_comparison(compare_runs(home, command_run(1, **before), command_run(2, **after)))


@pytest.mark.parametrize(("executed", "named"), [(True, "Run 2 only compiled"), (False, "Runs 1 and 2 only compiled")])
def test_an_offline_run_is_named_and_no_speed_is_compared(home, executed, named):
    said = text_of(home, command_run(1, 0.1, executed=executed), command_run(2, 0.5, executed=False))
    assert named in said and "nothing ran on a GPU" in said
    assert "%" not in said and "0.5s" not in said


def test_an_offline_run_without_a_command_can_be_compared_with_any_run(home):
    def offline_run(number, fusions):
        record = command_run(number, executed=False)
        record.command = None
        record.compiled = [Compiled("step", "gfx942", Memory(1, 1, 0, 0, 2, 9), True, fusions, 0, 0)]
        return record

    said = text_of(home, offline_run(1, 3), offline_run(2, 4))
    assert "both passed. Runs 1 and 2 only compiled" in said and "3 fusions" in said and "4 fusions" in said
    summary = describe_comparison(compare_runs(home, finished(home, 3, {"a": "failed"}), offline_run(4, 3)))
    assert "status is failed, and this one's passed. Run 4 only compiled" in summary


def test_time_left_comes_from_earlier_runs_or_else_from_the_pace():
    stages = [Stage("build", "running", seconds=30, expected_seconds=100), Stage("test", expected_seconds=20)]
    record = Record(id=1, status="running", recipe=Recipe(), until="test", sources={}, stages=stages)
    assert record.time_left() == 90
    stages[0].expected_seconds = None
    assert record.time_left() is None
    record.progress = Progress(25, 100)
    assert record.time_left() == 110
