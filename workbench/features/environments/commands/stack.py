"""The stack command."""

import click

from workbench.base.settings import Home
from workbench.cli.completion import run_names
from workbench.cli.output import say
from workbench.engine.records.folder import find_run
from workbench.engine.runs.stacks import ask_for_stacks
from workbench.features.environments import service


@click.command()
@click.argument("name", metavar="[RUN]", required=False, shell_complete=run_names)
@click.option("--pid", type=click.IntRange(2), help="A process that is no run's, such as one under exec.")
def stack(name: str | None, pid: int | None) -> None:
    if pid is None:
        say(ask_for_stacks(find_run(Home(), name or "last")))
    else:
        say(service.stacks_of_process(pid))
