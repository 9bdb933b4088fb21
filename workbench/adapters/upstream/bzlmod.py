"""Reading MODULE.bazel, where JAX names its dependencies once Bzlmod is on.

The file is Starlark without `if`, `def` or `load`, so Python's parser reads it. Nothing in it is executed.
"""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from workbench.base.redaction import printable

# Returns the text of a file of one commit, or None if the commit has no such file.
Read = Callable[[str], str | None]
MODULE_FILE = "MODULE.bazel"
WORKSPACE_FILES = ("WORKSPACE", "WORKSPACE.bazel")
_LONGEST_FILE = 1_000_000
# Strings and lists that are added to themselves double with each line.
_LONGEST_VALUE = 10_000
_MOST_FILES = 100
# The group of each of these patterns is the field's name. It is empty for a field that takes the next argument.
_PERCENT_FIELD = re.compile(r"%s()")
_FORMAT_FIELD = re.compile(r"\{(\w*)\}")
# None stands for an expression that we can't work out.
Value = str | int | list[str] | None


class UnreadableModule(ValueError):
    """Its text says why, as a clause that follows the file's name."""


class Call(NamedTuple):
    """A call at the top level of the file."""

    function: str
    arguments: dict[str, Value]
    # The numbers, from 0, of the call's own lines and of those that assign the variables it uses.
    lines: frozenset[int]

    def text(self, argument: str) -> str:
        """Return an argument's value if it is a string, and else an empty string."""
        value = self.arguments.get(argument)
        return value if isinstance(value, str) else ""

    def overrides(self, module: str) -> bool:
        """Return whether this is an archive_override, a git_override or another override of `module`."""
        return self.function.endswith("_override") and self.text("module_name") == module


def uses_bzlmod(read: Read, root: str = "") -> bool:
    """Return whether Bazel reads the checkout's MODULE.bazel. JAX had the file for months before it did."""
    if read(root + MODULE_FILE) is None:
        return False
    if not has_workspace(read, root):
        return True
    return _is_flag_on(read(f"{root}.bazelrc") or "", "enable_bzlmod")


def has_workspace(read: Read, root: str = "") -> bool:
    """Return whether Bazel reads a WORKSPACE file of the checkout."""
    is_there = any(read(root + file) is not None for file in WORKSPACE_FILES)
    return is_there and _is_flag_on(read(f"{root}.bazelrc") or "", "enable_workspace")


@lru_cache(maxsize=64)
def _is_flag_on(bazelrc: str, name: str) -> bool:
    """Return the last value that the rc file gives a Boolean flag in every build, or True where it gives none."""
    configs = _build_options_by_config(bazelrc)
    # The last value wins, so the options are read from the end. A config is expanded once, where it is named.
    options = configs.pop("", [])
    while options:
        flag, _, value = options.pop().partition("=")
        if flag == "--config":
            options += configs.pop(value, [])
        elif flag == f"--no{name}":
            return False
        elif flag == f"--{name}":
            return value.lower() not in ("false", "no", "0")
    return True


def _build_options_by_config(bazelrc: str) -> dict[str, list[str]]:
    """Return the rc file's options for `bazel build`. Those that always hold are under the empty name."""
    without_comments = re.sub(r"#.*", "", bazelrc)
    configs: dict[str, list[str]] = {}
    for line in without_comments.replace("\\\n", " ").splitlines():
        words = line.split()
        if not words:
            continue
        command, _, config = words[0].partition(":")
        if command in ("common", "always", "build"):
            configs.setdefault(config, []).extend(words[1:])
    return configs


def module_calls(read: Read, root: str = "") -> list[Call]:
    """Return the calls in MODULE.bazel and in the files that it includes."""
    to_read = [MODULE_FILE]
    seen = {MODULE_FILE}
    calls: list[Call] = []
    while to_read:
        for call in parse_calls(read(root + to_read.pop(0)) or ""):
            calls.append(call)
            if call.function == "include" and (included := label_path(call.text("0"))) not in seen:
                seen.add(included)
                to_read.append(included)
        if len(seen) > _MOST_FILES:
            raise UnreadableModule(f"includes over {_MOST_FILES} files")
    return calls


def label_path(label: str) -> str:
    """Return the path of a file that a label names. One in another repository keeps its label."""
    if re.match(r"@+[^@/]", label):
        return label
    return label.lstrip("@").replace(":", "/").lstrip("/")


@lru_cache(maxsize=64)
def parse_calls(text: str) -> tuple[Call, ...]:
    """Return the calls at the top level of one file."""
    if len(text) > _LONGEST_FILE:
        raise UnreadableModule("is larger than 1 MB")
    try:
        return _calls_in(ast.parse(text))
    except SyntaxError as error:
        raise UnreadableModule(f"has a syntax error on line {error.lineno or 1}") from None
    except (ValueError, RecursionError, MemoryError):
        raise UnreadableModule("is nested too deeply, or is no text") from None


def _calls_in(module: ast.Module) -> tuple[Call, ...]:
    values: dict[str, Value] = {}
    lines_by_variable: dict[str, frozenset[int]] = {}
    calls = []
    for statement in module.body:
        own_lines = frozenset(range(statement.lineno - 1, statement.end_lineno or statement.lineno))
        lines = own_lines
        for variable in _names_in(statement) & lines_by_variable.keys():
            lines |= lines_by_variable[variable]
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=expression):
                values[name] = _evaluate(expression, values)
                lines_by_variable[name] = lines if len(lines) < _LONGEST_VALUE else own_lines
            case ast.Expr(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) as call):
                calls.append(Call(name, _arguments(call, values), lines))
    return tuple(calls)


def _names_in(statement: ast.stmt) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}


def _arguments(call: ast.Call, values: dict[str, Value]) -> dict[str, Value]:
    """Return a call's arguments by name. Those without one are named by their position."""
    arguments = {str(position): _evaluate(node, values) for position, node in enumerate(call.args)}
    for keyword in call.keywords:
        arguments[keyword.arg or "**"] = _evaluate(keyword.value, values)
    return arguments


def _evaluate(node: ast.expr, values: dict[str, Value]) -> Value:
    """Return the value of an expression, given the `values` of the variables, or None if we can't work it out."""
    match node:
        case ast.Constant(value=str() as text):
            return printable(text)
        case ast.Constant(value=int() as number):
            return number
        case ast.Name(id=name):
            return values.get(name)
    value = _evaluate_compound(node, values)
    if value is None or len(value) > _LONGEST_VALUE:
        return None
    return value


def _evaluate_compound(node: ast.expr, values: dict[str, Value]) -> str | list[str] | None:
    """Return the value of a list, a sum, or a string that is formatted with % or .format()."""
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return _only_strings([_evaluate(item, values) for item in items])
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _add(_evaluate(left, values), _evaluate(right, values))
        case ast.BinOp(left=left, op=ast.Mod(), right=right):
            return _fill(_evaluate(left, values), _PERCENT_FIELD, _by_position(_evaluate(right, values)))
        case ast.Call(func=ast.Attribute(value=template, attr="format")):
            return _fill(_evaluate(template, values), _FORMAT_FIELD, _arguments(node, values))
    return None


def _by_position(operand: Value) -> dict[str, Value]:
    """Return the right side of % in the form of a call's arguments."""
    if isinstance(operand, list):
        return {str(position): item for position, item in enumerate(operand)}
    return {"0": operand}


def _only_strings(items: list[Value]) -> list[str] | None:
    """Return the items if all are strings, and else None."""
    strings = [item for item in items if isinstance(item, str)]
    return strings if len(strings) == len(items) else None


def _add(left: Value, right: Value) -> str | list[str] | None:
    if isinstance(left, str) and isinstance(right, str):
        return left + right
    if isinstance(left, list) and isinstance(right, list):
        return left + right
    return None


def _fill(template: Value, field: re.Pattern[str], arguments: dict[str, Value]) -> str | None:
    """Return the template with its fields filled in, or None if an argument is no string or the result too long."""
    if not isinstance(template, str):
        return None
    # Splitting gives literal text and the names of fields in turns.
    parts = field.split(template)
    literals = parts[0::2]
    names = parts[1::2]
    result = literals[0]
    for position, name in enumerate(names):
        argument = arguments.get(name or str(position))
        if not isinstance(argument, str) or len(result) > _LONGEST_VALUE:
            return None
        result += argument + literals[position + 1]
    return result


def with_override_of(text: str, other: str, module: str) -> str:
    """Return the MODULE.bazel `text`, with its override of `module` replaced by the one in `other`."""
    old_numbers = _override_lines(text, module)
    new_numbers = _override_lines(other, module)
    if not old_numbers or not new_numbers:
        return text
    lines = _split_lines(text)
    other_lines = _split_lines(other)
    last = max(old_numbers)
    before = [line for number, line in enumerate(lines[:last]) if number not in old_numbers]
    override = [other_lines[number] for number in sorted(new_numbers)]
    after = lines[last + 1 :]
    return "\n".join(before + override + after)


def _override_lines(text: str, module: str) -> frozenset[int]:
    """Return the numbers of the lines that make up the override of `module`. There are none in an unreadable file."""
    with suppress(UnreadableModule):
        for call in parse_calls(text):
            if call.overrides(module):
                return call.lines
    return frozenset()


def _split_lines(text: str) -> list[str]:
    """Split as Python's parser does. str.splitlines also splits at form feeds and other characters."""
    return re.split(r"\r\n|\r|\n", text)
