"""Commands that switch an environment's wheels, look into a wheel, and free space."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from workbench.adapters.envs.choosing import named_environment
from workbench.adapters.wheels.inspection import inspect_wheel
from workbench.base.errors import BadInput
from workbench.base.process import PlainConsole
from workbench.base.settings import Home, parse_size
from workbench.cli.completion import environment_names
from workbench.cli.output import json_option, print_json, say
from workbench.cli.reports import print_report
from workbench.engine.records.folder import find_run
from workbench.engine.runs.switch import put_originals_back, roll_back
from workbench.features.environments import service
from workbench.features.environments.model import Removable
from workbench.features.environments.old_runs import days_ago
from workbench.features.environments.report import gc_report, inspection_report, switch_report
from workbench.features.environments.service import Collection


@click.command()
@click.argument("env", shell_complete=lambda _context, _parameter, typed: environment_names(typed))
@click.argument("name", metavar="[RUN]", required=False)
@click.option("--back", is_flag=True, help="Roll back to the wheels that it had before.")
@click.option("--original", is_flag=True, help="Put back the packages that --into replaced in your own environment.")
@json_option
def switch(env: str, name: str | None, back: bool, original: bool, as_json: bool) -> None:
    if [bool(name), back, original].count(True) != 1:
        raise BadInput("Say which wheels to switch to.", "Give one of a run, --back and --original.")
    home = Home()
    environment = named_environment(home, env)
    console = PlainConsole(partial(say, err=True))
    if name:
        service.switch_to_run(environment, find_run(home, name).record(), console)
    elif original:
        packages = put_originals_back(environment, console)
        console.say(f"Put back: {', '.join(packages) or 'nothing, since it had none of these packages'}.")
    else:
        roll_back(environment, console)
    if as_json:
        print_json({"name": env, "wheels": environment.state.wheels})
    else:
        print_report(switch_report(env, environment.state.wheels))


@click.command()
@click.argument("wheel", type=click.Path(path_type=Path))
@json_option
def inspect(wheel: Path, as_json: bool) -> None:
    inspection = inspect_wheel(wheel)
    if as_json:
        print_json(inspection)
    else:
        print_report(inspection_report(inspection))


@click.command()
@click.option("--limit", metavar="SIZE", help="How much may stay, as in 50GB. By default the size_limit setting.")
@click.option(
    "--runs-older-than",
    "days",
    metavar="DAYS",
    help="Also remove such runs, unless they are kept or a study uses them.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@json_option
def gc(limit: str | None, days: str | None, dry_run: bool, as_json: bool) -> None:
    def announce(item: Removable) -> None:
        say(f"Removing {item.label()}", err=as_json)

    home = Home()
    limit_bytes = parse_size(limit or home.settings.size_limit)
    runs_before = None if days is None else days_ago(days)
    if dry_run:
        collection = service.plan_collection(home, limit_bytes, runs_before)
    else:
        collection = service.collect_garbage(home, limit_bytes, runs_before, announce)
    if as_json:
        print_json(_collection_json(collection, dry_run))
        return
    if dry_run:
        for item in collection.removed:
            say(f"Would remove {item.label()}")
    if collection.old_runs:
        say(collection.old_runs.summary())
    print_report(gc_report(collection.cleanup, collection.leftovers))


def _collection_json(collection: Collection, dry_run: bool) -> dict[str, Any]:
    old_runs = collection.old_runs
    return {
        "limit": collection.cleanup.limit,
        "size": collection.cleanup.size,
        "freed": sum(item.size for item in collection.removed),
        "dry_run": dry_run,
        "remove": [{"what": item.what, "size": item.size, "last_used": item.last_used} for item in collection.removed],
        "runs": {"remove": list(old_runs.remove), "stay": old_runs.stay} if old_runs else None,
        "rest": collection.leftovers,
    }
