"""The commands that a newcomer meets first."""

import shlex
from pathlib import Path

import click

from workbench.base.settings import Home
from workbench.cli.output import json_option, print_json, say
from workbench.cli.terminal import need_terminal
from workbench.features.tour.practice.project import write_practice_project
from workbench.features.tour.service import Tour
from workbench.features.tour.walkthrough import load_walkthrough


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--restart", is_flag=True, help="Begin again, with a fresh practice project.")
def tour(file: Path | None, restart: bool) -> int:
    """It goes on from where it was left."""
    from workbench.tui.start import run_app

    if file:
        # A mistake in the file is reported even where there is no terminal.
        load_walkthrough(file)
    need_terminal("workbench practice DIR")
    home = Home()
    home.create()
    begun = Tour(home, str(file.absolute()) if file else "", restart=restart)
    return run_app(home, None if _is_on_tour(home, begun) else begun.recipe, begun)


def _is_on_tour(home: Home, begun: Tour) -> bool:
    """The app then reopens as it was left, with whatever the user has chosen since the step began."""
    from workbench.tui.state import load_state

    state = load_state(home)
    return state.is_touring and state.tour == begun.file and not begun.is_new


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@json_option
def practice(folder: Path, as_json: bool) -> None:
    """It is two small repositories, DIR/jax and DIR/xla, and DIR/recipe.toml."""
    recipe = write_practice_project(folder.expanduser().absolute())
    if as_json:
        print_json({"recipe": str(recipe), "jax": str(recipe.with_name("jax")), "xla": str(recipe.with_name("xla"))})
        return
    name = shlex.quote(str(folder / recipe.name))
    say(f"Wrote the practice project. Next:\n  workbench run {name}\n  workbench open {name}")
