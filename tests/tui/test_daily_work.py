"""The jobs of a working day, each from Home in at most five keys, and what used to go wrong in them."""

import threading

import pytest

from tests.support.planning import recipe_of
from tests.support.records import add_run
from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import make_wheel
from tests.support.user import on_tab, using
from workbench.adapters.envs.choosing import choose_environment
from workbench.adapters.envs.environment import Environment
from workbench.adapters.envs.install import Installer
from workbench.adapters.sources.source import Source
from workbench.adapters.store.wheels import Store
from workbench.adapters.testing.results import Counts, Result, Results
from workbench.base.process import PlainConsole
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe
from workbench.engine.records.folder import RunFolder, run_numbers
from workbench.engine.records.record import EnvName, Stage
from workbench.features.jax_tests import screens as tests_screen
from workbench.features.matrix.model import Cell, Matrix, MatrixFolder
from workbench.features.tour.practice.project import write_practice_project
from workbench.tui.app import WorkbenchApp


@pytest.fixture
def practice(tmp_path):
    return load_recipe(write_practice_project(tmp_path / "p"))


@pytest.fixture
def jax(tmp_path):
    """Its release is tagged on a branch of its own, as JAX's are."""
    repo = Repo(tmp_path / "jax", jax_files())
    repo.git("checkout", "-q", "-b", "release")
    repo.commit("Prepare the release")
    repo.git("tag", "jax-v0.10.2")
    repo.git("checkout", "-q", "-")
    repo.commit("Later work, which mentions jax-v0.10.2")
    return repo


async def does_with_shown_keys(user, *steps):
    """Each step is the hint that must be on screen, and the keys to press then."""
    for hint, *keys in steps:
        await user.sees(hint)
        await user.presses(*keys)


async def test_building_a_tag_takes_four_keys_and_r_twice_starts_one_run(home, machine, jax):
    jax.commit("Slow", {"behaviour.py": "import time; time.sleep(3)"})
    jax.git("tag", "slow-v1")
    app = WorkbenchApp(home, recipe_of(jax=jax, build="pjrt", skip_check="disk,memory"))
    app.state.until = "build"
    async with using(app, "Next run") as user:
        steps = [("1 Commits", "1"), ("b Branch or tag", "b", *"slow-v1"), ("⏎ Choose", "enter"), ("r Run", "r")]
        await does_with_shown_keys(user, *steps)
        await user.sees("Run 1")
        await user.presses("r", until="Run 1 is already doing just that")
        await user.presses("w", until="not wrapped")
        await user.sees("Run 1 passed")
    assert run_numbers(home) == [1]
    assert RunFolder(home, 1).record().sources["jax"].ref == "slow-v1"


async def test_enter_after_picking_a_tag_keeps_its_commit_and_a_search_finds_the_tag_first(home, jax):
    release = jax.git("rev-parse", "jax-v0.10.2")
    async with on_tab(WorkbenchApp(home, recipe_of(jax=jax)), "1", "2 commits") as user:
        await user.presses("slash", *"jax-v0.10", until="[jax-v0.10.2] Prepare the release")
        assert user.app.screen.jax.rows.items[0].commit == release
        await user.presses("escape", "b", *"jax-v0.10.2", "enter", until=f"{release[:12]} ")
        await user.presses("enter")
        assert user.app.recipe.jax == f"{jax}@{release}"


async def test_two_test_files_take_four_keys_even_while_the_tests_load(home, jax, monkeypatch):
    may_load = threading.Event()
    files_under = tests_screen.files_under
    monkeypatch.setattr(tests_screen, "files_under", lambda tree: may_load.wait(30) and files_under(tree))
    async with using(WorkbenchApp(home, recipe_of(jax=jax)), "Next run") as user:
        await does_with_shown_keys(user, ("3 Tests", "3"), ("/ Search", "slash", *"util"), ("space Tick", "space"))
        await user.presses(*"core", "space", until="Reading the commit")
        may_load.set()
        await user.sees("Chosen util_test.py, core_test.py")
        assert user.app.recipe.value("test") == ["tests/util_test.py", "tests/core_test.py"]
        await user.sees("[x] util_test.py")
        assert user.screen().count("[x]") == 2


async def test_a_click_on_a_box_ticks_it(home, practice):
    async with on_tab(WorkbenchApp(home, practice), "3", "linalg_test.py") as user:
        row = next(y for y, line in enumerate(user.screen().split("\n")) if "linalg_test.py" in line)
        await user.pilot.click(offset=(user.screen().split("\n")[row].index("[") + 1, row))
        await user.sees("[x] linalg_test.py")
        assert user.app.recipe.value("test") == ["tests/linalg_test.py"]


async def test_yesterdays_wheels_take_two_keys(home, tmp_path):
    store, environment = Store(home), Environment(home, choose_environment(home, recipe_of(env="mine").env_request))
    for version, days_old in (("1", 2), ("2", 1), ("3", 0)):
        wheel = store.use(store.add(version, "jax", make_wheel(tmp_path, "jax", version), {}, run=None), "built")
        stages = [Stage("install", "passed")]
        add_run(home, days_old, wheels=[wheel], env=EnvName("mine", environment.spec.python), stages=stages)
    Installer(environment, PlainConsole(print)).install([wheel], 3)
    async with using(WorkbenchApp(home, Recipe()), "Runs (3)") as user:
        await does_with_shown_keys(user, ("I Install earlier wheels", "I", *"yesterday"), ("⏎ Choose", "enter"))
        await user.sees("The wheels of run 2 are now in 'mine'")
    assert environment.packages()["jax"].version == "2"


def add_run_of_one_test(home, outcome):
    folder = add_run(home, status=outcome, tests=Counts("cpu", **{outcome: 1}))
    Results(folder.results).append(Result("tests/a_test.py::test_x", outcome))


async def test_comparing_with_the_last_good_run_takes_two_keys(home):
    for outcome in ("passed", "passed", "failed", "failed"):
        add_run_of_one_test(home, outcome)
    async with using(WorkbenchApp(home, Recipe()), "Runs (4)") as user:
        await does_with_shown_keys(user, ("= Compare", "equals_sign"), ("The last good run", "enter"))
        await user.sees("Against run 2: 1 newly failing")


async def test_a_failed_build_is_compared_by_what_it_was_made_from(home):
    add_run_of_one_test(home, "passed")
    add_run(home, status="failed", recipe=recipe_of(symbols="all"))
    async with using(WorkbenchApp(home, Recipe()), "Runs (2)") as user:
        await user.presses("equals_sign", until="Debug info: none → all")


async def test_a_commit_gets_no_mark_from_a_run_with_another_xla(home, jax):
    own = Source(str(jax), jax.head)
    add_run(home, sources={"jax": own, "xla": Source("xla", "a" * 40, pinned=True)})
    for xla in (Source("xla", "a" * 40, edited=True, pinned=True), Source("xla", "b" * 40)):
        add_run(home, status="failed", sources={"jax": own, "xla": xla})
    async with on_tab(WorkbenchApp(home, recipe_of(jax=jax)), "1", "✓       Later work") as user:
        assert "✗" not in user.screen()


async def test_the_tour_gives_the_users_recipe_back_also_after_a_restart(home, jax):
    mine = recipe_of(jax=jax, gfx="gfx90a")
    async with using(WorkbenchApp(home, mine), "Next run") as user:
        await user.presses("T", until="Tour 1/")
        assert user.app.recipe != mine
    async with using(WorkbenchApp(home), "Tour 1/") as user:
        await user.presses("T", until="goes on from here")
        assert user.app.recipe == mine


async def test_a_real_jax_ends_the_practice_and_undo_brings_it_back(home, practice, jax):
    async with on_tab(WorkbenchApp(home, practice), "1", "19 commits") as user:
        await user.presses("O", *str(jax), "enter", until="Later work")
        assert user.app.recipe == recipe_of(jax=jax)
        assert "practice ▸" not in user.screen()
        await user.presses("u", until="practice ▸")
        assert user.app.recipe == practice
        await user.presses("U", until="Later work")


async def test_the_clone_that_the_app_starts_in_is_offered(home, jax, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "jax/tests")
    async with using(WorkbenchApp(home), "This JAX clone") as user:
        await user.presses("enter", until="Later work")
        assert user.app.recipe == recipe_of(jax=jax)
    xla = Repo(tmp_path / "xla", {"WORKSPACE": "", "xla/a.cc": ""})
    monkeypatch.chdir(str(xla))
    async with using(WorkbenchApp(home), "You are in a clone of XLA") as user:
        await user.presses("P", until="This XLA clone")
        await user.presses("enter", until=f"{xla.head[:7]} Start")
        assert user.app.recipe == recipe_of(jax=jax, xla=xla)


async def test_help_filters_and_runs_its_entry_and_the_palette_finds_other_screens_actions(home, practice):
    async with on_tab(WorkbenchApp(home, practice), "1", "19 commits") as user:
        await user.presses("j", "question_mark", *"diff", until="Show the commit's diff")
        await user.sees("Search the commits", gone=True)
        await user.presses("enter", until="diff --git")
        await user.presses("escape", "ctrl+p", *"use a suite", until="3 *")
        await user.presses("enter", until="multi-gpu")


async def test_a_study_folds_to_one_row(home):
    matrix = MatrixFolder.new(home)
    matrix.write(
        Matrix(
            id=1,
            status="passed",
            recipe=Recipe(),
            until="build",
            cells=[Cell({"python": "3.11"}, 1), Cell({"python": "3.12"}, 3)],
        )
    )
    for study in ("matrix 1", "", "matrix 1"):
        add_run(home, study=study)
    async with using(WorkbenchApp(home, Recipe()), "Matrix 1, 2 runs") as user:
        assert " 2 ✓ built" in user.screen()
        assert " 3 " not in user.screen().partition("Runs (3)")[2].partition("Compare")[0]
        await user.presses("space", until="1 │ ✓ built")
        await user.presses("enter", until="Matrix 1 passed")


async def test_a_repository_that_r_would_fetch_is_no_error(home, machine):
    async with using(WorkbenchApp(home, Recipe()), "! jax-ml/jax has to be fetched first. r does that.") as user:
        assert "✗" not in user.screen()


async def test_home_is_one_key_away_and_its_header_is_up_to_date(home, jax):
    add_run(home, sources={"jax": Source(str(jax), jax.head, ref="jax-v0.10.1")})
    async with using(WorkbenchApp(home, recipe_of(jax=jax)), "[jax-v0.10.1]") as user:
        await user.presses("enter", until="the log of run 1")
        await user.presses("1", "b", until="jax-v0.10.2")
        await user.presses(*"jax-v0.10.2", "enter", "0", until="Next run")
        assert "jax@jax-v0.10.2 ▸" in user.screen().split("\n")[1]
