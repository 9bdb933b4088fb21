"""The paths that a tree's WORKSPACE, MODULE.bazel, BUILD and .bzl files name. Nothing in them is executed."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from workbench.adapters.sources.tree import Tree, incomplete_clone

_FILES = ("*WORKSPACE", "*WORKSPACE.bzlmod", "*.bazel", "*.bzl", "*BUILD", "*BUILD.tpl", "build/build.py")
_LOCAL_RULES = ("local_repository", "new_local_repository", "local_path_override")
# This pattern is wide enough to pass every line that matters, and narrow enough to drop labels and web addresses.
_LINE_OF_INTEREST = r"""local_repository|local_path_override|file:/|["' =:,;@(<](-[A-Za-z]+)?/[^/ "']"""
# A quote that is never closed runs to the end, so that no part of the file is looked at twice.
_TOKEN = re.compile(
    r"""\#.*
      | "{3}(?:\\[\s\S]|[^\\"]|"(?!""))*+"{0,3}
      | '{3}(?:\\[\s\S]|[^\\']|'(?!''))*+'{0,3}
      | "(?:\\[\s\S]|[^"\\\n])*+"?
      | '(?:\\[\s\S]|[^'\\\n])*+'?
      | \w+ | \S""",
    re.VERBOSE,
)
# A call with one of these arguments takes a fixed version, wherever it takes it from.
_PINNING_ARGUMENTS = {"commit", "sha256", "integrity"}


class LocalRepository(NamedTuple):
    """A call of one of the rules that take a repository from a folder. `path` is None where it is computed."""

    rule: str
    path: str | None


@dataclass
class _Call:
    """What we know of the arguments in one pair of round brackets."""

    path: str | None = None
    is_pinned: bool = False


def lines_of_interest(tree: Tree) -> dict[str, list[str]]:
    """Return, by file, the lines that may name an absolute path or a local repository."""
    result = tree.reader.attempt("grep", "-z", "-a", "-E", "--no-color", _LINE_OF_INTEREST, tree.id, "--", *_FILES)
    # git grep exits 1 when it finds nothing.
    if result.returncode not in (0, 1):
        raise incomplete_clone(tree.reader.name, "its build files")
    lines_by_file: dict[str, list[str]] = {}
    # Each match is TREE:FILE, any line and column numbers that the user's git is set to add, and the line.
    for file, line in re.findall(r"[0-9a-f]+:([^\0]*)\0(?:\d+\0)*(.*)\n", os.fsdecode(result.stdout)):
        lines_by_file.setdefault(file, []).append(line)
    return lines_by_file


def mentions_local_rule(line: str) -> bool:
    return any(rule in line for rule in _LOCAL_RULES)


def tokens_of(text: str) -> list[str]:
    """Return the strings, names and signs of a Starlark file, without its comments."""
    return [token for token in _TOKEN.findall(text) if not token.startswith("#")]


def local_repositories(tokens: list[str]) -> Iterator[LocalRepository]:
    """Yield each use of a local rule."""
    calls = _calls_around(tokens)
    for index, token in enumerate(tokens):
        if token not in _LOCAL_RULES or tokens[index - 1] == "def":
            continue
        # The rule is either called, or handed to a macro such as maybe().
        following = tokens[index + 1] if index + 1 < len(tokens) else ""
        if following == "(":
            yield LocalRepository(token, calls[index + 1].path)
        elif following == ",":
            yield LocalRepository(token, calls[index].path)


def unpinned_strings(tokens: list[str]) -> Iterator[str]:
    """Yield the strings that have a slash, apart from documentation and from calls that pin what they fetch."""
    calls = _calls_around(tokens)
    for index, token in enumerate(tokens):
        is_label = token.startswith(('"//', '"@'))
        if not _is_string(token) or "/" not in token or is_label:
            continue
        if not _is_documentation(tokens, index) and not calls[index].is_pinned:
            yield token.strip("\"'")


def _is_documentation(tokens: list[str], index: int) -> bool:
    """Return whether the string at `index` is a file's or a function's docstring, or a doc= or help= argument."""
    return index == 0 or tokens[index - 2 : index] in ([")", ":"], ["doc", "="], ["help", "="])


def _is_string(token: str) -> bool:
    return len(token) > 1 and token[0] in "\"'"


def _calls_around(tokens: list[str]) -> list[_Call]:
    """Return, for each token, the innermost round brackets around it. An opening bracket is in its own call."""
    open_calls = [_Call()]
    calls = []
    for index, token in enumerate(tokens):
        if token == "(":
            open_calls.append(_Call())
        elif token == ")" and len(open_calls) > 1:
            open_calls.pop()
        elif token in _PINNING_ARGUMENTS and len(open_calls) > 1:
            open_calls[-1].is_pinned = True
        elif token == "path" and (path := _literal_after(tokens, index)) is not None:
            open_calls[-1].path = path
        calls.append(open_calls[-1])
    return calls


def _literal_after(tokens: list[str], index: int) -> str | None:
    """Return the value of the argument that is named at `index`, if it is one plain string."""
    match tokens[index + 1 : index + 4]:
        case ["=", value, "," | ")"] if _is_string(value):
            return value.strip("\"'")
    return None
