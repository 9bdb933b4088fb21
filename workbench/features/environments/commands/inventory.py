"""Commands that list the stored wheels and the environments."""

from typing import Any

import click
import msgspec

from workbench.adapters.envs.environment import EnvState, list_environments
from workbench.base.settings import Home
from workbench.cli.output import json_option, print_json, warn_of_unreadable
from workbench.cli.reports import print_report
from workbench.features.environments.inventory import stored_wheels, unreadable_environments, unreadable_wheels
from workbench.features.environments.model import StoredWheel
from workbench.features.environments.report import environments_report, store_report


@click.command()
@json_option
def wheels(as_json: bool) -> None:
    home = Home()
    stored = stored_wheels(home)
    warn_of_unreadable(unreadable_wheels(home, stored))
    if as_json:
        print_json([_wheel_json(wheel) for wheel in stored])
    else:
        print_report(store_report(stored))


def _wheel_json(wheel: StoredWheel) -> dict[str, Any]:
    fields = msgspec.structs.asdict(wheel.entry)
    return fields | {"file": str(wheel.file), "last_used": wheel.last_used, "envs": wheel.environments}


@click.command()
@json_option
def envs(as_json: bool) -> None:
    home = Home()
    states = list_environments(home)
    warn_of_unreadable(unreadable_environments(home))
    if as_json:
        print_json([_environment_json(state) for state in states])
    else:
        print_report(environments_report(states))


def _environment_json(state: EnvState) -> dict[str, Any]:
    return {"name": state.spec.name, "python": state.spec.python, "wheels": state.wheels, "previous": state.previous}
