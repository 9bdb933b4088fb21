"""What an experiment takes from one run."""

import pytest

from tests.support.records import add_run
from workbench.adapters.logs.finding import Finding
from workbench.engine.records.record import Failure
from workbench.features.ab.model import Purpose, SideName, Trial
from workbench.features.ab.observing import observe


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
