"""The recipe file and flags that several commands take."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from workbench.cli.completion import environment_names
from workbench.engine.recipe.fields import FIELDS, Field, keys_only_for
from workbench.engine.recipe.model import STAGES, Recipe
from workbench.engine.recipe.reading import load_recipe, override

F = TypeVar("F", bound=Callable[..., Any])

until_option = click.option(
    "--until", type=click.Choice(STAGES), default="test", metavar="STAGE", help=f"The last stage: {', '.join(STAGES)}."
)


class TakesCommand(click.Command):
    """Gives all that follows `--` to its function as `command`, whatever those words look like."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["command"] = tuple(args[cut + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND]"]


def _option(field: Field, *, repeats: bool) -> Callable[[F], F]:
    if field.shape == "switch":
        return click.option(f"{field.flag}/--no-{field.flag[2:]}", field.key, default=None, help=field.help)
    return click.option(
        field.flag,
        field.key,
        metavar=field.metavar,
        help=field.help,
        multiple=repeats or field.shape in ("names", "words"),
        shell_complete=lambda _context, _option, typed: complete(field, typed),
    )


def complete(field: Field, typed: str) -> list[CompletionItem]:
    if field.key == "env":
        return [CompletionItem(name) for name in environment_names(typed)]
    choices = [CompletionItem(choice) for choice in field.choices if choice.startswith(typed)]
    return choices if field.choices else [CompletionItem(typed, "file")]


def field_options(keys: Iterable[str], repeated: Iterable[str] = ()) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for key in reversed(list(keys)):
            if FIELDS[key].shape != "table" and key != "command":
                command = _option(FIELDS[key], repeats=key in repeated)(command)
        return command

    return decorate


def recipe_options(command: F) -> F:
    argument = click.argument("recipe_file", required=False, type=click.Path(path_type=Path), metavar="[RECIPE]")
    return argument(field_options(keys_only_for(""))(command))


def flags_from(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key in FIELDS and value not in (None, ())}


def recipe_from(options: dict[str, Any], base: Recipe | None = None) -> Recipe:
    file = options.get("recipe_file")
    if file and file.is_dir():
        file /= "recipe.toml"
    return override(load_recipe(file) if file else base or Recipe(), flags_from(options), Path.cwd())
