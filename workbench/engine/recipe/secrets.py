"""Giving a stored recipe its secrets back, from the environment."""

import os
import re
from itertools import pairwise

from workbench.base.errors import BadInput
from workbench.base.redaction import HIDDEN, is_secret, note_secrets
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe


def with_secrets(recipe: Recipe, *, was_stored: bool = False) -> Recipe:
    """Return the recipe with its hidden secrets filled in from the environment, and hide them from now on.

    A variable comes back by its own name, and an argument such as `--hf_token ***` from HF_TOKEN.
    """
    variables = recipe.variables()
    for name, value in variables.items():
        if HIDDEN in value:
            variables[name] = _exported_secret(name)
    recipe = recipe.replace(set_env=[f"{name}={value}" for name, value in variables.items()])
    argument_keys = [name for name in recipe.values if KEYS[name].holds_arguments]
    if was_stored:
        recipe = recipe.replace(**{name: _with_named_secrets(recipe.value(name)) for name in argument_keys})
        checked = recipe
    else:
        # A command that was just typed may hold asterisks of its own.
        checked = recipe.without(*(name for name in argument_keys if KEYS[name].selects_workload))
    if lost := [word for word in checked.words() if HIDDEN in word]:
        raise BadInput(f"The secret in '{lost[0]}' was not stored.", "Give it again, or keep a login in ~/.netrc.")
    note_secrets(recipe.words())
    return recipe


def _exported_secret(name: str) -> str:
    if name not in os.environ:
        raise BadInput(f"The value of {name} is a secret, and was not stored.", f"export {name}, and try again.")
    return os.environ[name]


def _with_named_secrets(words: list[str]) -> list[str]:
    """Fill in `--name ***` and `name=***` from the variable NAME."""
    restored = []
    for previous, word in pairwise(["", *words]):
        if word == HIDDEN and re.fullmatch(r"--?\w[\w-]*", previous) and is_secret(previous, "a value"):
            word = _exported_secret(_variable_for(previous))
        elif (found := re.fullmatch(r"([\w-]+)=\*\*\*", word)) and is_secret(found[1], "a value"):
            word = f"{found[1]}={_exported_secret(_variable_for(found[1]))}"
        restored.append(word)
    return restored


def _variable_for(option: str) -> str:
    return option.lstrip("-").replace("-", "_").upper()
