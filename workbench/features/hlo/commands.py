"""The hlo command."""

import click

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.cli.completion import run_names
from workbench.cli.output import json_option, print_json, say
from workbench.cli.reports import print_table
from workbench.features.hlo.service import diff_dumps, dumps_of_modules_like, find_dumps, select_dumps


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="RUN_OR_DIR [RUN_OR_DIR]", shell_complete=run_names)
@click.option("--module", default="", help="Only the modules whose name holds this.")
@click.option("--pass", "stage", default="", help="Only the dumps whose name holds this.")
@json_option
def hlo(names: tuple[str, ...], module: str, stage: str, as_json: bool) -> None:
    if len(names) > 2:
        raise BadInput("A diff is of two runs.", "Give one or two.")
    sides = [find_dumps(Home(), name) for name in names]
    chosen = [select_dumps(side.modules, module, stage) for side in sides]
    if not any(chosen):
        raise BadInput("No dump has such a name.", f"'workbench hlo {names[0]}' lists them.")
    if len(sides) == 2:
        _print_diff(diff_dumps(chosen[0], chosen[1], (sides[0].label, sides[1].label)), as_json)
        return
    dumps = chosen[0] if stage else dumps_of_modules_like(sides[0].modules, module)
    if as_json:
        print_json([{"module": dump.module, "pass": dump.stage, "file": str(dump.path)} for dump in dumps])
    elif stage:
        for dump in dumps:
            say(f"// {dump.module} {dump.stage}\n{dump.text()}")
    else:
        print_table(("MODULE", "PASS"), [(dump.module, dump.stage) for dump in dumps])


def _print_diff(lines: list[str], as_json: bool) -> None:
    if as_json:
        print_json({"diff": lines})
    else:
        say("\n".join(lines) or "They differ in nothing but numbering.")
