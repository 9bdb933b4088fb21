"""What an experiment takes from one run."""

import pytest

from tests.support.records import add_run
from workbench.adapters.logs.finding import Finding
from workbench.engine.records.record import Failure
from workbench.engine.studies.measuring import last_number
from workbench.features.ab.model import Purpose, SideName, Trial
from workbench.features.ab.observing import observe
from workbench.features.ab.words import interval_words


@pytest.mark.parametrize(
    ("causes", "outcome"),
    [
        (["The disk is full.", "It aborted."], "The build failed. The disk is full."),
        (["The build failed."], "The build failed."),
        ([], "The build failed."),
    ],
)
def test_a_failed_side_says_its_first_cause_once(home, causes, outcome):
    findings = [Finding("kind", 1, cause, "") for cause in causes]
    folder = add_run(home, status="failed", error=Failure("The build failed.", ""), findings=findings)
    trial = Trial(SideName.B, Purpose.BUILD)
    observe(trial, folder.record(), folder)
    assert (trial.failed_stage, trial.outcome) == ("build", outcome)


@pytest.mark.parametrize(
    ("printed", "number"),
    [("100,", 100), ("12,345.6", 12345.6), ("1,234,", 1234), ("1e3;", 1000), ("0,125", None), ("1,5", None)],
)
def test_a_metric_may_have_the_commas_of_a_sentence_but_no_decimal_one(printed, number):
    assert last_number(f"rate: 7\nrate: {printed} loss: 2", r"rate: (\S+)") == number


def test_both_ends_of_an_interval_are_written_alike():
    assert interval_words((0.9, 1.1)) == "-10.0% to +10.0%"
    assert interval_words((0.25, 1.5)) == "÷4 to ×1.5"
