"""gc on runs, and its report of what it leaves."""

import os
import shutil

import pytest

from tests.support.planning import recipe_of
from tests.support.records import add_run, make_newer
from tests.support.repos import Repo, git, jax_files
from tests.support.user import on_tab
from workbench.base.storage import try_lock
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import run_numbers
from workbench.features.bisect.model import Bisection, BisectionFolder, Trial
from workbench.features.bisect.points import Point, Rev
from workbench.features.environments.old_runs import days_ago, remove_old_runs
from workbench.features.matrix.model import Cell, Matrix, MatrixFolder
from workbench.tui.app import WorkbenchApp
from workbench.tui.state import AppState, save_state


def aged(folder):
    for file in folder.path.iterdir():
        os.utime(file, (0, 0))


def add_matrix(home, run):
    folder = MatrixFolder.new(home)
    folder.write(Matrix(id=folder.id, status="passed", recipe=Recipe(), until="test", cells=[Cell({}, run, True)]))
    return folder


def test_only_old_runs_that_nothing_needs_go(cli, home):
    plain, kept, in_matrix, in_bisection, newer = (add_run(home, days_old=40) for _ in range(5))
    live, lost = (add_run(home, days_old=40, status="running") for _ in range(2))
    add_run(home, days_old=20)
    add_matrix(home, in_matrix.id)
    point = Point(Rev("a" * 40), None)
    steps = [Trial(point, "search", in_bisection.id)]
    BisectionFolder.new(home).write(
        Bisection(id=1, status="passed", recipe=Recipe(), until="test", old=point, new=point, trials=steps)
    )
    make_newer(newer.record_file)
    lock = try_lock(live.lock)
    for folder in (newer, live, lost):
        aged(folder)
    assert cli.json("keep", kept.id) == {"id": 2, "kept": True}
    assert "passed (kept)" in cli("runs").stdout

    assert cli.json("gc", "--limit=0")["runs"] is None
    planned = cli.json("gc", "--runs-older-than=30", "--dry-run")
    assert len(run_numbers(home)) == 8
    done = cli.json("gc", "--runs-older-than=30")
    os.close(lock)
    assert done["runs"] == planned["runs"]
    assert done["runs"]["remove"] == [plain.id, lost.id]
    assert done["freed"] == sum(item["size"] for item in done["remove"]) > 0
    reasons = {run["id"]: run["why"] for run in done["runs"]["stay"]}
    assert reasons == {2: "kept", 3: "used by matrix 1", 4: "used by bisection 1", 5: "unreadable", 6: "live"}
    assert run_numbers(home) == [8, 6, 5, 4, 3, 2]

    assert cli.json("keep", kept.id, "--undo") == {"id": 2, "kept": False}
    assert "Removing run 2" in cli("gc", "--runs-older-than=30").stdout


def test_a_study_that_cannot_be_read_may_use_any_run(home):
    add_run(home, days_old=40)
    make_newer(add_matrix(home, run=1).path / "matrix.json")
    assert "matrix 1, whose record can't be read" in remove_old_runs(home, days_ago("1")).summary()
    assert run_numbers(home) == [1]


def test_no_number_is_given_out_twice(home):
    for _ in range(2):
        add_run(home, days_old=1)
    # A home from before numbers were noted.
    (home.runs / ".highest.json").unlink()
    remove_old_runs(home, days_ago("0"))
    assert run_numbers(home) == []
    third = add_run(home)
    assert third.id == 3
    shutil.rmtree(third.path)
    assert add_run(home).id == 4


def test_a_removed_run_takes_nothing_from_another(cli, home, machine, tmp_path):
    jax = Repo(tmp_path / "jax", jax_files())
    for _ in range(2):
        cli("run", "--jax", jax, "--build=pjrt", "--until=build", "--skip-check=disk,memory")
    cli("keep", 2)
    cli("gc", "--runs-older-than=0")
    refs = git(home.repos / "vault.git", "for-each-ref", "--format=%(refname)", "refs/runs").split()
    assert {ref.split("/")[2] for ref in refs} == {"2"}
    assert cli.json("rerun", 2)["wheels"][0]["origin"] == "stored"


def test_plain_gc_reports_the_rest_and_leaves_it(cli, home):
    run = add_run(home, days_old=400)
    run_size = sum(file.stat().st_size for file in run.path.iterdir())
    files = {
        run.dumps / "a.txt": 300,
        home.envs / "e/debug/1/b": 40,
        home.envs / "e/venv/c": 7,
        home.repos / "j.git/d": 9,
    }
    for file, length in files.items():
        file.parent.mkdir(parents=True)
        file.write_bytes(bytes(length))
    rest = {kind["what"]: kind["size"] for kind in cli.json("gc", "--limit=0")["rest"]}
    assert rest == {"runs": run_size, "dumps": 340, "environments": 7, "clones": 9}
    assert "workbench gc --runs-older-than DAYS" in cli("gc").stdout
    assert all(file.exists() for file in files)


@pytest.mark.parametrize("days", ["-1", "nan", "a week", "", "9" * 5000])
def test_days_must_be_a_number(cli, days):
    assert "no number of days" in cli.refuses("gc", f"--runs-older-than={days}")


async def test_keeping_and_removing_in_the_app(home):
    _, kept = add_run(home, days_old=40), add_run(home, days_old=40)
    save_state(home, AppState(recipe=recipe_of(), screen="runs"))
    async with on_tab(WorkbenchApp(home), "4", "2 ✓ passed") as user:
        await user.presses("K", until="kept  built")
        await user.presses("C", until="Older than how many days")
        await user.presses("enter", until="Old runs that stay: 1 kept")
        await user.presses("y", until="Removed 1 run.")
        await user.sees("1 ✓ passed", gone=True)
        await user.presses("K", until="Run 2 is no longer kept")
    assert run_numbers(home) == [2]
    assert not kept.is_kept
