"""The commands that start a matrix, and that show one."""

import time
from pathlib import Path
from typing import Any

import click

from workbench.base.settings import Home
from workbench.base.vocabulary import StageName, Status
from workbench.cli.github import executed_output, github_option, github_step, write_for_github
from workbench.cli.output import ProgressLine, json_option, print_json, say
from workbench.cli.recipe_options import (
    TakesCommand,
    detach_option,
    key_options,
    recipe_from,
    until_option,
)
from workbench.cli.reports import print_table
from workbench.engine.recipe.keys import keys_only_for
from workbench.features.matrix.model import MatrixFolder

_POLL_SECONDS = 0.2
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
    from workbench.features.matrix.service import cancel_matrix, start_matrix

    for key in (*_REPEATED, "gfx"):
        values = options[key]
        if len(values) > 1 or (key == "python" and "," in "".join(values)):
            cells = [value.replace(",", "+") if key == "gfx" else value for value in values]
            options[f"each_{key}"], options[key] = (*options[f"each_{key}"], *cells), None
        else:
            options[key] = values[0] if values else None
    with github_step(github):
        with ProgressLine() as progress:
            folder = start_matrix(Home(), recipe_from(options), until, progress)
        say(f"Matrix {folder.id}. See it at any time with: workbench grid {folder.id}", err=True)
        try:
            _follow_matrix(folder, until_done=not detach)
        except KeyboardInterrupt:
            say("\nCancelling…", err=True)
            cancel_matrix(folder)
        code = _print_grid(folder, "json" if as_json else "text", github=github)
        return 0 if detach else code


def _follow_matrix(folder: "MatrixFolder", *, until_done: bool) -> None:
    from workbench.features.matrix.report import Grid

    told = set()
    with ProgressLine() as status:
        while True:
            found = Grid(folder.home, folder.study())
            for index, entry in enumerate(found.entries):
                if index not in told and entry.status not in (Status.PENDING, Status.QUEUED, Status.RUNNING):
                    told.add(index)
                    status.clear()
                    say(f"{entry.cell.label()}: {entry.word}, {entry.detail}", status=entry.word, err=True)
            if not until_done or not found.matrix.is_live:
                return
            status.draw(found.summary())
            time.sleep(_POLL_SECONDS)


def _print_grid(folder: "MatrixFolder", form: str, *, github: bool = False) -> int:
    import msgspec

    from workbench.features.matrix.report import Grid

    found = Grid(folder.home, folder.study())
    if form == "json":
        print_json(
            [
                msgspec.structs.asdict(entry.record) | {"cell": entry.cell.values}
                for entry in found.entries
                if entry.record
            ]
        )
    elif form == "junit":
        click.echo(found.junit())
    elif form == "markdown":
        say(found.markdown())
    else:
        print_table(*found.table())
        problems = [f"{entry.cell.label()}: {entry.detail}" for entry in found.entries if entry.status != Status.PASSED]
        say("\n".join([*problems, *found.rocm_verdicts(), f"{found.title()}: {found.summary()}."]))
    for warning in found.matrix.warnings:
        say(warning, status="warning", err=True)
    if github:
        runs = " ".join(str(entry.record.id) for entry in found.entries if entry.record)
        outputs = {"matrix": folder.id, "status": found.matrix.status, "runs": runs, **executed_output(found.matrix)}
        write_for_github(outputs, found.markdown())
    return found.exit_code


@click.command()
@click.argument("name", metavar="[N]", default="last")
@click.option("--markdown", "form", flag_value="markdown", help="Print it as Markdown.")
@click.option("--junit", "form", flag_value="junit", help="Print every cell's tests as JUnit XML.")
@click.option("--json", "form", flag_value="json", help="Print the cells' run records.")
@click.option("--cancel", is_flag=True, help="Stop the matrix and its runs first.")
def grid(name: str, form: str | None, cancel: bool) -> None:
    from workbench.features.matrix.model import MatrixFolder
    from workbench.features.matrix.service import cancel_matrix

    folder = MatrixFolder.find(Home(), name)
    if cancel:
        cancel_matrix(folder)
    _print_grid(folder, form or "text")
