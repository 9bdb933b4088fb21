from workbench.recipe.model import Recipe
from workbench.runs.folder import RunFolder
from workbench.runs.record import Progress, Record, Stage
from workbench.studies.compare import against_last_comparable, compare_runs
from workbench.testing.results import Result, Results


def finished(home, number, outcomes, selection="same", status="failed", **recipe):
    folder = RunFolder(home, number)
    folder.path.mkdir(parents=True)
    results = Results(folder.results)
    for test, outcome in outcomes.items():
        results.append(Result(test, *outcome) if isinstance(outcome, tuple) else Result(test, outcome))
    folder.packages.write_text(f"numpy==2.{number}\nscipy==1\n")
    record = Record(
        id=number, status=status, recipe=Recipe(**recipe), until="test", sources={}, stages=[], selection=selection
    )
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
    assert (found.newly_failing, found.fixed, found.newly_skipped, found.slower) == (
        ["broke", "new"],
        ["mended"],
        ["hidden"],
        ["slow"],
    )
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
    assert against_last_comparable(home, records[3]).summary() == "Against run 1: 1 newly failing."


def test_time_left_comes_from_earlier_runs_or_else_from_the_pace():
    stages = [Stage("build", "running", seconds=30, expected_seconds=100), Stage("test", expected_seconds=20)]
    record = Record(id=1, status="running", recipe=Recipe(), until="test", sources={}, stages=stages)
    assert record.time_left() == 90
    stages[0].expected_seconds = None
    assert record.time_left() is None
    record.progress = Progress(25, 100)
    assert record.time_left() == 110
