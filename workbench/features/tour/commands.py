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
from workbench.tui.start import run_app
from workbench.tui.state import AppState, load_state


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--restart", is_flag=True, help="Begin again, with a fresh practice project.")
def tour(file: Path | None, restart: bool) -> int:
    """It goes on from where it was left."""
    if file:
        # A mistake in the file is reported even where there is no terminal.
        load_walkthrough(file)
    need_terminal("workbench practice DIR")
    home = Home()
    home.create()
    begun = Tour(home, str(file.absolute()) if file else "", restart=restart)
    return run_app(home, state=state_on_tour(begun))


def state_on_tour(tour: Tour) -> AppState:
    """Return the app's state with this tour going. An app that was left on it reopens as it was."""
    state = load_state(tour.home)
    was_left_on_it = state.is_touring and state.tour == tour.file and not tour.is_new
    if not was_left_on_it:
        own = state.recipe_before_tour if state.is_touring else state.recipe
        state.open_on(tour.recipe)
        state.recipe_before_tour = own
    state.tour = tour.file
    state.is_touring = True
    return state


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
