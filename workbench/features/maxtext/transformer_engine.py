"""Checking Transformer Engine before a training that needs it: that it is there, and built for this JAX."""

from pathlib import Path

import msgspec

from workbench.adapters.envs.environment import Environment
from workbench.adapters.host.containers import mounted
from workbench.base.checks import Check, error, ok
from workbench.base.errors import NotReady
from workbench.base.process import Step, describe_exit
from workbench.base.vocabulary import Backend, StageName
from workbench.engine.planning.jax_steps import jax_step
from workbench.engine.planning.machine import Machine
from workbench.engine.runs.context import RunContext
from workbench.features.maxtext.model import INSIDE

CHECK = "transformer-engine"
_SECONDS = 300
_BUILD_IT = "workbench exec -- pip install --no-build-isolation PATH_OF_ITS_CHECKOUT"


def setting_that_needs_it(settings: dict[str, str]) -> str:
    """Return the first setting that needs Transformer Engine, as KEY=VALUE, or an empty string."""
    if settings.get("quantization", "").startswith("te_"):
        return f"quantization={settings['quantization']}"
    return "attention=cudnn_flash_te" if settings.get("attention") == "cudnn_flash_te" else ""


def check_it_is_there(machine: Machine, setting: str) -> Check:
    """This is asked while planning, so that nothing is built in vain."""
    if machine.recipe.backend == Backend.CPU:
        message = f"{setting} needs Transformer Engine, which runs only on a GPU."
        return error(CHECK, message, "Give attention=dot_product and quantization='', or another --backend")
    if not machine.is_provisional and not _is_there(machine):
        message = f"{setting} needs Transformer Engine, which is not in the environment '{machine.environment.name}'."
        return error(CHECK, message, f"Run this with --until install, and then: {_BUILD_IT}")
    return ok(CHECK, f"{setting} needs Transformer Engine, which is tried on this JAX before the training.")


def _is_there(machine: Machine) -> bool:
    packages = Environment(machine.home, machine.environment).packages()
    folders = filter(None, machine.variables.get("PYTHONPATH", "").split(":"))
    is_on_the_path = any(Path(folder, "transformer_engine").is_dir() for folder in folders)
    return is_on_the_path or any(name.startswith("transformer-engine") for name in packages)


def trial_step(machine: Machine) -> Step:
    argv = [machine.environment.python, str(INSIDE / "try_transformer_engine.py")]
    step = jax_step(machine, StageName.TEST, "/", argv, {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}, [])
    return msgspec.structs.replace(step, container=step.container and mounted(step.container, INSIDE, read_only=True))


def try_it(context: RunContext, step: Step) -> None:
    """Raise NotReady unless Transformer Engine loads, and XLA knows its custom calls."""
    said: list[str] = []
    context.console.read_lines = said.extend
    exit_code = context.console.run(step, _SECONDS)
    if exit_code == 0:
        return
    problem = next((line.removeprefix("ERROR: ") for line in reversed(said) if line.startswith("ERROR: ")), "")
    ending = "it hangs" if exit_code is None else f"it ends with {describe_exit(exit_code)}"
    raise NotReady(
        f"Transformer Engine does not work with this JAX: {problem or ending}.",
        f"Build it against these wheels: {_BUILD_IT}. To train all the same: --skip-check {CHECK}",
    )
