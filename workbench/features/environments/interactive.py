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
from workbench.adapters.host.detect import any_count
from workbench.adapters.offline.empty_libraries import provide_libraries
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.vault import Vault
from workbench.adapters.testing.results import file_of
from workbench.adapters.testing.selection import pytest_arguments
from workbench.base.errors import BadInput, NotReady, WorkbenchError
from workbench.base.process import Step
from workbench.base.redaction import HIDDEN
from workbench.base.vocabulary import Backend
from workbench.engine.planning.debug_switches import under_debugger
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.offline import offline_refusal, refuse_what_executes
from workbench.engine.recipe.model import MANYLINUX, ON_TOP_KEYS, SOURCE_KEYS, Recipe
from workbench.engine.recipe.reading import override
from workbench.engine.recipe.secrets import with_secrets
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import stored_plan
from workbench.engine.runs.gpus import idle_just_now
from workbench.engine.runs.switch import recipe_in
from workbench.features.command.planning import names_a_cache, shadowing_folder, user_step
from workbench.features.jax_tests.planning import TESTS_EXECUTE, pytest_step

# The keys that an environment keeps of the recipe that filled it.
_KEPT_KEYS = (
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
_SHELL_IN_IMAGE = ["/bin/sh", "-c", "exec $(command -v bash || echo sh)"]


class InteractiveEnv:
    """Makes the steps that run in an environment as its last run did. `flags` replace keys of that run's recipe."""

    def __init__(self, environment: Environment, flags: Mapping[str, Any], cwd: Path) -> None:
        name = environment.spec.name
        if not environment.state.wheels:
            raise BadInput(f"'{name}' has no wheels of ours.", "Install some with: workbench run --until install")
        self.environment = environment
        self.cwd = str(cwd)
        self.recipe = _recipe_for(environment, flags, cwd)
        refuse_what_executes(self.recipe)
        self.machine = Machine(environment.home, self.recipe)
        if self.machine.is_provisional:
            raise NotReady(f"The image of '{name}' is gone.", "Run its recipe again.")
        if any_count(self.recipe.gpus) and self.recipe.backend == Backend.ROCM:
            self.machine.gpus = idle_just_now(self.machine)
        # Dumps and traces go here.
        self.output = environment.folder / "debug" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"

    def command(self, argv: list[str]) -> Step:
        if self.recipe.backtrace and not self.machine.toolchain.debugger:
            raise no_debugger()
        if self.recipe.is_offline:
            provide_libraries(self.environment, self.machine.rocm)
        guard = Guard(self.environment)
        guard.refresh()
        guard.add_installers()
        return _with_terminal(user_step(self.machine, self.cwd, argv, str(self.output)))

    def shell(self) -> Step:
        if self.machine.image:
            return self.command(_SHELL_IN_IMAGE)
        return self.command([os.environ.get("SHELL") or shutil.which("bash") or "/bin/sh"])

    def debugger(self, argv: list[str], test_id: str) -> Step:
        if not self.machine.toolchain.debugger:
            raise no_debugger()
        step = self._test(test_id) if test_id else self.command(argv)
        # XLA's libraries are loaded long after the start.
        return under_debugger(self.machine, step, ["-ex", "set breakpoint pending on"])

    def _test(self, test_id: str) -> Step:
        if self.recipe.is_offline:
            raise offline_refusal(TESTS_EXECUTE)
        if not (self.environment.checkout / file_of(test_id)).is_file():
            name = self.environment.spec.name
            raise BadInput(f"'{name}' has no test {test_id}.", "Name one as 'workbench results' does.")
        return _with_terminal(pytest_step(self.machine, None, pytest_arguments(test_id)))

    def warnings(self, argv: list[str]) -> list[str]:
        """Return the ways in which running `argv` here could mislead the user."""
        warnings = []
        for path in self._edited_checkouts():
            warnings.append(f"{path} has changed since these wheels were built. --rebuild builds it first.")
        if shadow := shadowing_folder(self.cwd):
            warnings.append(f"From here, Python may import {shadow}, and not the installed jax.")
        if self.recipe.is_offline:
            warnings.append("Offline: programs can be compiled for a GPU here, and nothing runs on one.")
        if names_a_cache(argv):
            warnings.append("jax_cache_dir may serve programs that another build compiled.")
        return warnings

    def _edited_checkouts(self) -> list[str]:
        """Return the paths of the working trees that are no longer what was built, as far as that can be told."""
        home = self.environment.home
        try:
            recipe = recipe_in(self.environment) or Recipe()
            # With patches on top, what was built never equals the working tree.
            if any(recipe.value(key) for key in ON_TOP_KEYS):
                return []
            sources = stored_plan(RunFolder(home, self.environment.state.run or 0)).resolved.fetched()
            checkouts = [sources[key] for key in SOURCE_KEYS if key in sources and sources[key].ref is None]
            vault = Vault(home)
            return [source.path for source in checkouts if vault.snapshot(Repository(Path(source.path))) != source.tree]
        except (WorkbenchError, OSError):
            return []


def _recipe_for(environment: Environment, flags: Mapping[str, Any], cwd: Path) -> Recipe:
    """Return what the environment keeps of the recipe that filled it, with `flags` on top."""
    spec = environment.spec
    earlier = recipe_in(environment) or Recipe()
    values = {key: earlier.value(key) for key in _KEPT_KEYS if HIDDEN not in earlier.value(key)}
    values["set_env"] = [entry for entry in earlier.set_env if HIDDEN not in entry]
    if spec.container:
        # The spec names the very image that was used, wherever the recipe's tag has moved since.
        values["container"] = spec.container.image
        values["rocm"] = "" if earlier.container == MANYLINUX else earlier.rocm
    if flags.get("backend") == Backend.OFFLINE:
        # The GPUs that the environment was tested on are not used.
        values["gpus"] = []
    if spec.is_ours:
        values["env"] = spec.name
    else:
        values["into"] = spec.python
    return with_secrets(override(Recipe(**values), flags, cwd))


def _with_terminal(step: Step) -> Step:
    """Return the step with its container, if it has one, attached to this terminal."""
    if step.container is None:
        return step
    options = ["--interactive"]
    if sys.stdin.isatty() and sys.stdout.isatty():
        options.append("--tty")
    # A run removes leftover containers by their label, so this one gets none.
    container = labelled(step.container.with_options(*options), "")
    return msgspec.structs.replace(step, container=container)
