"""Commands that list runs and mark them."""

import click

from workbench.base.settings import Home
from workbench.cli.completion import run_argument
from workbench.cli.output import json_option, print_json, say, warn_of_unreadable
from workbench.cli.reports import print_report
from workbench.engine.records.folder import find_run
from workbench.features.history.report import runs_report
from workbench.features.history.service import newest_runs

_USUAL_LIMIT = 30


@click.command()
@click.option(
    "-n", "limit", type=click.IntRange(0), metavar="N", help="How many; 0 for all. Default 30, or all as JSON."
)
@json_option
def runs(limit: int | None, as_json: bool) -> None:
    if limit is None and not as_json:
        limit = _USUAL_LIMIT
    listed = newest_runs(Home(), limit)
    if as_json:
        warn_of_unreadable(run.folder.problem() for run in listed if run.record is None)
        print_json([run.record for run in listed if run.record])
    else:
        print_report(runs_report(listed))


@click.command()
@run_argument
@click.option("--undo", is_flag=True, help="Take the mark away again.")
@json_option
def keep(name: str, undo: bool, as_json: bool) -> None:
    folder = find_run(Home(), name)
    folder.set_kept(not undo)
    if as_json:
        print_json({"id": folder.id, "kept": folder.is_kept})
    elif undo:
        say(f"Run {folder.id} is no longer kept.")
    else:
        say(f"Run {folder.id} is kept. To undo that: workbench keep {folder.id} --undo")
