"""The compare command."""

import click

from workbench.base.settings import Home
from workbench.cli.completion import run_names
from workbench.cli.output import json_option, print_json, say, terminal_width


@click.command()
@click.argument("names", nargs=2, metavar="RUN RUN", shell_complete=run_names)
@json_option
def compare(names: tuple[str, str], as_json: bool) -> None:
    from workbench.engine.records.folder import find_run
    from workbench.features.compare.service import compare_runs

    home = Home()
    comparison = compare_runs(home, *(find_run(home, name).record() for name in names))
    if as_json:
        print_json(comparison)
        return
    say("\n".join(text for _, text in comparison.lines(home, terminal_width())))
