"""The compare command."""

import click

from workbench.base.settings import Home
from workbench.cli.completion import run_names
from workbench.cli.output import json_option, print_json
from workbench.cli.reports import print_report
from workbench.engine.records.folder import find_run
from workbench.features.compare.report import compare_in_full, comparison_report


@click.command()
@click.argument("names", nargs=2, metavar="RUN RUN", shell_complete=run_names)
@json_option
def compare(names: tuple[str, str], as_json: bool) -> None:
    home = Home()
    before, after = (find_run(home, name).record() for name in names)
    comparison = compare_in_full(home, before, after)
    if as_json:
        print_json(comparison)
    else:
        print_report(comparison_report(home, comparison))
