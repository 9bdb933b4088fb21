"""The recipe file and flags that several commands take."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from workbench.base.vocabulary import StageName
from workbench.cli.completion import environment_names
from workbench.engine.recipe.keys import KEYS, Key, ListKey, SwitchKey, keys_only_for
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe, override

F = TypeVar("F", bound=Callable[..., Any])

until_option = click.option(
    "--until",
    type=click.Choice([stage.value for stage in StageName]),
    default=StageName.TEST.value,
    callback=lambda _context, _option, name: StageName(name),
    metavar="STAGE",
    help=f"The last stage: {', '.join(StageName)}.",
)


class TakesCommand(click.Command):
    """Gives all that follows `--` to its function as `command`, whatever those words look like."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        dashes = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:dashes])
        ctx.params["command"] = tuple(args[dashes + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND]"]


def _option(key: Key[Any], *, repeats: bool) -> Callable[[F], F]:
    if isinstance(key, SwitchKey):
        negation = f"--no-{key.flag.removeprefix('--')}"
        return click.option(f"{key.flag}/{negation}", key.name, default=None, help=key.help)
    return click.option(
        key.flag,
        key.name,
        metavar=key.metavar,
        help=key.help,
        multiple=repeats or isinstance(key, ListKey),
        shell_complete=lambda _context, _option, typed: complete(key, typed),
    )


def complete(key: Key[Any], typed: str) -> list[CompletionItem]:
    if key is Recipe.env:
        return [CompletionItem(name) for name in environment_names(typed)]
    if key.choices:
        return [CompletionItem(choice) for choice in key.choices if choice.startswith(typed)]
    return [CompletionItem(typed, "file")]


def key_options(names: Iterable[str], repeated: Iterable[str] = ()) -> Callable[[F], F]:
    """Give a command the flags of these recipe keys. Those that are `repeated` may be given several times."""

    def decorate(command: F) -> F:
        for name in reversed(list(names)):
            if KEYS[name].HAS_OPTION:
                command = _option(KEYS[name], repeats=name in repeated)(command)
        return command

    return decorate


def recipe_options(command: F) -> F:
    """Give a command the recipe file as an argument, and the flags of the keys that every kind of recipe has."""
    argument = click.argument("recipe_file", required=False, type=click.Path(path_type=Path), metavar="[RECIPE]")
    return argument(key_options(keys_only_for(""))(command))


def flags_from(options: dict[str, Any]) -> dict[str, Any]:
    """Return the recipe keys among a command's options that the user gave."""
    return {key: value for key, value in options.items() if key in KEYS and value not in (None, ())}


def recipe_from(options: dict[str, Any], base: Recipe | None = None) -> Recipe:
    """Return the recipe that the user named, or else `base`, with the user's flags on top."""
    file = options.get("recipe_file")
    if file and file.is_dir():
        file /= "recipe.toml"
    recipe = load_recipe(file) if file else base
    return override(recipe or Recipe(), flags_from(options), Path.cwd())


detach_option = click.option("--detach", is_flag=True, help="Start it and return at once.")

watch_option = click.option("--watch", is_flag=True, help="Run again on every save in a working tree.")
