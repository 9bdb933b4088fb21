"""Choosing XLA's tests in the app."""

from tests.support.user import on_tab
from workbench.engine.recipe.reading import load_recipe
from workbench.features.jax_tests.options import JaxTestOptions
from workbench.features.tour.practice.project import write_practice_project
from workbench.tui.app import WorkbenchApp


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
