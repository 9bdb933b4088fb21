"""The export command."""

from pathlib import Path

import click

from workbench.base.settings import Home
from workbench.cli.completion import run_argument
from workbench.cli.output import json_option, print_json, say


@click.command()
@run_argument
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@json_option
def export(name: str, folder: Path, as_json: bool) -> None:
    from workbench.engine.records.folder import find_run
    from workbench.features.export.service import export_run

    written = export_run(find_run(Home(), name), folder.expanduser().resolve())
    for warning in written.warnings:
        say(warning, status="warning", err=True)
    print_json(written) if as_json else say(
        f"Wrote {len(written.wheels)} wheels, their index and recipe.toml to {folder}."
    )
