"""Entering an environment outside a run: a command, a shell or a debugger."""

import os
import shutil
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from workbench.adapters.envs.environment import Environment
from workbench.adapters.envs.guard import Guard
from workbench.adapters.host.containers import labelled
from workbench.adapters.host.debugger import no_debugger
from workbench.adapters.offline.empty_libraries import provide_libraries
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.vault import Vault
from workbench.adapters.testing.results import file_of
from workbench.adapters.testing.selection import pytest_arguments
from workbench.base.errors import BadInput, NotReady, WorkbenchError
from workbench.base.process import Step
from workbench.base.redaction import HIDDEN
from workbench.engine.planning.debug_switches import under_debugger
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.offline import offline_refusal, refuse_what_executes
from workbench.engine.recipe.model import MANYLINUX, ON_TOP_KEYS, SOURCE_KEYS, Recipe
from workbench.engine.recipe.reading import override
from workbench.engine.recipe.secrets import with_secrets
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import stored_plan
from workbench.engine.runs.switch import recipe_in
from workbench.features.command.planning import names_a_cache, shadowing_folder, user_step
from workbench.features.jax_tests.planning import TESTS_EXECUTE, pytest_step

# What an environment keeps of the recipe that filled it.
_KEPT = (
    "backend",
    "gfx",
    "gpus",
    "rocm",
    "rocm_index_url",
    "rocm_find_links",
    "container_option",
    "plugin_package",
    "topology",
    "gpu_spec",
)


class InteractiveEnv:
    def __init__(self, environment: Environment, flags: Mapping[str, Any]) -> None:
        self.environment = environment
        spec, earlier = environment.spec, recipe_in(environment) or Recipe()
        if not environment.state.wheels:
            raise BadInput(f"'{spec.name}' has no wheels of ours.", "Install some with: workbench run --until install")
        variables = [entry for entry in earlier.set_env if HIDDEN not in entry]
        kept = {key: earlier.value(key) for key in _KEPT if HIDDEN not in earlier.value(key)}
        if spec.container:
            # The very image, wherever its name has moved since.
            kept |= {
                "container": spec.container.image,
                "rocm": "" if earlier.container == MANYLINUX else earlier.rocm,
            }
        if flags.get("backend") == "offline":
            # The GPUs that the environment was tested on are not used.
            kept["gpus"] = []
        kept |= {"env": spec.name} if spec.is_ours else {"into": spec.python}
        self.recipe = with_secrets(override(Recipe(**kept, set_env=variables), flags, Path.cwd()))
        refuse_what_executes(self.recipe)
        self.machine = Machine(environment.home, self.recipe)
        self.output = environment.folder / "debug" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
        if self.machine.is_provisional:
            raise NotReady(f"The image of '{spec.name}' is gone.", "Run its recipe again.")

    def command(self, argv: list[str]) -> Step:
        if self.recipe.backtrace and not self.machine.toolchain.debugger:
            raise no_debugger()
        if self.recipe.is_offline:
            provide_libraries(self.environment, self.machine.rocm)
        guard = Guard(self.environment)
        guard.refresh()
        guard.add_installers()
        return _interactive(user_step(self.machine, os.getcwd(), argv, str(self.output)))

    def shell(self) -> Step:
        own = os.environ.get("SHELL") or shutil.which("bash") or "/bin/sh"
        return self.command(["/bin/sh", "-c", "exec $(command -v bash || echo sh)"] if self.machine.image else [own])

    def debugger(self, argv: list[str], test: str) -> Step:
        if not self.machine.toolchain.debugger:
            raise no_debugger()
        if test and self.recipe.is_offline:
            raise offline_refusal(TESTS_EXECUTE)
        if test and not (self.environment.checkout / file_of(test)).is_file():
            raise BadInput(
                f"'{self.environment.spec.name}' has no test {test}.", "Name one as 'workbench results' does."
            )
        step = _interactive(pytest_step(self.machine, None, pytest_arguments(test))) if test else self.command(argv)
        # XLA's libraries are loaded long after the start.
        return under_debugger(self.machine, step, ["-ex", "set breakpoint pending on"])

    def warnings(self, argv: list[str]) -> list[str]:
        found = [
            f"{path} has changed since these wheels were built. --rebuild builds it first." for path in self._edited()
        ]
        if shadow := shadowing_folder(os.getcwd()):
            found.append(f"From here, Python may import {shadow}, and not the installed jax.")
        if self.recipe.is_offline:
            found.append("Offline: programs can be compiled for a GPU here, and nothing runs on one.")
        if names_a_cache(argv):
            found.append("jax_cache_dir may serve programs that another build compiled.")
        return found

    def _edited(self) -> list[str]:
        """The working trees that are no longer what was built."""
        home, run = self.environment.home, self.environment.state.run
        try:
            sources = stored_plan(RunFolder(home, run or 0)).resolved.fetched()
            trees = [sources[key] for key in SOURCE_KEYS if key in sources and sources[key].ref is None]
            earlier = recipe_in(self.environment) or Recipe()
            if any(earlier.value(key) for key in ON_TOP_KEYS):
                return []
            return [tree.path for tree in trees if Vault(home).snapshot(Repository(Path(tree.path))) != tree.tree]
        except (WorkbenchError, OSError):
            return []


def _interactive(step: Step) -> Step:
    if step.container is None:
        return step
    options = ["--interactive", *["--tty"] * (sys.stdin.isatty() and sys.stdout.isatty())]
    # Without a label, a run that clears its own leftovers leaves this one be.
    container = labelled(step.container.with_options(*options), "")
    return msgspec.structs.replace(step, container=container)
