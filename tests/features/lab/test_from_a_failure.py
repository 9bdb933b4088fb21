"""From a training that fails, made without dumps, to the setting that shows why and to the lab. All is real JAX."""

import pytest

from tests.support.command_line import CommandLine
from tests.support.downloads import JAX_VERSION
from tests.support.user import using
from workbench.base.measure.training import Training
from workbench.base.settings import Home
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import CommandResult, Record, Stage
from workbench.features.lab.capture import seconds_to_dump
from workbench.tui.app import WorkbenchApp

BUILD = ["--build=none", "--backend=cpu", "--skip-check=disk", f"--prebuilt-version={JAX_VERSION}"]
TRAINING = """import jax, jax.numpy as jnp, numpy as np
loss_of = jax.jit(lambda x: jnp.log(x - 1).mean())
for step in range(3):
    loss = loss_of(np.full(64, 2.5 - step, "f"))
    print(f"completed step: {step}, seconds: 0.1, TFLOP/s/device: 1.0, Tokens/s/device: 1.0, loss: {loss:.3f}")
"""


def test_a_long_training_is_done_again_only_until_it_has_compiled():
    def seconds(nan_step):
        training = Training(5000, 2, 2.0, None, None, None, nan_step)
        stages = [Stage("test", "failed", seconds=10_100)]
        fields = {"id": 1, "status": "failed", "recipe": Recipe(), "until": "test", "sources": {}}
        return seconds_to_dump(Record(**fields, stages=stages, command=CommandResult([], 1, training=training)))

    assert seconds(nan_step=4999) == 1100
    assert seconds(nan_step=None) is None


@pytest.mark.process
async def test_after_a_nan_one_key_repeats_it_with_a_check_and_one_takes_it_to_the_lab(
    warm_home, tmp_path, monkeypatch
):
    cli = CommandLine(warm_home, tmp_path)
    (tmp_path / "train.py").write_text(TRAINING)
    failed = cli.json("run", *BUILD, "--set-env=JAX_DEBUG_NANS=0", "--", "python", "train.py", code=1)
    (finding,) = failed["findings"]
    assert (finding["id"], finding["settings"]) == ("nan-loss", {"set_env": ["JAX_DEBUG_NANS=1"]})
    assert "step: 2" in finding["cause"]
    assert f"with JAX_DEBUG_NANS=1: workbench rerun {failed['id']} --fix" in cli("explain", "last").stdout
    assert f"workbench lab nan {failed['id']}" in cli("show", "last").stdout

    monkeypatch.setenv("WORKBENCH_HOME", str(cli.home))
    app = WorkbenchApp(Home(), Recipe())
    async with using(app, "Next run", size=(120, 40)) as user:
        app.show_run(RunFolder(Home(), failed["id"]).record())
        await user.sees("$ Fix with JAX_DEBUG_NANS=1  Q Lab")
        await user.presses("$", until="invalid value (nan) encountered in log")
        repeated = cli.json("wait", "last", code=1)
        app.show_run(RunFolder(Home(), failed["id"]).record())
        await user.presses("Q", until="Lab: nan")
        await user.sees("train.py:2")

    assert repeated["recipe"]["set_env"] == ["JAX_DEBUG_NANS=1"]
    assert repeated["findings"][0]["id"] == "nan-found"
    assert "No setting is known" in cli("rerun", repeated["id"], "--fix", code=2).stderr
