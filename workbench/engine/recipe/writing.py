"""A recipe as a file, or as a command."""

import json
import shlex

from workbench.base.redaction import public
from workbench.base.typed_files import VERSION
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe


def as_toml(recipe: Recipe) -> str:
    lines = [_toml_line("version", VERSION)]
    # In TOML, all that follows a table's heading belongs to that table.
    tables = []
    for name, value in public(recipe).chosen_values().items():
        if isinstance(value, dict):
            tables += ["", f"[{name}]", *(_toml_line(json.dumps(entry), value[entry]) for entry in value)]
        else:
            lines.append(_toml_line(name, value))
    return "\n".join(lines + tables) + "\n"


def _toml_line(name: str, value: object) -> str:
    # JSON's strings, numbers and lists are TOML's too, except that TOML wants DEL escaped.
    return f"{name} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", "\\u007f")


def as_flags(recipe: Recipe) -> list[str]:
    for options in {KEYS[name].owner for name in recipe.values} - {Recipe}:
        recipe = recipe.replace(**recipe[options].values_for_flags())
    chosen = recipe.chosen_values()
    # Nothing after -- is read as a flag.
    names = sorted(chosen, key=lambda name: KEYS[name].flag == "--")
    return [word for name in names for word in KEYS[name].as_flags(chosen[name])]


def as_command(command: str, recipe: Recipe, until: StageName = StageName.TEST) -> str:
    words = ["workbench", command]
    if until != StageName.TEST:
        words.append(f"--until={until}")
    return shlex.join(words + as_flags(public(recipe.only_for(command))))
