"""Which wheels a recipe needs, and which of them it builds."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

from workbench.adapters.wheels.metadata import WheelName, open_wheel, parse_name
from workbench.base.errors import BadInput
from workbench.engine.recipe.model import WHEEL_KINDS, Recipe, is_url

PLUGIN_KINDS = ("plugin", "pjrt")


def loaded_kinds(recipe: Recipe) -> tuple[str, ...]:
    """The wheels that the backend loads."""
    return WHEEL_KINDS if recipe.loads_rocm_plugin or recipe.plugin_package else ("jax", "jaxlib")


def name_of(place: str) -> WheelName:
    return parse_name(unquote(urlsplit(place).path) if is_url(place) else place)


def given_wheels(recipe: Recipe) -> dict[str, str]:
    """By kind, the files and URLs that --wheel names."""
    given: dict[str, str] = {}
    for place in recipe.wheel:
        kind = name_of(place).kind
        if kind is None:
            raise BadInput(f"{Path(place).name} is not a jax, jaxlib, plugin or pjrt wheel.", "Leave it out.")
        if kind in given:
            raise BadInput(f"--wheel names two {kind} wheels.", "Keep one.")
        if not is_url(place):
            open_wheel(place).close()
        given[kind] = place
    return given


def built_kinds(recipe: Recipe) -> list[str]:
    given, named = given_wheels(recipe), set(recipe.build)
    if "none" in named and len(named) > 1:
        raise BadInput("--build has both 'none' and other wheels.", "Give one or the other.")
    if both := named & set(given):
        raise BadInput(f"{both.pop()} is named by both --build and --wheel.", "Keep one.")
    if "all" in named:
        # A plugin of another name runs on the published jax and jaxlib.
        named |= set(PLUGIN_KINDS if recipe.plugin_package else loaded_kinds(recipe)) - set(given)
    return [kind for kind in WHEEL_KINDS if kind in named]


def prebuilt_kinds(recipe: Recipe) -> list[str]:
    built, given = built_kinds(recipe), given_wheels(recipe)
    return [kind for kind in WHEEL_KINDS if kind not in built and (kind in loaded_kinds(recipe) or kind in given)]


def builds_xla(recipe: Recipe) -> bool:
    """Whether XLA goes into a built wheel that the backend loads."""
    return bool(set(built_kinds(recipe)) & set(loaded_kinds(recipe)) - {"jax"})
