"""Commands that open the app, and those that a newcomer meets first."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.cli.completion import completion
from workbench.cli.output import ProgressLine, json_option, print_json, print_table, say
from workbench.cli.recipe_options import recipe_from, recipe_options
from workbench.engine.recipe.model import Recipe, parse_source
from workbench.engine.recipe.reading import read_value

if TYPE_CHECKING:
    from workbench.features.tour.progress import Tour


def need_terminal(instead: str) -> None:
    if not sys.stdin.isatty() or not sys.stdout.isatty():
        raise BadInput("This needs a terminal.", f"Without one, use: {instead}")


def open_app(recipe: Recipe | None = None) -> int:
    need_terminal("workbench --help")
    home = Home()
    # A home that can't be written can still be read.
    with suppress(OSError):
        home.create()
    # A mistake in the settings is told here, where it can be read at leisure.
    _ = home.settings
    from workbench.tui.start import run_app

    return run_app(home, recipe)


@click.command("open")
@recipe_options
def open_(**options: Any) -> int:
    """Open the app on a recipe."""
    recipe = recipe_from(options)
    return open_app(recipe if recipe != Recipe() else None)


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--restart", is_flag=True, help="Begin again, with a fresh practice project.")
def tour(file: Path | None, restart: bool) -> int:
    """Learn the workbench by using it, or follow your team's FILE.

    It goes on from where it was left.
    """
    from workbench.features.tour.progress import Tour
    from workbench.features.tour.walkthrough import load_walkthrough
    from workbench.tui.start import run_app

    if file:
        load_walkthrough(file)
    need_terminal("workbench practice DIR")
    home = Home()
    home.create()
    begun = Tour(home, str(file.absolute()) if file else "", restart=restart)
    return run_app(home, None if _is_on_tour(home, begun) else begun.recipe, begun)


def _is_on_tour(home: Home, begun: "Tour") -> bool:
    """The app then reopens as it was left, with whatever the user has chosen since the step began."""
    from workbench.tui.state import load_state

    state = load_state(home)
    return state.is_touring and state.tour == begun.file and not begun.is_new


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@json_option
def practice(folder: Path, as_json: bool) -> None:
    """Write the practice project, which needs no GPU.

    It is two small repositories, DIR/jax and DIR/xla, and DIR/recipe.toml.
    """
    from workbench.features.tour.practice.project import write_practice_project

    recipe = write_practice_project(folder.expanduser().absolute())
    if as_json:
        print_json({"recipe": str(recipe), "jax": str(recipe.with_name("jax")), "xla": str(recipe.with_name("xla"))})
        return
    name = shlex.quote(str(folder / recipe.name))
    say(f"Wrote the practice project. Next:\n  workbench run {name}\n  workbench open {name}")


@click.command()
@click.argument("source")
@click.option(
    "-n", "limit", type=click.IntRange(0, 10**9), default=30, metavar="N", help="How many; 0 for all. Default 30."
)
@click.option("--grep", default="", metavar="TEXT", help="Only commits whose message holds this text.")
@click.option("--fetch", is_flag=True, help="Fetch first, even if our clone is recent.")
@click.option("--refs", is_flag=True, help="List branches, tags and pull requests instead.")
@click.option("--diff", is_flag=True, help="Show the one commit's details and diff instead.")
@json_option
def commits(source: str, limit: int, grep: str, fetch: bool, refs: bool, diff: bool, as_json: bool) -> None:
    """List commits, each with the XLA commit that it pins.

    SOURCE is REPO@REF, a repository, or a REF of the default repository.
    """
    from workbench.adapters.sources import history, remotes

    home = Home()
    home.create()
    with ProgressLine() as progress:
        repo, ref = remotes.repository_and_ref(home, parse_source(read_value("jax", source, Path.cwd())))
        if fetch and isinstance(clone := remotes.locate(home, repo), remotes.Clone):
            clone.fetch(progress)
        repository, head = remotes.find_revision(home, repo, ref, progress)
    if diff:
        text = history.describe_commit(repository, head, with_diff=True)
        if as_json:
            print_json({"commit": head, "text": text})
        else:
            say(text)
    elif refs:
        names = history.list_refs(repository)
        if as_json:
            print_json([name._asdict() for name in names])
        else:
            print_table(("REF", "KIND", "DATE"), names)
    else:
        found = history.list_commits(repository, head, limit or None, grep)
        pins = history.pins_of(repository, [entry.commit for entry in found])
        if as_json:
            named = {commit: pin and {"repo": pin.repo, "commit": pin.commit} for commit, pin in pins.items()}
            print_json([entry._asdict() | {"xla": named[entry.commit]} for entry in found])
            return
        short = {commit: pin.commit[:10] if pin else "-" for commit, pin in pins.items()}
        rows = [(e.commit[:10], e.date[:10], short[e.commit], e.author[:20], e.subject) for e in found]
        print_table(("COMMIT", "DATE", "XLA PIN", "AUTHOR", "SUBJECT"), rows)


COMMANDS = [tour, open_, practice, commits, completion]
