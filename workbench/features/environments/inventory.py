"""What the store holds, and which environments use it."""

from workbench.adapters.envs.environment import EnvState, list_environments
from workbench.adapters.store.wheels import Store
from workbench.base.errors import WorkbenchError
from workbench.base.settings import Home
from workbench.base.storage import load_problems
from workbench.features.environments.model import StoredWheel


def wheel_users(home: Home, *, with_previous: bool = False) -> dict[str, list[str]]:
    """Return, by store key, the environments that hold the wheel, or `with_previous` can roll back to it."""
    users: dict[str, list[str]] = {}
    for state in list_environments(home):
        wheels = state.wheels + state.previous if with_previous else state.wheels
        for key in {wheel.key for wheel in wheels}:
            users.setdefault(key, []).append(state.spec.name)
    return users


def stored_wheels(home: Home) -> list[StoredWheel]:
    """Return every wheel, the most recently used first."""
    store = Store(home)
    users = wheel_users(home)
    wheels = [
        StoredWheel(entry, store.file(entry), store.last_used(entry), users.get(entry.key, []))
        for entry in store.entries()
    ]
    return sorted(wheels, key=lambda wheel: wheel.last_used, reverse=True)


def unreadable_wheels(home: Home, readable: list[StoredWheel]) -> list[WorkbenchError]:
    """Return why each wheel that `stored_wheels` has left out of `readable` can't be read."""
    store = Store(home)
    left_out = set(store.stored_keys()) - {wheel.entry.key for wheel in readable}
    return [problem for key in sorted(left_out) if (problem := store.problem(key))]


def unreadable_environments(home: Home) -> list[WorkbenchError]:
    return list(load_problems(home.envs.glob("*/env.json"), EnvState).values())
