"""The hlo command."""

from pathlib import Path

import click

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.cli.completion import run_names
from workbench.cli.output import json_option, print_json, say
from workbench.cli.reports import print_table


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="RUN_OR_DIR [RUN_OR_DIR]", shell_complete=run_names)
@click.option("--module", default="", help="Only the modules whose name holds this.")
@click.option("--pass", "stage", default="", help="Only the dumps whose name holds this.")
@json_option
def hlo(names: tuple[str, ...], module: str, stage: str, as_json: bool) -> None:
    from workbench.engine.records.folder import find_run
    from workbench.features.hlo.service import choose, diff_dumps, need_dumps

    if len(names) > 2:
        raise BadInput("A diff is of two runs.", "Give one or two.")
    labels = [name if Path(name).is_dir() and not name.isdecimal() else f"Run {name}" for name in names]
    folders = [Path(name) if name in labels else find_run(Home(), name).dumps for name in names]
    modules = [need_dumps(folder, label) for folder, label in zip(folders, labels, strict=True)]
    chosen = [choose(found, module, stage) for found in modules]
    if not any(chosen):
        raise BadInput("No dump has such a name.", f"'workbench hlo {names[0]}' lists them.")
    if len(names) == 2:
        lines = diff_dumps(chosen[0], chosen[1], (labels[0], labels[1]))
        print_json({"diff": lines}) if as_json else say("\n".join(lines) or "They differ in nothing but numbering.")
        return
    dumps = chosen[0] if stage else [dump for name, found in modules[0].items() if module in name for dump in found]
    if as_json:
        print_json([{"module": dump.module, "pass": dump.stage, "file": str(dump.path)} for dump in dumps])
    elif stage:
        say("\n".join(f"// {dump.module} {dump.stage}\n{dump.text()}" for dump in dumps))
    else:
        print_table(("MODULE", "PASS"), [(dump.module, dump.stage) for dump in dumps])
