"""From what people type, in a file or as flags, to a recipe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput
from workbench.base.typed_files import TypedToml, check_utf8
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe


def load_recipe(path: Path) -> Recipe:
    file = TypedToml(path, KEYS)
    if not file.values:
        raise BadInput(f"{path} has no keys.", "Write some, or leave the file out to use the defaults.")
    base = path.absolute().parent
    values = {}
    for name, typed in file.values.items():
        try:
            values[name] = KEYS[name].parse(typed, base)
        except BadInput as error:
            raise file.error(name, error.message, error.fix) from None
    return _in_utf8(Recipe(**values | _implied_values(values, base)))


def override(recipe: Recipe, flags: Mapping[str, Any], base: Path) -> Recipe:
    """Return `recipe` with flags laid over it. Their paths are relative to `base`."""
    changes = {name: KEYS[name].parse(typed, base) for name, typed in flags.items()}
    recipe = recipe.without(*_replaced_keys(changes))
    for name, value in changes.items():
        if merge := KEYS[name].merge:
            changes[name] = merge(recipe.value(name), value)
    return _in_utf8(recipe.replace(**changes | _implied_values(changes, base)))


def _replaced_keys(changes: Mapping[str, Any]) -> list[str]:
    """Return the keys whose choices are dropped by these flags, as `--test` drops a suite and a command."""
    given = [KEYS[name] for name, value in changes.items() if value]
    replaced = [name for key in given for name in key.replaces]
    if workloads := {key.owner for key in given if key.selects_workload}:
        replaced += [key.name for key in KEYS.values() if key.selects_workload and key.owner not in workloads]
    return replaced


def _implied_values(given: Mapping[str, Any], base: Path) -> dict[str, Any]:
    implied = {}
    for options in {KEYS[name].owner for name in given}:
        implied.update(options.implied_values(given, base))
    return implied


def _in_utf8(recipe: Recipe) -> Recipe:
    """Refuse a recipe with bytes that no record could hold."""
    for word in recipe.words():
        check_utf8(word)
    return recipe
