"""The recipe's form."""

import re

import pytest

from tests.support.planning import recipe_of
from tests.support.records import add_run
from tests.support.repos import Repo, jax_files
from tests.support.user import on_tab
from workbench.base.path_completion import complete_path
from workbench.base.vocabulary import StageName
from workbench.engine.features import all_workloads
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.keys import KEYS, keys_only_for
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.expected import expected_stages
from workbench.tui.app import WorkbenchApp
from workbench.tui.form.sections import recipe_sections

pytestmark = pytest.mark.usefixtures("machine")


@pytest.fixture
def jax(tmp_path):
    return Repo(tmp_path / "jax", jax_files())


def form(home, **flags):
    return on_tab(WorkbenchApp(home, recipe_of(**flags)), "2", "Targets", (160, 48))


def test_about_ten_fields_show_and_every_other_key_is_in_a_fold_or_a_workload():
    sections = recipe_sections(Recipe(), StageName.TEST)
    assert 8 <= sum(len(section.names) for section in sections if not section.folds) <= 12
    reachable = {name for section in sections for name in section.names}
    reachable |= {name for workload in all_workloads() for name in workload.form_fields}
    assert {name for name in keys_only_for("") if KEYS[name].FITS_ONE_LINE} <= reachable


async def test_a_card_is_a_target_and_esc_leaves_the_cursor_where_it_was(home, jax):
    async with form(home, jax=jax) as user:
        await user.presses(*"jjj", "enter", until="1 here")
        await user.presses("escape", "escape", "enter", *"MI250", "enter", until="gfx90a")
        assert user.app.recipe.gfx == ["gfx90a"]
        await user.presses("enter", *"mi300x", "space", "enter", until="gfx90a,gfx942")
    assert recipe_of(gfx="MI300X").gfx == ["gfx942"]


async def test_one_key_applies_a_fix(home, jax):
    async with form(home, jax=jax, gfx="gfx90a") as user:
        await user.sees("f applies this fix")
        await user.presses("f", until="u undoes that")
        await user.sees("Ready")
        assert not make_plan(home, user.app.recipe).errors


async def test_it_says_what_r_will_do_and_how_long_that_took(home, jax):
    stages = expected_stages(home, make_plan(home, recipe_of(jax=jax)))
    for stage in stages:
        stage.status, stage.seconds = "passed", 300 if stage.name == "build" else 15
    add_run(home, stages=stages)
    async with form(home, jax=jax) as user:
        await user.sees("Lately this took 6m00s: build 5m00s, test 15s.")
        assert re.search(r"Run +smoke suite on 1 GPU", user.screen())
        assert not re.search(r"rocm-rc|wheel-set|LIST", user.screen())


async def test_what_to_do_is_one_field_whose_choice_brings_its_own(home, jax):
    async with form(home, jax=jax, suite="quick") as user:
        await user.presses(*"j" * 8, "enter", *"maxtext", "enter", until="Settings")
        assert user.app.recipe == recipe_of(jax=jax, maxtext="auto")
        await user.presses("enter", *"command", "enter", until="Leave it empty")
        await user.presses(*"ls -l", "enter", until="In folder")
        assert user.app.recipe == recipe_of(jax=jax, command=["ls", "-l"])
        await user.presses("enter", *"only build", "enter", until="--until=build")
        await user.presses("x", until="Only names")
        assert (user.app.recipe, user.app.state.until) == (recipe_of(jax=jax), "test")


async def test_tab_completes_a_path_in_any_field(home, jax, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "known-failures.txt").touch()
    async with form(home, jax=jax) as user:
        await user.presses("slash", *"known to", "enter", until="Leave it empty")
        await user.presses(*"kn", "tab", "enter", until="Known to fail • ")
        assert user.app.recipe.value("known_failures") == str(tmp_path / "known-failures.txt")


@pytest.mark.parametrize(
    ("typed", "completed", "names"),
    [
        ("xla:~/fi", "xla:~/fix", ["fix[1].patch", "fixes/"]),
        ("a.patch ~/fixe", "a.patch ~/fixes/", []),
        ("~/fix[", "~/fix[1].patch", []),
        ("~/none", "~/none", []),
        ("~", "~/", []),
    ],
)
def test_completion_goes_as_far_as_the_names_agree(tmp_path, monkeypatch, typed, completed, names):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "fixes").mkdir()
    (tmp_path / "fix[1].patch").touch()
    assert complete_path(typed) == (completed, names)
