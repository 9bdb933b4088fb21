"""The screens at 80x24, by keyboard."""

import os

import pytest

from tests.support.planning import recipe_of
from tests.support.records import add_run
from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import make_wheel, rocm_tree
from tests.support.user import on_tab, using
from workbench.adapters.envs.choosing import choose_environment
from workbench.adapters.envs.environment import Environment
from workbench.adapters.envs.install import Installer
from workbench.adapters.sources.source import Source
from workbench.adapters.store.wheels import Store
from workbench.adapters.testing.results import Result, Results
from workbench.base.process import PlainConsole
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.features.jax_tests.options import JaxTestOptions
from workbench.features.tour.practice.project import write_practice_project
from workbench.tui.app import WorkbenchApp
from workbench.tui.viewer import ViewerApp


@pytest.fixture
def practice(tmp_path):
    return load_recipe(write_practice_project(tmp_path / "p"))


async def test_a_first_start_offers_practice_and_the_real_repositories(home):
    async with using(WorkbenchApp(home), "The practice project") as user:
        await user.sees("ROCm/rocm-jax")
        await user.presses("enter", until="Note the fix to total")
        await user.sees("Next practice ▸ ")


async def test_a_repository_is_fetched_from_the_welcome(home, tmp_path):
    Repo(tmp_path / "nowhere/jax-ml/jax", jax_files()).commit("A subject with [bold]markup[/bold]")
    async with using(WorkbenchApp(home), "jax-ml/jax") as user:
        await user.presses("down", "down", "enter", until="at aaaaaaaaaa")
        await user.sees("with [bold]markup[/bold]")
        await user.presses("l", until="Press Ctrl+R to fetch it")


async def test_picking_commits(home, practice, tmp_path):
    xla = Repo(tmp_path / "p/xla")
    async with on_tab(WorkbenchApp(home, practice), "1", "19 commits") as user:
        await user.presses("slash", *"expose matmul", until="1 of 19")
        await user.presses("enter", "d", until="diff --git")
        await user.presses("escape", "enter", until="▶ ")
        assert user.app.recipe.jax.endswith(Repo(tmp_path / "p/jax").git("rev-parse", ":/Expose matmul"))

        await user.presses("l", "b", until="wrong-result")
        await user.presses(*"wrong", "enter", until="(10 ahead of the pin)")
        assert user.app.recipe.xla == f"{xla}@wrong-result"
        await user.presses("p", until="XLA pinned")
    async with on_tab(WorkbenchApp(home), "1", "XLA pinned") as user:
        assert user.app.recipe.xla == f"{xla}@pinned"


async def test_an_offline_run_never_gives_a_commit_a_tick(home, tmp_path):
    jax = Repo(tmp_path / "jax", jax_files())
    on_both, only_offline = jax.commit("Ran on a GPU"), jax.commit("Only compiled")
    for commit, executed in ((on_both, True), (on_both, False), (only_offline, False)):
        add_run(home, sources={"jax": Source(str(jax), commit)}, executed=executed)
    async with on_tab(WorkbenchApp(home, recipe_of(jax=jax)), "1", "◇       Only compiled") as user:
        await user.sees("✓       Ran on a GPU")
        await user.presses("j", until="offline, where nothing ran")


async def test_the_form_shows_the_plan_keeps_a_mistake_and_saves(home, machine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jax = Repo(tmp_path / "jax", jax_files())
    async with using(WorkbenchApp(home, recipe_of(jax=jax)), "1× gfx942 ▸ ROCm 7.2.0", (160, 48)) as user:
        await user.presses("2", until="on GPU 0, for gfx942")
        await user.presses(*"jjj", "enter", *"gfx90a", "enter", until="would run on gfx942")
        await user.presses(*"jjj", "enter", *"jaxlb", "enter", until="Did you mean jaxlib?")
        await user.presses("escape", "y", "s", "enter", until="Saved")
        assert user.app.clipboard == f"workbench run --jax={jax} --gfx=gfx90a"
        assert load_recipe(tmp_path / "recipe.toml") == user.app.recipe
        await user.presses("r", until="The run did not start")
        await user.presses("escape", "6", until="AMD Instinct")
        await user.sees("(gfx-targets)")


async def test_choosing_tests_in_the_tree(home, practice):
    async with on_tab(WorkbenchApp(home, practice), "3", "[·] linalg_test.py") as user:
        await user.presses("space", until="[x] linalg_test.py")
        await user.presses("slash", *"elem", "enter", "enter", until="TestRelu")
        await user.sees("] linalg", gone=True)
        await user.presses("j", "space", until="[ ] TestAdd")
        assert user.app.recipe[JaxTestOptions].test == ["tests/linalg_test.py", "tests/elementwise_test.py::TestRelu"]
        await user.presses("s", *"quick", "enter", until="suite quick")


@pytest.mark.process
async def test_a_failed_run_leads_with_its_error_and_writes_a_report(home, machine, tmp_path):
    behaviour = "print('a.cc:3:1: error: [bold] is broken')\nprint('noise\\n' * 200)\nsys.exit(1)"
    jax = Repo(tmp_path / "jax", jax_files() | {"behaviour.py": behaviour})
    app = WorkbenchApp(home, recipe_of(jax=jax, build="pjrt"))
    app.state.until = "build"
    async with using(app, "Next run") as user:
        await user.presses("r", until="a.cc:3 does not compile: [bold] is broken")
        await user.presses("e", until="a.cc:3:1: error:")
        await user.presses("M", until="Copied the report")
        assert (home.runs / "1/report.md").read_text() == app.clipboard
        await user.presses("escape", "escape", until="1 ✗ failed")


async def test_results_by_file_by_cause_and_against_another_run(home):
    for number, outcome in ((1, "passed"), (2, "failed")):
        (folder := RunFolder(home, number)).path.mkdir(parents=True)
        folder.log.touch()
        results = Results(folder.results)
        for name in ("a", "b"):
            results.append(
                Result(
                    f"tests/{name}_test.py::test_x",
                    outcome,
                    1,
                    f"off by {ord(name)}",
                    "its output",
                    command=f"repeat {name}",
                )
            )
        folder.write(
            Record(
                id=number,
                status=outcome,
                recipe=Recipe(),
                until="test",
                sources={},
                stages=[],
                tests=results.counts("cpu"),
            )
        )
    async with using(WorkbenchApp(home, Recipe()), "Commits") as user:
        await user.presses("4", until="2 failed on cpu")
        await user.presses("enter", until="Against run 1: 2 newly failing.")
        await user.presses("equals_sign", until="✗ tests/b_test.py::test_x")
        await user.presses("escape", "t", until="its output")
        await user.presses("y", "a", until="▾ ✗ off by 97")
        await user.sees("2 failed  ")
        assert user.app.clipboard == "repeat a"


async def test_one_key_switches_an_environment_and_one_rolls_it_back(home, tmp_path):
    store, environment = Store(home), Environment(home, choose_environment(home, recipe_of(env="mine").env_request))
    entries = [store.add(version, "jax", make_wheel(tmp_path, "jax", version), {}, run=None) for version in ("1", "2")]
    Installer(environment, PlainConsole(print)).install([store.use(entries[0], "built")], 1)
    async with using(WorkbenchApp(home, Recipe()), "Commits") as user:
        await user.presses("5", until="● jax 1")
        await user.presses("I", until="● jax 2")
        assert environment.packages()["jax"].version == "2"
        await user.presses("u", until="● jax 1")


async def test_the_viewer_searches_jumps_copies_and_follows(home, tmp_path):
    lines = [f"line {n} [/x] \x1b[32mgre\x1b[0men" for n in range(1, 50_001)]
    lines[30_000], lines[40_000] = "a \x1b[1mNee\x1b[0mdle", "ERROR: here"
    (log := tmp_path / "log").write_bytes(
        "\r\n".join(lines).encode() + b"\n\xff\x1b]0;x\x07" + b"y" * 5_000_000 + b"\n"
    )
    async with using(ViewerApp(home, log), "line 1 [/x] green") as user:
        await user.presses("slash", *"needle", "enter", until="line 30,001 ")
        await user.presses("v", "j", "y", "e", until="line 40,001 ")
        assert user.app.clipboard == "a Needle\nline 30002 [/x] green"
        await user.presses("G", until="\ufffdyyy")
        with log.open("a") as more:
            more.write("the newest line\n")
        await user.sees("the newest line")


async def test_help_lists_the_keys_and_a_bad_theme_gives_a_notice(home, practice):
    os.mkdir(home.config / "themes")
    (home.config / "themes/mine.toml").write_text('[colours]\nprimary = "#123456"\n')
    (home.config / "themes/bad.toml").write_text('[colours]\nprimary = "nope"\n')
    async with using(WorkbenchApp(home, practice), "is no colour") as user:
        assert set(user.app.available_themes) == {"dark", "light", "high-contrast", "mine"}
        user.app.theme = "mine"
        await user.presses("1", "question_mark", until="Search the commits")
    assert WorkbenchApp(home).theme == "mine"


@pytest.mark.process
async def test_marks_start_a_bisection_that_takes_verdicts_by_key_and_is_found_again(home, machine, tmp_path):
    jax = Repo(tmp_path / "jax", jax_files())
    culprit = jax.commit("The culprit")
    jax.commit("Later")
    app = WorkbenchApp(home, recipe_of(jax=jax, build="pjrt", manual="on", skip_check="disk,memory"))
    app.state.until = "build"
    async with on_tab(app, "1", "The culprit") as user:
        await user.presses("j", "minus", "G", "plus", until="Both ends are marked")
        await user.presses("7", "y", "r", until="Waiting for your verdict")
        assert app.clipboard.startswith("workbench bisect --until=build")
        assert "--manual" in app.clipboard
        await user.presses("minus", until=" 2 ! ")
    async with using(WorkbenchApp(home), "Waiting for your verdict") as user:
        await user.presses("plus", until=" 3 ! ")
        await user.presses("minus", until=f"Broken by jax {culprit[:10]}")
        await user.presses("enter", until="Run 3 passed")


@pytest.mark.process
async def test_a_matrix_over_rocm_alone_says_whether_the_bump_broke_it(home, machine, tmp_path):
    jax = Repo(tmp_path / "jax", jax_files() | {"behaviour.py": "assert 'rocm-new' not in line"})
    rocms = [str(rocm_tree(tmp_path / name)) for name in ("rocm-old", "rocm-same", "rocm-new")]
    app = WorkbenchApp(home, recipe_of(jax=jax, build="pjrt", gfx="gfx942", each_rocm=rocms, skip_check="disk,memory"))
    app.state.until = "build"
    async with using(app, "Next run") as user:
        await user.presses("8", "r", until="rocm-same → rocm-new: it breaks JAX")
        await user.sees("rocm-old → rocm-same: it breaks nothing")
        await user.presses("l", "l", "y", "enter", until="Run 3 failed")
        assert "| ✓ passed | ✓ passed | ✗ failed |" in app.clipboard
        for key, reason in (("c", "has already ended"), ("H", "has no HLO dumps"), ("ctrl+t", "is not running")):
            await user.presses(key, until=reason)
