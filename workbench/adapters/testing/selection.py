"""Which tests a recipe means, checked against the commit before anything is built."""

import ast
import glob
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence

import msgspec

from workbench.adapters.sources.tree import Tree
from workbench.adapters.testing.results import file_of
from workbench.adapters.upstream.test_setup import MULTI_GPU_FILES, MULTI_GPU_MARKER, SMOKE_FILES
from workbench.base.errors import BadInput, suggest

BUILT_IN_SUITES = ("smoke", "quick", "multi-gpu")
_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")


class Selection(msgspec.Struct, frozen=True):
    """By file, the test ids wanted from it. No ids means the whole file, and so does its own path among them."""

    files: dict[str, list[str]]
    variables: dict[str, str] = {}

    def names_by_file(self) -> dict[str, list[str]]:
        return {file: ids if ids and file not in ids else [file] for file, ids in self.files.items()}

    def arguments(self) -> list[str]:
        return [name for names in self.names_by_file().values() for name in names]


def pytest_arguments(test: str) -> list[str]:
    """Return the arguments that make pytest collect a file or a test.

    pytest takes no path with `[` or `::` in it. Such a file is found whole, by a pattern, in a folder above it.
    """
    file = file_of(test)
    if misread := re.search(r"\[|::", file):
        folder = posixpath.dirname(file[: misread.start()])
        return [f"./{folder}", "-o", f"python_files={shlex.quote(glob.escape(file))}"]
    return [f"./{test}" if test.startswith(("-", "@")) else test]


def files_under(tree: Tree, folder: str = "tests") -> list[str]:
    return [path for path in tree.entries if path.startswith(f"{folder}/") and _TEST_FILE.fullmatch(path)]


def select_tests(
    tests: Sequence[str], suites: Sequence[str], saved: Mapping[str, list[str]], tree: Tree, clone: str = ""
) -> Selection:
    """Return what these names and suites mean at a commit. A name may be a path in the user's `clone`."""
    names = list(tests)
    variables = {}
    for suite in suites or ([] if tests else ["smoke"]):
        if suite == "quick" and suite not in saved:
            variables["JAX_NUM_GENERATED_CASES"] = "1"
            names += [] if tests else suite_tests("smoke", saved, tree)
        else:
            names += suite_tests(suite, saved, tree)
    return Selection(_by_file(names, tree, clone), variables)


def _by_file(names: list[str], tree: Tree, clone: str) -> dict[str, list[str]]:
    files: dict[str, list[str]] = {}
    for name in names:
        path = file_of(name)
        inner = name.removeprefix(path).removeprefix("::")
        for file in _files_named(posixpath.normpath(path.removeprefix(f"{clone}/") if clone else path), tree):
            if re.search("[\ud800-\udfff]", file):
                raise BadInput(f"The name of the test file {file!a} is not UTF-8.", "Rename it, or leave it out.")
            if inner:
                _check_name(file, inner, tree)
            # A name is kept beside its whole file, since only collection can tell whether it is mistyped.
            files.setdefault(file, []).append(f"{file}::{inner}" if inner else file)
    if not files:
        raise BadInput("The recipe selects no test file of this commit.", "Name some with --test.")
    return {file: [] if set(ids) == {file} else ids for file, ids in files.items()}


def suite_tests(name: str, saved: Mapping[str, list[str]], tree: Tree) -> list[str]:
    if name in saved:
        return saved[name]
    if name == "smoke":
        return SMOKE_FILES
    if name == "multi-gpu":
        marked = tree.reader.ask("grep", "-l", MULTI_GPU_MARKER, tree.id, "--", "tests") or ""
        wanted = {*MULTI_GPU_FILES, *(line.partition(":")[2] for line in marked.splitlines())}
        return [path for path in files_under(tree) if path in wanted]
    raise BadInput(f"There is no suite '{name}'.", suggest(name, dict.fromkeys([*BUILT_IN_SUITES, *saved])))


def _files_named(path: str, tree: Tree) -> list[str]:
    for candidate in (path, f"tests/{path}"):
        if candidate in tree.entries and candidate.endswith(".py"):
            return [candidate]
        if found := files_under(tree, candidate):
            return found
    fix = suggest(path if "/" in path else f"tests/{path}", files_under(tree), "Give a path like tests/core_test.py.")
    raise BadInput(f"This JAX commit has no test file {path}.", fix)


def _check_name(file: str, inner: str, tree: Tree) -> None:
    """Only a class's or function's own name is sure to be in the source. Methods can be generated or inherited."""
    source, name = tree.read(file) or "", re.split(r"::|\[", inner)[0]
    if not re.search(rf"\b{re.escape(name)}\b", source) and not re.search(r"globals\(\)|import \*", source):
        known = dict.fromkeys(entry.partition("::")[0] for entry in names_in(source))
        raise BadInput(f"{file} has no test or class '{name}'.", suggest(name, known, "Check the name."))


def names_in(source: str) -> list[str]:
    """The classes and tests that a file defines, as `Class`, `Class::test` and `test`, without running it."""

    def tests(body: list[ast.stmt]) -> list[str]:
        functions = [node for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
        return list(dict.fromkeys(node.name for node in functions if node.name.startswith("test")))

    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError):
        return []
    names = tests(module.body)
    for node in module.body:
        if isinstance(node, ast.ClassDef) and (methods := tests(node.body)):
            names += [node.name, *(f"{node.name}::{method}" for method in methods)]
    return names


def pick(collected: Sequence[str], wanted: Sequence[str]) -> tuple[list[str], list[str]]:
    """The collected tests that `wanted` names, and the names that match none."""
    if not wanted:
        return list(collected), []
    known = set(collected)
    matches = {name: [name] if name in known else _tests_named(name, collected) for name in wanted}
    chosen = {test for tests in matches.values() for test in tests}
    unmatched = [name for name, tests in matches.items() if not tests and name != file_of(name)]
    return [test for test in collected if test in chosen], unmatched


def _tests_named(name: str, collected: Sequence[str]) -> list[str]:
    """Return the tests of the file, class or function that `name` is."""
    if name == file_of(name):
        return list(collected)
    inside = [test for test in collected if test.startswith((f"{name}::", f"{name}["))]
    # JAX turns testFoo into testFoo0, testFoo1 and testFoo_float32.
    generated = [test for test in collected if re.fullmatch(rf"{re.escape(name)}(\d+|_.*)", test)]
    return inside or generated or [test for test in collected if test.startswith(name) and name.count("::") > 1]
