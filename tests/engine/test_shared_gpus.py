"""Taking GPUs on a machine that others use too."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.command_line import wait_until
from tests.support.planning import plan_for
from tests.support.stand_ins import agent, listing
from tests.support.sysfs import Sysfs, mi300x
from workbench.adapters.host import sensors
from workbench.base.errors import BadInput, Cancelled, NotReady
from workbench.engine.planning.machine import Machine
from workbench.engine.records.launcher import LocalLauncher
from workbench.engine.records.plan import stored_plan
from workbench.engine.runs import gpus
from workbench.engine.runs.context import RunContext
from workbench.engine.runs.launch import start_run
from workbench.features.command.model import CommandPlan

PREBUILT = {"build": "none", "prebuilt_version": "0.10.2", "command": ["true"]}


@pytest.fixture
def driver(machine, tmp_path, monkeypatch):
    machine.gpus(*["gfx942"] * 4)
    sysfs = Sysfs(tmp_path / "root")
    for _ in range(4):
        sysfs.add_card(mi300x())
    monkeypatch.setattr(sensors, "ROOT", sysfs.root)
    monkeypatch.setattr(gpus, "_LOOK_AGAIN_SECONDS", 0.01)
    # The test is each run's worker.
    monkeypatch.setattr(LocalLauncher, "start", lambda *_: None)
    return sysfs


def run_wanting(home, wanted):
    plan = plan_for(home, gpus=wanted, **PREBUILT)
    return RunContext(start_run(home, plan), plan)


def mask_of(context):
    return context.plan[CommandPlan].command.env["ROCR_VISIBLE_DEVICES"]


def test_any_two_takes_no_gpu_that_is_busy_or_leased_and_starts_once_two_are_free(home, driver):
    first, second, third = (run_wanting(home, wanted) for wanted in ("1", "any:2", "any:2"))
    # These start after the plans were made.
    driver.add_process(5120, "python3", {0: 100})
    driver.add_process(6000, "train", {2: 1})
    gpus.take_gpus(first)
    with ThreadPoolExecutor() as pool:
        taking = pool.submit(gpus.take_gpus, second)
        waiting_for = wait_until(lambda: second.record.waiting_for, 10)
        shutil.rmtree(driver.root / "sys/class/kfd/kfd/proc/6000")
        taking.result(10)
        assert waiting_for.startswith("2 idle GPUs: ")
        assert all(user in waiting_for for user in ("python3 (5120) has 0", "run 1 has 1", "train (6000) has 2"))
        assert (mask_of(second), second.record.status) == ("2,3", "running")
        assert [gpu.index for gpu in stored_plan(second.folder).gpus] == [2, 3]
        assert second.plan.recipe.gpus == ["any:2"]

        first.release()
        taking = pool.submit(gpus.take_gpus, third)
        wait_until(lambda: "run 2 has 2,3" in third.record.waiting_for, 10)
        third.cancel()
        with pytest.raises(Cancelled):
            taking.result(10)
    # A run that waits holds none.
    assert [gpu.index for gpu in gpus.idle_gpus(home, plan_for(home, **PREBUILT).gpus)] == [1]
    with pytest.raises(NotReady, match="1 of the 2"):
        gpus.idle_just_now(Machine(home, second.plan.recipe))
    second.release()


def test_a_run_on_a_gpu_that_another_process_holds_is_warned(home, driver):
    driver.add_process(5120, "python3", {1: 100})
    context = run_wanting(home, "0,1")
    gpus.take_gpus(context)
    context.release()
    [warning] = [message for message in context.record.warnings if "in use" in message]
    assert warning.startswith("GPU 1 is in use by ")
    assert "python3 (5120)" in warning


def test_any_takes_gpus_of_one_target_and_refuses_what_can_never_be(home, machine):
    machine.rocminfo_says(listing(agent("gfx90a"), agent("gfx942"), agent("gfx942")))
    assert [gpu.index for gpu in plan_for(home, gpus="any:2", **PREBUILT).gpus] == [1, 2]
    for wanted, said in (("any:3", "there are 2"), ("any:0", "like any:2"), ("any:1,0", "like any:2")):
        with pytest.raises(BadInput, match=said):
            plan_for(home, gpus=wanted, **PREBUILT)
