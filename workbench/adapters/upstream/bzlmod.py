"""Reading MODULE.bazel, where JAX names its dependencies once Bzlmod is on.

The file is Starlark without `if`, `def` or `load`, so Python's parser reads it. Nothing in it is executed.
"""

import ast
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from workbench.base.redaction import printable

Read = Callable[[str], str | None]
MODULE_FILE = "MODULE.bazel"
WORKSPACE_FILES = ("WORKSPACE", "WORKSPACE.bazel")
_LONGEST_FILE = 1_000_000
# Strings and lists that are added to themselves double with each line.
_LONGEST_VALUE = 10_000
_MOST_FILES = 100
# None stands for an expression that we can't work out.
Value = str | int | list[str] | None


class UnreadableModule(ValueError):
    pass


class Call(NamedTuple):
    """A call at the top of the file. `lines` are its own, and those of the variables that it uses, from 0."""

    function: str
    arguments: dict[str, Value]
    lines: frozenset[int]

    def text(self, argument: str) -> str:
        value = self.arguments.get(argument)
        return value if isinstance(value, str) else ""

    def overrides(self, module: str) -> bool:
        return self.function.endswith("_override") and self.text("module_name") == module


def uses_bzlmod(read: Read, root: str = "") -> bool:
    """Return whether Bazel reads the checkout's MODULE.bazel. JAX had the file for months before it did."""
    if read(root + MODULE_FILE) is None:
        return False
    return not has_workspace(read, root) or _switch(read(f"{root}.bazelrc") or "", "enable_bzlmod")


def has_workspace(read: Read, root: str = "") -> bool:
    """Return whether Bazel reads a WORKSPACE file of the checkout."""
    is_there = any(read(root + file) is not None for file in WORKSPACE_FILES)
    return is_there and _switch(read(f"{root}.bazelrc") or "", "enable_workspace")


@lru_cache(maxsize=64)
def _switch(bazelrc: str, name: str) -> bool:
    """Return the last value that the rc file gives a flag in every build, or True where it gives none."""
    configs: dict[str, list[str]] = {}
    for line in re.sub(r"#.*", "", bazelrc).replace("\\\n", " ").splitlines():
        heading, *options = line.split() or [""]
        command, _, config = heading.partition(":")
        if command in ("common", "always", "build"):
            configs.setdefault(config, []).extend(options)
    options = configs.pop("", [])
    while options:
        flag, _, value = options.pop().partition("=")
        if flag == "--config":
            options += configs.pop(value, [])
        elif flag in (f"--{name}", f"--no{name}"):
            return flag == f"--{name}" and value.lower() not in ("false", "no", "0")
    return True


def module_calls(read: Read, root: str = "") -> list[Call]:
    """Return the calls in MODULE.bazel and in the files that it includes."""
    files = [MODULE_FILE]
    calls: list[Call] = []
    for file in files:
        found = parse_calls(read(root + file) or "")
        calls += found
        included = [label_path(call.text("0")) for call in found if call.function == "include"]
        files += [path for path in included if path not in files]
        if len(files) > _MOST_FILES:
            raise UnreadableModule(f"includes over {_MOST_FILES} files")
    return calls


def label_path(label: str) -> str:
    """Return the path of a file that a label names. One in another repository keeps its label."""
    if re.match(r"@+[^@/]", label):
        return label
    return label.lstrip("@").replace(":", "/").lstrip("/")


@lru_cache(maxsize=64)
def parse_calls(text: str) -> tuple[Call, ...]:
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
    lines_of: dict[str, frozenset[int]] = {}
    calls = []
    for statement in module.body:
        used = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        own = frozenset(range(statement.lineno - 1, statement.end_lineno or statement.lineno))
        lines = own.union(*(lines_of.get(name, ()) for name in used))
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=expression):
                values[name] = _evaluate(expression, values)
                lines_of[name] = lines if len(lines) < _LONGEST_VALUE else own
            case ast.Expr(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) as call):
                calls.append(Call(name, _arguments(call, values), lines))
    return tuple(calls)


def _arguments(call: ast.Call, values: dict[str, Value]) -> dict[str, Value]:
    """Return a call's arguments by name. Those without one are named by their position."""
    arguments = {str(position): _evaluate(node, values) for position, node in enumerate(call.args)}
    return arguments | {keyword.arg or "**": _evaluate(keyword.value, values) for keyword in call.keywords}


def _evaluate(node: ast.expr, values: dict[str, Value]) -> Value:
    value: Value = None
    match node:
        case ast.Constant(value=str() as text):
            return printable(text)
        case ast.Constant(value=int() as number):
            return number
        case ast.Name(id=name):
            return values.get(name)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            value = _strings([_evaluate(item, values) for item in items])
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            value = _add(_evaluate(left, values), _evaluate(right, values))
        case ast.BinOp(left=left, op=ast.Mod(), right=right):
            filling = _evaluate(right, values)
            words = list[Value](filling) if isinstance(filling, list) else [filling]
            value = _fill(_evaluate(left, values), "%s()", {str(place): word for place, word in enumerate(words)})
        case ast.Call(func=ast.Attribute(value=template, attr="format")):
            value = _fill(_evaluate(template, values), r"\{(\w*)\}", _arguments(node, values))
    return value if isinstance(value, str | list) and len(value) <= _LONGEST_VALUE else None


def _strings(items: list[Value]) -> list[str] | None:
    strings = [item for item in items if isinstance(item, str)]
    return strings if len(strings) == len(items) else None


def _add(left: Value, right: Value) -> Value:
    if isinstance(left, str) and isinstance(right, str):
        return left + right
    if isinstance(left, list) and isinstance(right, list):
        return left + right
    return None


def _fill(template: Value, placeholder: str, words: dict[str, Value]) -> str | None:
    """Fill a template's placeholders. The pattern's group is a placeholder's name, and is empty for the next word."""
    if not isinstance(template, str):
        return None
    parts = re.split(placeholder, template)
    for position, name in enumerate(parts[1::2]):
        word = words.get(name or str(position))
        if not isinstance(word, str) or len(word) * position > _LONGEST_VALUE:
            return None
        parts[2 * position + 1] = word
    return "".join(parts)


def with_override_of(text: str, other: str, module: str) -> str:
    """Return the MODULE.bazel `text`, with its override of `module` replaced by the one in `other`."""
    try:
        old, new = (
            next((call.lines for call in parse_calls(file) if call.overrides(module)), None) for file in (text, other)
        )
    except UnreadableModule:
        return text
    if not old or not new:
        return text
    # Split as the parser does, which str.splitlines does not.
    lines, other_lines = (re.split(r"\r\n|\r|\n", file) for file in (text, other))
    before = [line for number, line in enumerate(lines[: max(old)]) if number not in old]
    override = [other_lines[number] for number in sorted(new)]
    return "\n".join([*before, *override, *lines[max(old) + 1 :]])
