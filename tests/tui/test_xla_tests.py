"""Choosing XLA's tests in the app."""

import pytest

from tests.support.user import on_tab
from workbench.adapters.testing.results import Result, Results
from workbench.base.vocabulary import Outcome
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.reading import load_recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.launcher import LocalLauncher
from workbench.engine.runs.launch import start_run
from workbench.features.jax_tests.options import JaxTestOptions
from workbench.features.tour.practice.project import write_practice_project
from workbench.tui.app import WorkbenchApp

LINALG = "//xla/runtime:linalg_test"


async def test_the_tests_tab_lists_the_affected_tests_with_their_reasons(home, tmp_path):
    recipe = load_recipe(write_practice_project(tmp_path / "p"))
    app = WorkbenchApp(home, recipe.replace(xla=f"{tmp_path}/p/xla@wrong-result", suite=["affected"]))
    async with on_tab(app, "3", "[·] //xla/runtime:linalg_test", (160, 40)) as user:
        await user.sees("xla/runtime/reduce.cc is in a library that it uses")
        await user.sees("[ ] //xla/runtime:elementwise_test")
        await user.presses("j", "space", until="[x] //xla/runtime:elementwise_test")
        assert app.recipe[JaxTestOptions].test == ["//xla/runtime:elementwise_test"]
        await user.presses("escape", until="linalg_test.py")
        await user.presses("ctrl+x", until="XLA's tests at")


@pytest.mark.process
@pytest.mark.parametrize(
    ("key", "typed", "name", "value"),
    [("ctrl+l", "reduce=2", "xla_log", ["reduce=2"]), ("ctrl+o", "--xla_a=1", "xla_flag", ["--xla_a=1"])],
)
async def test_one_key_runs_the_failed_case_again_in_another_way(home, tmp_path, monkeypatch, key, typed, name, value):
    # The test stands in for the workers.
    monkeypatch.setattr(LocalLauncher, "start", lambda *_: None)
    recipe = load_recipe(write_practice_project(tmp_path / "p")).replace(suite=[], test=[LINALG])
    failed = start_run(home, make_plan(home, recipe))
    Results(failed.results).append(Result(f"{LINALG}::Sum.OddLength", Outcome.FAILED))
    async with on_tab(WorkbenchApp(home, recipe), "4", "linalg_test") as user:
        await user.presses(key, until="This test again")
        await user.presses(*typed, "enter", until="Run 2")
    again = RunFolder(home, 2).record().recipe
    assert (again.value(name), again.value("test")) == (value, [f"{LINALG}::Sum.OddLength"])
