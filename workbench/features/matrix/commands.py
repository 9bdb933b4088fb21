"""The commands that start a matrix, and that show one."""

import time
from pathlib import Path
from typing import Any

import click

from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.cli.github import executed_output, github_option, github_step, write_for_github
from workbench.cli.output import ProgressLine, json_option, print_json, say
from workbench.cli.recipe_options import (
    TakesCommand,
    detach_option,
    key_options,
    recipe_from,
    until_option,
)
from workbench.cli.reports import print_report
from workbench.cli.studies import cancelling_on_ctrl_c
from workbench.engine.recipe.keys import keys_only_for
from workbench.engine.studies.control import cancel_study
from workbench.features.matrix.grid import Grid
from workbench.features.matrix.model import MatrixFolder
from workbench.features.matrix.report import brief_report, grid_junit, grid_markdown, grid_records
from workbench.features.matrix.service import start_matrix

_POLL_SECONDS = 0.2
# The flags that take one value in a run, and may be given several times here. `--gfx` always may.
_REPEATED = ("jax", "xla", "python", "rocm", "container")


@click.command(cls=TakesCommand)
@click.argument("recipe_file", required=False, type=click.Path(path_type=Path), metavar="[RECIPE]")
@key_options([*keys_only_for("matrix"), *keys_only_for("")], repeated=_REPEATED)
@until_option
@detach_option
@github_option
@json_option
def matrix(until: StageName, detach: bool, github: bool, as_json: bool, **options: Any) -> int:
    """Giving --jax, --xla, --python, --rocm, --gfx or --container twice is the same as its --each- flag."""
    _move_repeats_to_axes(options)
    with github_step(github):
        with ProgressLine() as progress:
            folder = start_matrix(Home(), recipe_from(options), until, progress)
        say(f"Matrix {folder.id}. See it at any time with: workbench grid {folder.id}", err=True)
        with cancelling_on_ctrl_c(folder):
            _print_cells_as_they_end(folder, until_done=not detach)
        result = Grid(folder.home, folder.study())
        _show(result, "json" if as_json else None)
        if github:
            write_for_github(_github_outputs(result), grid_markdown(result))
    return 0 if detach else result.exit_code


def _move_repeats_to_axes(options: dict[str, Any]) -> None:
    """Move the values of each flag that was given several to its --each- flag."""
    for key in (*_REPEATED, "gfx"):
        values = options[key]
        has_several = len(values) > 1 or (key == "python" and "," in "".join(values))
        if not has_several:
            options[key] = values[0] if values else None
            continue
        if key == "gfx":
            # The targets of one flag make one cell.
            values = [value.replace(",", "+") for value in values]
        options[f"each_{key}"] = (*options[f"each_{key}"], *values)
        options[key] = None


def _print_cells_as_they_end(folder: MatrixFolder, *, until_done: bool) -> None:
    printed = set()
    with ProgressLine() as progress:
        while True:
            now = Grid(folder.home, folder.study())
            for index, entry in enumerate(now.entries):
                if entry.state.is_final and index not in printed:
                    printed.add(index)
                    progress.clear()
                    say(f"{entry.cell.label()}: {entry.word}, {entry.detail}", status=entry.word, err=True)
            if not until_done or not now.matrix.is_live:
                return
            progress.draw(now.summary())
            time.sleep(_POLL_SECONDS)


def _show(result: Grid, form: str | None) -> None:
    if form == "json":
        print_json(grid_records(result))
    elif form == "junit":
        click.echo(grid_junit(result))
    elif form == "markdown":
        say(grid_markdown(result))
    else:
        print_report(brief_report(result))
    for warning in result.matrix.warnings:
        say(warning, status="warning", err=True)


def _github_outputs(result: Grid) -> dict[str, object]:
    runs = " ".join(str(entry.record.id) for entry in result.entries if entry.record)
    return {"matrix": result.matrix.id, "status": result.matrix.status, "runs": runs, **executed_output(result.matrix)}


@click.command()
@click.argument("name", metavar="[N]", default="last")
@click.option("--markdown", "form", flag_value="markdown", help="Print it as Markdown.")
@click.option("--junit", "form", flag_value="junit", help="Print every cell's tests as JUnit XML.")
@click.option("--json", "form", flag_value="json", help="Print the cells' run records.")
@click.option("--cancel", is_flag=True, help="Stop the matrix and its runs first.")
def grid(name: str, form: str | None, cancel: bool) -> None:
    folder = MatrixFolder.find(Home(), name)
    if cancel:
        cancel_study(folder)
    _show(Grid(folder.home, folder.study()), form)
