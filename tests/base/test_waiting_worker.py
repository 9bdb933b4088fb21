"""The worker that is started while its run is still being planned."""

import os

import psutil
import pytest

from tests.support.command_line import wait_until
from tests.support.planning import plan_for
from tests.support.practice import is_gone
from tests.support.repos import Repo, jax_files
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.launcher import LocalLauncher
from workbench.engine.runs.launch import start_run

pytestmark = pytest.mark.process


def waiting_worker():
    def find():
        children = [child for child in psutil.Process(os.getpid()).children() if not is_gone(child)]
        waiting = [child for child in children if "wait_for_work" in " ".join(child.cmdline())]
        return max(waiting, key=lambda child: child.create_time(), default=None)

    return wait_until(find)


def test_it_ends_when_it_gets_no_work(home):
    with LocalLauncher().getting_ready(home, Recipe()):
        worker = waiting_worker()
    wait_until(lambda: is_gone(worker))


@pytest.mark.parametrize("is_killed", [False, True])
def test_it_does_the_run_and_one_that_died_is_replaced(home, machine, tmp_path, is_killed):
    plan = plan_for(home, "sources", jax=Repo(tmp_path / "jax", jax_files()))
    with LocalLauncher().getting_ready(home, Recipe()):
        worker = waiting_worker()
        if is_killed:
            worker.kill()
            wait_until(lambda: is_gone(worker))
        folder = start_run(home, plan)
    wait_until(lambda: not folder.record().is_live)
    assert folder.record().status == "passed"
    assert (folder.record().pid == worker.pid) != is_killed
