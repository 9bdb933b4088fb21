"""The hlo command."""

import click

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.text import counted
from workbench.cli.completion import run_names
from workbench.cli.output import json_option, print_json, say
from workbench.cli.reports import print_report, print_table
from workbench.features.hlo.comparing import compare_sets
from workbench.features.hlo.diffing import NO_DIFFERENCE, diff_sets
from workbench.features.hlo.folding import folded
from workbench.features.hlo.listing import grouped, is_folded
from workbench.features.hlo.marking import as_text, marked_lines
from workbench.features.hlo.model import DumpSet, Modules
from workbench.features.hlo.registers import read_registers
from workbench.features.hlo.report import comparison_blocks, summary_blocks
from workbench.features.hlo.service import find_dumps, modules_like, select_stages
from workbench.features.hlo.summary import summarise

# In a longer line, a change is hard to find without marks.
_SHORT_LINE = 120


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="RUN_OR_PATH [RUN_OR_PATH]", shell_complete=run_names)
@click.option(
    "--module",
    "modules",
    multiple=True,
    help="Only the modules whose name holds this. Give it twice to compare modules with different names.",
)
@click.option("--pass", "stage", default="", help="Only the dumps whose name holds this.")
@click.option("--summary", is_flag=True, help="Show memory, fusions, collectives and spills, and where two part.")
@click.option("--full", is_flag=True, help="Fold nothing: list every file, and print every line as it is.")
@json_option
def hlo(names: tuple[str, ...], modules: tuple[str, ...], stage: str, summary: bool, full: bool, as_json: bool) -> None:
    if len(names) > 2 or len(modules) > 2:
        raise BadInput("A diff is of two runs, or of two modules.", "Give one or two.")
    if summary and stage:
        raise BadInput("A summary is of the optimised program.", "Leave --pass out.")
    sides = [find_dumps(Home(), name) for name in names]
    if len(names) == 2 or len(modules) == 2:
        old, new = _narrowed([sides[0], sides[-1]], modules, stage)
        if summary:
            _print_comparison(old, new, as_json)
        else:
            _print_diff(diff_sets(old, new, stage), full, as_json)
    elif summary:
        _print_summaries(*_narrowed(sides, modules, stage), as_json=as_json)
    elif stage or sides[0].is_one_file:
        _print_dumps(*_narrowed(sides, modules, stage), stage=stage, full=full, as_json=as_json)
    else:
        _print_listing(sides[0], "".join(modules), full, as_json)


def _no_such_dump(side: DumpSet) -> BadInput:
    return BadInput("No dump has such a name.", f"'workbench hlo {side.label.removeprefix('Run ')}' lists them.")


def _narrowed(sides: list[DumpSet], modules: tuple[str, ...], stage: str) -> list[DumpSet]:
    """Return each side with only its chosen modules. One name is for both sides, of which one may lack it."""
    wanted = modules if len(modules) == 2 else ["".join(modules)] * len(sides)
    narrowed = [
        side._replace(modules=modules_like(side.modules, name)) for side, name in zip(sides, wanted, strict=True)
    ]
    lacking = [
        side for side in narrowed if not any(not stage or select_stages(each, stage) for each in side.modules.values())
    ]
    if len(lacking) == len(sides) or any(len(modules) == 2 or side.is_one_file for side in lacking):
        raise _no_such_dump(lacking[0])
    return narrowed


def _print_listing(side: DumpSet, module: str, full: bool, as_json: bool) -> None:
    modules = {name: dumps for name, dumps in side.modules.items() if module in name}
    if not modules:
        raise _no_such_dump(side)
    if as_json:
        _print_files(modules)
        return
    rows = []
    for name, dumps in modules.items():
        for group, members in grouped(dumps).items():
            if is_folded(group, members) and not full:
                rows.append((name, f"[{group}: {counted(len(members), 'file')}]"))
            else:
                rows += [(name, dump.stage) for dump in members]
    print_table(("MODULE", "PASS"), rows)
    if len(rows) < sum(map(len, modules.values())):
        say("--full lists the files in brackets, and --pass prints any file.", err=True)


def _print_files(modules: Modules) -> None:
    dumps = [dump for each in modules.values() for dump in each]
    print_json(
        [{"module": each.module, "pass": each.stage, "file": str(each.path), "group": each.group} for each in dumps]
    )


def _print_dumps(side: DumpSet, *, stage: str, full: bool, as_json: bool) -> None:
    chosen = {name: select_stages(dumps, stage) if stage else dumps for name, dumps in side.modules.items()}
    if as_json:
        _print_files(chosen)
        return
    for dumps in chosen.values():
        for dump in dumps:
            say(f"// {dump.module} {dump.stage}\n{dump.text() if full else folded(dump.text())}")


def _print_summaries(side: DumpSet, *, as_json: bool) -> None:
    summaries = [summary for dumps in side.modules.values() if (summary := summarise(dumps))]
    if not summaries:
        raise _not_optimised(f"{side.label} has no optimised module.")
    registers = read_registers(side.place)
    if as_json:
        print_json({"compiled": summaries, "registers": registers})
    else:
        print_report(summary_blocks(summaries, registers))


def _print_comparison(old: DumpSet, new: DumpSet, as_json: bool) -> None:
    comparison = compare_sets(old, new)
    if comparison is None:
        raise _not_optimised(f"No optimised module of {old.label} is like one of {new.label}.")
    if as_json:
        print_json(comparison)
    else:
        print_report(comparison_blocks(comparison))


def _not_optimised(message: str) -> BadInput:
    return BadInput(message, "A summary needs an after_optimizations dump. --module chooses the module on each side.")


def _print_diff(lines: list[str], full: bool, as_json: bool) -> None:
    if as_json:
        print_json({"diff": lines})
        return
    if not full:
        marked = marked_lines(lines, _SHORT_LINE)
        lines = [as_text(each) if len(line) > _SHORT_LINE else line for line, each in zip(lines, marked, strict=True)]
    say("\n".join(lines) or NO_DIFFERENCE)
