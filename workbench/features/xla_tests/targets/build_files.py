"""The rules that a BUILD file declares. Bazel would fetch gigabytes before it could say.

Only lists, strings and the few functions that XLA's files use are worked out. Nothing in the file is executed.
"""

import ast
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

# Of these functions' two arguments, the second holds in an open-source build for ROCm.
_TAKES_SECOND = re.compile(r"if_(google|cuda\w*|sycl\w*|windows|macos|libtpu)")
_GPU_TAG_FUNCTIONS = ("tf_gpu_tests_tags", "tf_cuda_tests_tags")
_STRING_METHODS = ("format", "replace", "removesuffix", "removeprefix", "lower")
_LONGEST_TEXT = 1000
_LONGEST_LIST = 20_000


class Rule(NamedTuple):
    # The macro or rule that is called, such as xla_cc_test.
    kind: str
    # Empty where it could not be worked out.
    name: str
    attributes: dict[str, Any]

    def words(self, *attributes: str) -> list[str]:
        return [word for attribute in attributes for word in strings_in(self.attributes.get(attribute))]

    def words_for(self, attribute: str, *keys: str) -> list[str]:
        """Return what a table such as backend_tags has under these keys."""
        table = self.attributes.get(attribute)
        return [word for key in keys for word in strings_in(table.get(key))] if isinstance(table, dict) else []


def strings_in(value: object) -> list[str]:
    if isinstance(value, str):
        return [value]
    return [word for item in value for word in strings_in(item)] if isinstance(value, list) else []


def read_rules(text: str, list_files: Callable[[], list[str]]) -> list[Rule] | None:
    """Return the file's rules, or None if it can't be parsed. `list_files` gives the package's files, for a glob."""
    try:
        with warnings.catch_warnings():
            # Starlark allows escapes that Python warns of.
            warnings.simplefilter("ignore")
            module = ast.parse(text)
        return list(_Reader(list_files).rules_in(module))
    except (SyntaxError, ValueError, RecursionError):
        return None


class _Reader:
    """A value that can't be worked out is None."""

    def __init__(self, list_files: Callable[[], list[str]]) -> None:
        self._list_files = list_files
        self._names: dict[str, Any] = {}

    def rules_in(self, module: ast.Module) -> Iterator[Rule]:
        for statement in module.body:
            if isinstance(statement, ast.Assign):
                self._bind(statement.targets[0], self._value(statement.value))
            elif isinstance(statement, ast.Expr):
                yield from self._rules_of(statement.value)

    def _rules_of(self, node: ast.expr) -> Iterator[Rule]:
        if isinstance(node, ast.Call) and any(keyword.arg == "name" for keyword in node.keywords):
            attributes = {keyword.arg: self._value(keyword.value) for keyword in node.keywords if keyword.arg}
            name = attributes["name"]
            yield Rule(_function_name(node), name if isinstance(name, str) else "", attributes)
        elif isinstance(node, ast.List | ast.Tuple):
            for item in node.elts:
                yield from self._rules_of(item)
        elif isinstance(node, ast.ListComp):
            for _ in self._turns(node.generators):
                yield from self._rules_of(node.elt)

    def _turns(self, loops: list[ast.comprehension]) -> Iterator[None]:
        """Give the loops' variables each of their values in turn. A loop over an unknown list has one unknown turn."""
        if not loops:
            yield
            return
        items = self._value(loops[0].iter)
        for item in items if isinstance(items, list | dict) else [None]:
            self._bind(loops[0].target, item)
            yield from self._turns(loops[1:])

    def _bind(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._names[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            for index, part in enumerate(target.elts):
                self._bind(part, value[index] if isinstance(value, list) and index < len(value) else None)

    def _value(self, node: ast.expr | None) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.List | ast.Tuple):
            return [self._value(item) for item in node.elts]
        if isinstance(node, ast.Call):
            return self._call(node)
        if isinstance(node, ast.BinOp):
            return _combined(self._value(node.left), node.op, self._value(node.right))
        if isinstance(node, ast.Name):
            return self._names.get(node.id)
        if isinstance(node, ast.Dict):
            return {str(self._value(key)): self._value(item) for key, item in zip(node.keys, node.values, strict=True)}
        if isinstance(node, ast.ListComp):
            return [self._value(node.elt) for _ in self._turns(node.generators)]
        return None

    def _call(self, node: ast.Call) -> Any:
        name = _function_name(node)
        arguments = [self._value(argument) for argument in node.args]
        keywords = {keyword.arg: self._value(keyword.value) for keyword in node.keywords if keyword.arg}
        if isinstance(node.func, ast.Attribute):
            return _method_result(self._value(node.func.value), name, arguments, keywords)
        if name == "glob":
            return self._glob(strings_in([arguments[:1], keywords.get("include")]), strings_in(keywords.get("exclude")))
        return _function_result(name, arguments, keywords)

    def _glob(self, included: list[str], excluded: list[str]) -> list[str]:
        wanted, unwanted = _glob_pattern(included), _glob_pattern(excluded)
        return [file for file in self._list_files() if wanted.fullmatch(file) and not unwanted.fullmatch(file)]


def _function_name(call: ast.Call) -> str:
    return getattr(call.func, "id", "") or getattr(call.func, "attr", "")


def _function_result(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if name in _GPU_TAG_FUNCTIONS:
        return ["requires-gpu-rocm", "gpu"]
    if name == "select" and arguments and isinstance(arguments[0], dict):
        # As in `bazel query`, every branch counts.
        return list(arguments[0].values())
    if _TAKES_SECOND.fullmatch(name):
        return [*arguments, *keywords.values()][1:2]
    # The others, such as enforce_glob and if_rocm_is_configured, give their first argument.
    return arguments[0] if arguments else None


def _method_result(owner: Any, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if isinstance(owner, dict) and name == "items":
        return [list(item) for item in owner.items()]
    if isinstance(owner, str) and name in _STRING_METHODS and None not in [*arguments, *keywords.values()]:
        with suppress(TypeError, ValueError, LookupError, AttributeError):
            return getattr(owner, name)(*arguments, **keywords)[:_LONGEST_TEXT]
    return None


def _combined(left: Any, operator: ast.operator, right: Any) -> Any:
    if isinstance(operator, ast.Mod) and isinstance(left, str):
        values = right if isinstance(right, list) else [right]
        with suppress(TypeError, ValueError):
            return None if None in values else (left % tuple(values))[:_LONGEST_TEXT]
    elif isinstance(left, str) and isinstance(right, str):
        return (left + right)[:_LONGEST_TEXT]
    elif isinstance(left, list) or isinstance(right, list):
        return [item for side in (left, right) if isinstance(side, list) for item in side][:_LONGEST_LIST]
    return None


def _glob_pattern(globs: list[str]) -> re.Pattern[str]:
    """Bazel's * stays within one folder, which that of fnmatch does not."""
    patterns = [re.escape(glob).replace(r"\*\*/", "(.+/)?").replace(r"\*\*", ".+") for glob in globs]
    return re.compile("|".join(pattern.replace(r"\*", "[^/]*") for pattern in patterns) or "(?!)")
