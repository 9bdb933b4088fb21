"""An experiment keeps its GPUs from one run to the next."""

import pytest

from tests.support.planning import plan_for, recipe_of
from tests.support.sysfs import Sysfs, mi300x
from workbench.adapters.host import sensors
from workbench.engine.records.launcher import LocalLauncher
from workbench.engine.runs import gpus
from workbench.engine.runs.context import RunContext
from workbench.engine.runs.launch import start_run
from workbench.features.ab.hardware import Hardware
from workbench.features.ab.model import Experiment

PREBUILT = {"build": "none", "prebuilt_version": "0.10.2", "command": ["true"]}


@pytest.mark.process
def test_its_own_runs_get_in_and_all_others_wait(home, machine, tmp_path, monkeypatch):
    machine.gpus("gfx942", "gfx942")
    sysfs = Sysfs(tmp_path / "root")
    for _ in range(2):
        sysfs.add_card(mi300x())
    sysfs.add_process(5120, "train", {0: 100})
    monkeypatch.setattr(sensors, "ROOT", sysfs.root)
    monkeypatch.setattr(LocalLauncher, "start", lambda *_: None)

    def hardware_for(name, wanted):
        recipe = recipe_of(gpus=wanted, **PREBUILT)
        return Hardware(home, name, Experiment(recipe=recipe, until="test", sides={}), [recipe, recipe])

    first = hardware_for("experiment 1", "any:1")
    assert first.take() == ""
    assert first.place(recipe_of(gpus="any:1")).gpus == ["1"]
    plan = plan_for(home, gpus="1", **PREBUILT)
    own = RunContext(start_run(home, plan, "experiment 1"), plan)
    own.cancel()
    # Had it to wait, it would notice that it is cancelled.
    gpus.take_gpus(own)
    own.release()

    second = hardware_for("experiment 2", "0,1")
    assert second.take() == "GPU 1, which experiment 1 is using"
    assert hardware_for("experiment 3", "any:1").take() == "1 idle GPU"
    assert hardware_for("experiment 4", "1").take()

    own.record.status, own.record.waiting_for = "queued", "the environment, which run 7 is using"
    first.make_way_for(own.record)
    assert second.take() == ""
    second.release()
