"""Which wheels a recipe needs, and which of them it builds."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

from workbench.adapters.wheels.metadata import WheelName, open_wheel, parse_name
from workbench.base.errors import BadInput
from workbench.base.typed_files import is_url
from workbench.base.vocabulary import PLUGIN_KINDS, WheelKind
from workbench.engine.planning.needs import SourceNeeds
from workbench.engine.recipe.model import Recipe
from workbench.features.wheels.options import WheelOptions
from workbench.features.wheels.own_packages import installed_release


def loaded_kinds(recipe: Recipe) -> tuple[WheelKind, ...]:
    """The wheels that the backend loads."""
    return tuple(WheelKind) if recipe.loads_rocm_plugin or recipe.plugin_package else (WheelKind.JAX, WheelKind.JAXLIB)


def name_of(place: str) -> WheelName:
    return parse_name(unquote(urlsplit(place).path) if is_url(place) else place)


def given_wheels(recipe: Recipe) -> dict[WheelKind, str]:
    """By kind, the files and URLs that --wheel names."""
    given: dict[WheelKind, str] = {}
    for place in recipe[WheelOptions].wheel:
        kind = name_of(place).kind
        if kind is None:
            raise BadInput(f"{Path(place).name} is not a jax, jaxlib, plugin or pjrt wheel.", "Leave it out.")
        if kind in given:
            raise BadInput(f"--wheel names two {kind} wheels.", "Keep one.")
        if not is_url(place):
            open_wheel(place).close()
        given[kind] = place
    return given


def built_kinds(recipe: Recipe) -> list[WheelKind]:
    if recipe.installed:
        return []
    given, named = given_wheels(recipe), set(recipe[WheelOptions].build)
    if "none" in named and len(named) > 1:
        raise BadInput("--build has both 'none' and other wheels.", "Give one or the other.")
    if both := named & set(given):
        raise BadInput(f"{both.pop()} is named by both --build and --wheel.", "Keep one.")
    if "all" in named:
        # A plugin of another name runs on the published jax and jaxlib.
        named |= set(PLUGIN_KINDS if recipe.plugin_package else loaded_kinds(recipe)) - set(given)
    return [kind for kind in WheelKind if kind in named]


def prebuilt_kinds(recipe: Recipe) -> list[WheelKind]:
    if recipe.installed:
        return []
    built, given = built_kinds(recipe), given_wheels(recipe)
    return [kind for kind in WheelKind if kind not in built and (kind in loaded_kinds(recipe) or kind in given)]


def source_needs(recipe: Recipe) -> SourceNeeds:
    options = recipe[WheelOptions]
    release = installed_release(recipe) if recipe.installed else options.prebuilt_version
    return SourceNeeds(built_kinds(recipe), loaded_kinds(recipe), bool(options.build_command), release)
