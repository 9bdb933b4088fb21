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
from workbench.base.redaction import printable

BUILT_IN_SUITES = ("smoke", "quick", "multi-gpu")
_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")


class Selection(msgspec.Struct, frozen=True):
    """By file, the test ids wanted from it. No ids means the whole file, and so does its own path among them."""

    files: dict[str, list[str]]
    variables: dict[str, str] = {}

    def names_by_file(self) -> dict[str, list[str]]:
        """Return what was asked of each file: some test ids, or only its path when all of it is wanted."""
        names = {}
        for file, ids in self.files.items():
            is_whole_file = not ids or file in ids
            names[file] = [file] if is_whole_file else ids
        return names

    def arguments(self) -> list[str]:
        """Return the files and test ids as a user would give them to pytest."""
        return [name for names in self.names_by_file().values() for name in names]


def pytest_arguments(test: str) -> list[str]:
    """Return the arguments that make pytest collect a file or a test.

    pytest takes no path with `[` or `::` in it. Such a file is found whole, by a pattern, in a folder above it.
    """
    file = file_of(test)
    if misread := re.search(r"\[|::", file):
        folder = posixpath.dirname(file[: misread.start()])
        return [f"./{folder}", "-o", f"python_files={shlex.quote(glob.escape(file))}"]
    # pytest would take a leading - for an option, and a leading @ for a file of arguments.
    return [f"./{test}" if test.startswith(("-", "@")) else test]


def files_under(tree: Tree, folder: str = "tests") -> list[str]:
    """Return the test files that the commit has in `folder`, at any depth."""
    return [path for path in tree.entries if path.startswith(f"{folder}/") and _TEST_FILE.fullmatch(path)]


def select_tests(
    tests: Sequence[str], suites: Sequence[str], saved: Mapping[str, list[str]], tree: Tree, clone: str = ""
) -> Selection:
    """Return what these names and suites mean at a commit. A name may be a path in the user's `clone`."""
    names = list(tests)
    variables = {}
    if not tests and not suites:
        suites = ["smoke"]
    for suite in suites:
        if suite == "quick" and suite not in saved:
            # The quick suite is the named tests, or else the smoke suite, with one generated case of each.
            variables["JAX_NUM_GENERATED_CASES"] = "1"
            if not tests:
                names += suite_tests("smoke", saved, tree)
        else:
            names += suite_tests(suite, saved, tree)
    return Selection(_group_by_file(names, tree, clone), variables)


def _group_by_file(names: list[str], tree: Tree, clone: str) -> dict[str, list[str]]:
    """Return the `files` of a Selection. Refuse a name whose file, class or function the commit plainly lacks."""
    files: dict[str, list[str]] = {}
    for name in names:
        path = file_of(name)
        name_in_file = name.removeprefix(path).removeprefix("::")
        if clone:
            path = path.removeprefix(f"{clone}/")
        for file in _files_named(posixpath.normpath(path), tree):
            if printable(file) != file:
                raise BadInput(f"The name of the test file {file!a} is not UTF-8.", "Rename it, or leave it out.")
            # A test's name is kept even beside its whole file, since only collection can tell whether it is mistyped.
            ids = files.setdefault(file, [])
            if name_in_file:
                _check_name(file, name_in_file, tree)
                ids.append(f"{file}::{name_in_file}")
            else:
                ids.append(file)
    if not files:
        raise BadInput("The recipe selects no test file of this commit.", "Name some with --test.")
    return {file: [] if set(ids) == {file} else ids for file, ids in files.items()}


def suite_tests(name: str, saved: Mapping[str, list[str]], tree: Tree) -> list[str]:
    """Return the files and tests of a suite. One that the user has `saved` comes before a built-in one of its name."""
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
    """Return the test file at `path`, or those in that folder. The leading tests/ may be left out."""
    for candidate in (path, f"tests/{path}"):
        if candidate in tree.entries and candidate.endswith(".py"):
            return [candidate]
        if found := files_under(tree, candidate):
            return found
    fix = suggest(path if "/" in path else f"tests/{path}", files_under(tree), "Give a path like tests/core_test.py.")
    raise BadInput(f"This JAX commit has no test file {path}.", fix)


def _check_name(file: str, name_in_file: str, tree: Tree) -> None:
    """Refuse a class or a function that the file does not mention. Methods can be generated or inherited."""
    source = tree.read(file) or ""
    name = re.split(r"::|\[", name_in_file)[0]
    is_mentioned = re.search(rf"\b{re.escape(name)}\b", source)
    may_define_any_name = re.search(r"globals\(\)|import \*", source)
    if not is_mentioned and not may_define_any_name:
        known = dict.fromkeys(entry.partition("::")[0] for entry in names_in(source))
        raise BadInput(f"{file} has no test or class '{name}'.", suggest(name, known, "Check the name."))


def names_in(source: str) -> list[str]:
    """Return the classes and tests that a file defines, as `Class`, `Class::test` and `test`, without running it."""
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError):
        return []
    names = _test_functions(module.body)
    for node in module.body:
        if isinstance(node, ast.ClassDef) and (methods := _test_functions(node.body)):
            names.append(node.name)
            names += [f"{node.name}::{method}" for method in methods]
    return names


def _test_functions(body: list[ast.stmt]) -> list[str]:
    functions = [node for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    return list(dict.fromkeys(node.name for node in functions if node.name.startswith("test")))


def match_names(collected: Sequence[str], wanted: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the collected tests that `wanted` names, and the names that match no test. No names means every test."""
    if not wanted:
        return list(collected), []
    known = set(collected)
    chosen: set[str] = set()
    unmatched = []
    for name in dict.fromkeys(wanted):
        if name == file_of(name):
            chosen.update(collected)
        elif name in known:
            chosen.add(name)
        elif tests := _tests_under(name, collected):
            chosen.update(tests)
        else:
            unmatched.append(name)
    return [test for test in collected if test in chosen], unmatched


def _tests_under(name: str, collected: Sequence[str]) -> list[str]:
    """Return the tests of the class that `name` is, or the cases of the function that it is."""
    if inside := [test for test in collected if test.startswith((f"{name}::", f"{name}["))]:
        return inside
    # JAX turns testFoo into testFoo0, testFoo1 and testFoo_float32.
    if generated := [test for test in collected if re.fullmatch(rf"{re.escape(name)}(\d+|_.*)", test)]:
        return generated
    # absl can add any words to the name of a method's case.
    is_method = name.count("::") > 1
    return [test for test in collected if test.startswith(name)] if is_method else []
