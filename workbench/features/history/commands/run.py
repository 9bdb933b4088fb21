"""Commands that show one run."""

import sys

import click

from workbench.base.settings import Home
from workbench.base.text import plain
from workbench.cli.completion import run_argument
from workbench.cli.follow import follow_log, print_run
from workbench.cli.output import json_option, print_json, warn_of_unreadable
from workbench.engine.records.folder import find_run
from workbench.features.nodes.service import find_rank_log


@click.command()
@run_argument
@json_option
def show(name: str, as_json: bool) -> None:
    folder = find_run(Home(), name)
    print_run(folder, folder.record(), as_json=as_json)


@click.command()
@run_argument
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run ends.")
@click.option("--rank", type=click.IntRange(min=0), metavar="N", help="Only the lines of this rank.")
@json_option
def logs(name: str, follow: bool, rank: int | None, as_json: bool) -> None:
    folder = find_run(Home(), name)
    path = folder.log if rank is None else find_rank_log(folder, rank, may_wait=follow)
    problem = folder.problem()
    if problem is None:
        follow_log(folder, None if as_json else sys.stdout, lambda: follow, path)
    else:
        # Without its record a run can't be followed, but its log can still be read.
        warn_of_unreadable([problem])
    if as_json:
        print_json({"file": str(path), "lines": plain(path.read_text(errors="replace")).splitlines()})
    elif problem:
        with path.open(errors="replace") as log:
            sys.stdout.writelines(map(plain, log))
