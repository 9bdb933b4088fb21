"""A recipe as a file, or as a command."""

import json
import shlex
from typing import Any

import msgspec

from workbench.base.redaction import public
from workbench.base.typed_files import VERSION
from workbench.engine.recipe.fields import FIELDS
from workbench.engine.recipe.model import Recipe


def chosen_values(recipe: Recipe) -> dict[str, Any]:
    defaults = Recipe()
    return {key: value for key in FIELDS if (value := getattr(recipe, key)) != getattr(defaults, key)}


def as_toml(recipe: Recipe) -> str:
    def line(key: str, value: object) -> str:
        # JSON's strings, numbers and lists are TOML's too, except that TOML wants DEL escaped.
        return f"{key} = {json.dumps(value, ensure_ascii=False)}\n".replace("\x7f", "\\u007f")

    recipe = public(recipe)
    values = {"version": VERSION} | chosen_values(recipe)
    suites = values.pop("suites", None)
    text = "".join(line(key, value) for key, value in values.items())
    if suites:
        text += "\n[suites]\n" + "".join(line(json.dumps(name), tests) for name, tests in recipe.suites.items())
    return text


def as_flags(recipe: Recipe) -> list[str]:
    """The recipe as a command line. Suites that only the recipe defines are spelled out as tests."""
    spelled_out = [test for name in recipe.suite for test in recipe.suites.get(name, [])]
    others = [name for name in recipe.suite if name not in recipe.suites]
    flat = msgspec.structs.replace(recipe, test=[*recipe.test, *spelled_out], suite=others, suites={})
    flags: list[str] = []
    for key, value in chosen_values(flat).items():
        field = FIELDS[key]
        if key == "command" or field.shape == "switch":
            flags += [field.flag] * (key != "command")
            continue
        items = value if field.shape == "words" else [",".join(value) if field.shape == "names" else value]
        for item in items:
            flags += ["-k", item] if key == "keyword" else [f"{field.flag}={item}"]
    return [*flags, "--", *recipe.command] if recipe.command else flags


def only_for(command: str, recipe: Recipe) -> Recipe:
    """Without the keys that belong to other commands."""
    others = [key for key, field in FIELDS.items() if field.only not in ("", command)]
    return msgspec.structs.replace(recipe, **{key: getattr(Recipe(), key) for key in others})


def as_command(command: str, recipe: Recipe, until: str = "test") -> str:
    stage = [f"--until={until}"] if until != "test" else []
    return shlex.join(["workbench", command, *stage, *as_flags(public(only_for(command, recipe)))])
