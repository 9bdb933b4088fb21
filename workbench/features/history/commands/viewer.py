"""The view command."""

import click

from workbench.base.settings import Home
from workbench.cli.terminal import need_terminal
from workbench.features.history.service import find_log
from workbench.tui.start import run_viewer


@click.command()
@click.argument("name", metavar="FILE_OR_RUN")
def view(name: str) -> int:
    home = Home()
    path = find_log(home, name)
    # A log that can't be opened is told of here, before the viewer takes the screen.
    path.open("rb").close()
    need_terminal("workbench logs RUN")
    return run_viewer(home, path)
