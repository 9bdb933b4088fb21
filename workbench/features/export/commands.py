"""The export command."""

from pathlib import Path

import click

from workbench.base.settings import Home
from workbench.base.vocabulary import Level
from workbench.cli.completion import run_argument
from workbench.cli.output import json_option, print_json, say
from workbench.engine.records.folder import find_run
from workbench.features.export.service import export_run


@click.command()
@run_argument
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@json_option
def export(name: str, folder: Path, as_json: bool) -> None:
    written = export_run(find_run(Home(), name), folder.expanduser().resolve())
    for warning in written.warnings:
        say(warning, status=Level.WARNING, err=True)
    if as_json:
        print_json(written)
    else:
        say(f"Wrote {len(written.wheels)} wheels, their index and recipe.toml to {folder}.")
