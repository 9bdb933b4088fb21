"""How an experiment is marked, in the app's lists and in the terminal's."""

import pytest

from workbench.adapters.offline.compiled import COMPILED_MARK
from workbench.base.vocabulary import Level, Status
from workbench.engine.recipe.model import Recipe
from workbench.features.ab.model import Experiment


@pytest.mark.parametrize(
    ("fields", "standing"),
    [
        ({"status": Status.PASSED, "verdict": "same"}, ("✓", "same", Status.PASSED)),
        ({"status": Status.PASSED, "verdict": "unknown"}, ("!", "unknown", Level.WARNING)),
        ({"status": Status.FAILED, "verdict": "slower"}, ("✗", "slower", Status.FAILED)),
        ({"status": Status.RUNNING, "verdict": "unknown"}, ("●", "running", Status.RUNNING)),
        ({"status": Status.PASSED, "executed": False}, (COMPILED_MARK, "passed", Status.PASSED)),
    ],
)
def test_only_an_answer_that_was_measured_looks_like_a_pass(fields, standing):
    assert Experiment(recipe=Recipe(), until="test", sides={}, **fields).standing == standing
