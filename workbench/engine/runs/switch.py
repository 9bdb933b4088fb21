"""Moving an environment to wheels that are already stored, without a run."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from workbench.adapters.envs.environment import Environment, EnvSpec
from workbench.adapters.envs.install import Installer
from workbench.adapters.store.wheels import Entry, Store
from workbench.adapters.wheels.metadata import Wheel, mismatches
from workbench.base.errors import BadInput, NotReady
from workbench.base.process import Console
from workbench.base.redaction import public
from workbench.base.settings import Home
from workbench.base.storage import damaged, locked, try_lock
from workbench.base.vocabulary import Origin, WheelKind
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder


def recipe_in(environment: Environment) -> Recipe | None:
    """Return the recipe of the run that filled the environment."""
    stored = environment.state.recipe
    try:
        return None if stored is None else Recipe.from_json(stored)
    except ValueError:
        raise damaged(environment.state_file) from None


def remember_recipe(environment: Environment, recipe: Recipe) -> None:
    environment.update(recipe=public(recipe).to_json())


def wheels_beside(home: Home, entry: Entry, environment: Environment) -> list[Wheel]:
    """Return the set that a stored wheel belongs to: its run's wheels, and then the environment's others."""
    record = RunFolder(home, entry.run).read() if entry.run else None
    chosen = Wheel(entry.kind, str(Store(home).file(entry)), entry.sha256, Origin.STORED, entry.key)
    return merge_wheel_sets(environment, [*(record.wheels if record else ()), chosen])


def merge_wheel_sets(environment: Environment, wheels: list[Wheel]) -> list[Wheel]:
    """Return `wheels`, filled up with the environment's own unless they have jax and jaxlib. Later ones win."""
    is_whole_set = {WheelKind.JAX, WheelKind.JAXLIB} <= {wheel.kind for wheel in wheels}
    candidates = wheels if is_whole_set else [*environment.state.wheels, *wheels]
    return list({wheel.kind: wheel for wheel in candidates}.values())


def roll_back(environment: Environment, console: Console) -> None:
    if not (previous := environment.state.previous):
        raise BadInput(f"'{environment.spec.name}' has had no other wheels.", "There is nothing to roll back to.")
    switch(environment, previous, console)


def switch(environment: Environment, wheels: list[Wheel], console: Console, run: int | None = None) -> None:
    store, python = Store(environment.home), environment.spec.base
    with locked(environment.home.locks / "gc", shared=True):
        for wheel in wheels:
            if (entry := store.find_whole(wheel.key)) is None:
                raise BadInput(f"{Path(wheel.file).name} is no longer stored.", "Build it again with: workbench rerun")
            if not wheel.name.runs_on(python.abi):
                message = f"{entry.name} is not for Python {python.version}, which '{environment.spec.name}' has."
                raise BadInput(message, "Choose another environment.")
            store.use(entry, wheel.origin)
        if problems := mismatches([wheel.file for wheel in wheels], python.version):
            raise BadInput(f"The wheels do not go together: {problems[0]}.", "Switch to a whole run's wheels.")
        with _alone_in(environment):
            Installer(environment, console).install(wheels, run)
            record = RunFolder(environment.home, run or 0).read()
            if record and record.wheels == wheels:
                remember_recipe(environment, _for_environment(record.recipe, environment.spec))


def _for_environment(recipe: Recipe, spec: EnvSpec) -> Recipe:
    if spec.is_ours:
        return recipe.replace(env=spec.name, into="")
    return recipe.replace(env="", into=spec.python)


def restore(environment: Environment, console: Console) -> None:
    switch(environment, environment.state.wheels, console, environment.state.run)


def put_originals_back(environment: Environment, console: Console) -> list[str]:
    with _alone_in(environment):
        return Installer(environment, console).put_originals_back()


@contextmanager
def _alone_in(environment: Environment) -> Iterator[None]:
    with ExitStack() as leases:
        for lock in (environment.lock, environment.visitors):
            if (lease := try_lock(lock)) is None:
                holder = lock.read_text() or "another command"
                raise NotReady(f"'{environment.spec.name}' is in use by {holder}.", "Wait for it, or cancel it.")
            leases.callback(os.close, lease)
        yield
