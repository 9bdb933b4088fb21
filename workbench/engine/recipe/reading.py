"""From what people type, in a file or as flags, to a recipe."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from workbench.base.errors import BadInput, suggest
from workbench.base.redaction import note_secrets
from workbench.base.typed_files import (
    LONG_NUMBER,
    LONGEST_WORD,
    TypedToml,
    as_switch,
    check_utf8,
    expand_path,
    pattern_problem,
)
from workbench.engine.recipe.fields import FIELDS, Field
from workbench.engine.recipe.model import SOURCE_KEYS, Recipe, is_path, is_url, parse_source

# Choosing from one group of a kind drops the choices of the others.
_EITHER_OR = ((("test",), ("suite",)), (("env",), ("into",)), (("test", "suite"), ("command",), ("maxtext",)))
_NAME = re.compile(r"\w[\w.-]{0,79}", re.ASCII)
_SOURCES = (*SOURCE_KEYS, "maxtext", "image_source", "good", "bad", "good_xla", "bad_xla")


def read_value(key: str, value: Any, base: Path) -> Any:
    """One value as typed, in its tidy form, with its paths made absolute from `base`."""
    field = FIELDS[key]
    if field.shape == "table":
        if not isinstance(value, dict):
            raise BadInput(f"{key} must be a table.", 'Write [suites], then lines like name = ["tests/a_test.py"].')
        return {name.strip().lower(): read_value("test", tests, base) for name, tests in value.items()}
    if field.shape == "switch":
        if (is_on := as_switch(value)) is None:
            raise BadInput(f"{key} can't be {value!r}.", "Write true or false.")
        return is_on
    if field.shape in ("names", "words"):
        items = [_read_item(field, item, base) for item in _split(field, value)]
        note_secrets(items)
        return items
    text = _scalar(field, value)
    if field.shape == "text":
        return _read_item(field, text, base) if text else getattr(Recipe(), key)
    if not text:
        return getattr(Recipe(), key)
    if not re.fullmatch(r"[0-9]{1,9}(\.0*)?", text) or int(float(text)) < field.least:
        raise BadInput(f"{key} can't be '{text}'.", f"Give a whole number, {field.least} or more.")
    return int(float(text))


def _scalar(field: Field, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int) or "\0" in str(value):
        raise BadInput(f"{field.key} can't be {value!r}.", f'Write it like {field.key} = "{field.metavar}".')
    return str(value).strip()


def _split(field: Field, value: Any) -> list[str]:
    if field.key == "command" and isinstance(value, list | tuple):
        # A program's arguments are passed on exactly, spaces and empty ones too.
        return [word if isinstance(word, str) and "\0" not in word else _scalar(field, word) for word in value]
    if field.key == "exclude" and isinstance(value, list):
        value = [",".join(f"{a}={v}" for a, v in rule.items()) if isinstance(rule, dict) else rule for rule in value]
    items = [_scalar(field, item) for item in (value if isinstance(value, list | tuple) else [value])]
    if field.shape == "names":
        return list(dict.fromkeys(word for item in items for word in re.split(r"[,;\s]+", item) if word))
    if not isinstance(value, list | tuple):
        try:
            items = [word if field.key == "command" else word.removesuffix(",") for word in shlex.split(items[0])]
        except ValueError as error:
            raise BadInput(f"{field.key}: {error}.", "Close the quote, or write a list.") from None
    if field.key == "test":
        items = [part for item in items for part in re.split(r"(?<=\.py),\s*", item)]
    if field.key.startswith("each_"):
        items = [part.strip() for item in items for part in item.split(",")]
    return [item for item in items if item or field.key == "command"]


def _read_item(field: Field, text: str, base: Path) -> str:
    key = field.key.removeprefix("each_")
    if key != "command" and LONG_NUMBER.search(text):
        raise BadInput(f"{key} has a number past the limit of {LONGEST_WORD:,} characters.", "Check it.")
    if field.choices:
        text = text.lower().removeprefix("jax-rocm-")
        if text not in field.choices:
            raise BadInput(f"{key} can't be '{text}'.", suggest(text, field.choices))
        return text
    if key in ("patch", "cherry_pick", "replay"):
        return _read_change(field, text, base)
    return _tidy_word(key, _with_absolute_path(key, text, base))


def _read_change(field: Field, text: str, base: Path) -> str:
    side, _, what = text.partition(":")
    what = what.strip()
    if side.lower() not in ("jax", "xla") or not what:
        raise BadInput(f"{field.key} '{text}' does not say where it applies.", f"Write it as {field.metavar}, or jax:.")
    if field.key == "patch":
        what = expand_path(what, base)
    elif is_path(what):
        spec = parse_source(what)
        what = str(spec._replace(repo=expand_path(spec.repo, base)))
    return f"{side.lower()}:{what}"


def _with_absolute_path(key: str, text: str, base: Path) -> str:
    if key in _SOURCES and is_path(text):
        whole = expand_path(text, base)
        spec = parse_source(whole if os.path.isdir(whole) else text)
        return str(spec._replace(repo=expand_path(spec.repo, base)))
    if key in ("find_links", "wheel", "rocm", "rocm_find_links", "known_failures"):
        return text if is_url(text) or text.startswith("pip:") else expand_path(text, base)
    is_program_path = key in ("python", "into", "clang", "bazel") and ("/" in text or is_path(text))
    return expand_path(text, base) if is_program_path or key in ("command_dir", "gpu_spec") else text


def _tidy_word(key: str, text: str) -> str:
    if key == "topology":
        if not (found := re.fullmatch(r"([1-9][0-9]{0,3}) *[x×] *([1-9][0-9]?)", text.lower())):
            raise BadInput(f"topology can't be '{text}'.", "Write it as HOSTSxGPUS, like 1x8: up to 9999 hosts of 99.")
        return f"{found[1]}x{found[2]}"
    if key == "xla_log":
        if not (found := re.fullmatch(r"([\w*?-]+?)(?:\.cc)?(?:=(\d{1,2}))?", text.rpartition("/")[2])):
            raise BadInput(f"xla_log can't be '{text}'.", "Write it like hlo_pass_pipeline=2, or all=1.")
        return f"{found[1]}={found[2] or 1}"
    if key in ("gfx", "suite", "skip_check"):
        return text.lower()
    _check_word(key, text)
    return text


def _check_word(key: str, text: str) -> None:
    if key == "maxtext_option" and not re.match(r"\w[\w.]*=", text):
        raise BadInput(f"'{text}' is no MaxText setting.", "Write it as key=value.")
    if key in ("dump_modules", "dump_passes", "metric") and (problem := pattern_problem(text)):
        raise BadInput(f"{key} '{text}' is no regular expression: {problem}.", "'.*' matches anything.")
    if key == "container" and not re.fullmatch(r"\w[\w.:/@-]*", text):
        raise BadInput(f"'{text}' is no image's name.", "Write it like rocm/dev-ubuntu-24.04:7.2, or 'manylinux'.")
    if key in ("env", "plugin_package") and not _NAME.fullmatch(text):
        raise BadInput(f"{key} can't be '{text}'.", "Use letters, digits, dots and dashes.")
    if key == "set_env" and not re.match(r"[A-Za-z_]\w*=", text):
        raise BadInput(f"set_env '{text}' sets no variable.", "Write it as NAME=VALUE.")


def load_recipe(path: Path) -> Recipe:
    file = TypedToml(path, FIELDS)
    if not file.values:
        raise BadInput(f"{path} has no keys.", "Write some, or leave the file out to use the defaults.")
    values = {}
    for key, value in file.values.items():
        try:
            values[key] = read_value(key, value, path.absolute().parent)
        except BadInput as error:
            raise file.error(key, error.message, error.fix) from None
    return _in_utf8(_placed(Recipe(**values), path.absolute().parent))


def override(recipe: Recipe, flags: Mapping[str, Any], base: Path) -> Recipe:
    """`recipe` with flags laid over it."""
    changes = {key: read_value(key, value, base) for key, value in flags.items()}
    changes |= {key: within(getattr(recipe, key), changes[key]) for key in SOURCE_KEYS if changes.get(key)}
    for groups in _EITHER_OR:
        if chosen := [group for group in groups if any(changes.get(key) for key in group)]:
            changes = {
                key: getattr(Recipe(), key) for group in groups if group not in chosen for key in group
            } | changes
    if changes.get("command"):
        changes.setdefault("command_dir", str(base))
    if "set_env" in changes:
        changes["set_env"] = [*recipe.set_env, *changes["set_env"]]
    return _in_utf8(msgspec.structs.replace(recipe, **changes))


def _in_utf8(recipe: Recipe) -> Recipe:
    """Refuse a recipe with bytes that no record could hold."""
    for word in recipe.words():
        check_utf8(word)
    return recipe


def within(source: str, ref: str) -> str:
    """A bare ref stays in the repository that the recipe names."""
    repo = parse_source(source).repo
    return f"{repo}@{ref}" if repo and not parse_source(ref).repo else ref


def _placed(recipe: Recipe, folder: Path) -> Recipe:
    return (
        msgspec.structs.replace(recipe, command_dir=str(folder))
        if recipe.command and not recipe.command_dir
        else recipe
    )
