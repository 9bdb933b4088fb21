"""Commands about a run that is under way. They need no planner, so they start quickly."""

import click

from workbench.base.settings import Home
from workbench.base.vocabulary import Status
from workbench.cli.completion import run_argument
from workbench.cli.follow import follow_log, print_run
from workbench.cli.output import json_option, print_json, say
from workbench.engine.records.folder import find_run
from workbench.engine.runs.launch import cancel_run


@click.command()
@run_argument
@json_option
def wait(name: str, as_json: bool) -> int:
    folder = find_run(Home(), name)
    record = follow_log(folder, None)
    print_run(folder, record, as_json=as_json)
    return record.exit_code


@click.command()
@run_argument
@json_option
def cancel(name: str, as_json: bool) -> None:
    record = cancel_run(find_run(Home(), name))
    if as_json:
        print_json(record)
    elif record.status == Status.CANCELLED:
        say(f"Run {record.id} is cancelled.")
    else:
        say(f"Run {record.id} had already ended: {record.status}.")
