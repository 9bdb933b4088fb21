"""The paths that a tree's WORKSPACE, MODULE.bazel, BUILD and .bzl files name. Nothing in them is executed."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from workbench.adapters.sources.vault import Tree, incomplete_clone

_FILES = ("*WORKSPACE", "*WORKSPACE.bzlmod", "*.bazel", "*.bzl", "*BUILD", "*BUILD.tpl", "build/build.py")
_LOCAL_RULES = ("local_repository", "new_local_repository", "local_path_override")
# Wide enough to pass every line that matters, and narrow enough to drop labels and web addresses.
_LINE_OF_INTEREST = r"""local_repository|local_path_override|file:/|["' =:,;@(<](-[A-Za-z]+)?/[^/ "']"""
_TOKEN = re.compile(
    r"""#.*|"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+|\S"""
)
# A call with one of these takes a fixed version, wherever it takes it from.
_PINS = {"commit", "sha256", "integrity"}


class LocalRepository(NamedTuple):
    """`path` is None where it is computed."""

    rule: str
    path: str | None


def lines_of_interest(tree: Tree) -> dict[str, list[str]]:
    """Return, by file, the lines that may name an absolute path or a local repository."""
    done = tree.reader.attempt("grep", "-z", "-a", "-E", "--no-color", _LINE_OF_INTEREST, tree.id, "--", *_FILES)
    if done.returncode not in (0, 1):
        raise incomplete_clone(tree.reader.name, "its build files")
    found: dict[str, list[str]] = {}
    for match in re.finditer(r"[0-9a-f]+:([^\0]*)\0(?:\d+\0)*(.*)\n", os.fsdecode(done.stdout)):
        found.setdefault(match[1], []).append(match[2])
    return found


def mentions_local_rule(line: str) -> bool:
    return any(rule in line for rule in _LOCAL_RULES)


def tokens_of(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if not token.startswith("#")]


def local_repositories(tokens: list[str]) -> Iterator[LocalRepository]:
    for index, token in enumerate(tokens):
        if token not in _LOCAL_RULES or tokens[index - 1] == "def":
            continue
        # The rule is either called, or handed to a macro such as maybe().
        if tokens[index + 1 : index + 2] == ["("]:
            yield LocalRepository(token, _literal_argument(_call_around(tokens, index + 2), "path"))
        elif tokens[index + 1 : index + 2] == [","]:
            yield LocalRepository(token, _literal_argument(_call_around(tokens, index), "path"))


def unpinned_strings(tokens: list[str]) -> Iterator[str]:
    """Yield the strings that have a slash, apart from documentation and from calls that pin what they fetch."""
    for index, token in enumerate(tokens):
        if not _is_string(token) or "/" not in token or token.startswith(('"//', '"@')):
            continue
        is_documentation = tokens[index - 2 : index] in (["doc", "="], ["help", "="], [")", ":"]) or index == 0
        if not is_documentation and not _PINS & set(_call_around(tokens, index)):
            yield token.strip("\"'")


def _is_string(token: str) -> bool:
    return len(token) > 1 and token[0] in "\"'"


def _call_around(tokens: list[str], index: int) -> list[str]:
    """Return the tokens within the innermost round brackets around `index`."""
    start = _unmatched(tokens, range(index - 1, -1, -1), "(", ")")
    end = _unmatched(tokens, range(index, len(tokens)), ")", "(")
    return [] if start is None else tokens[start + 1 : end]


def _unmatched(tokens: list[str], positions: range, bracket: str, opposite: str) -> int | None:
    depth = 0
    for position in positions:
        if tokens[position] == opposite:
            depth += 1
        elif tokens[position] == bracket:
            if depth == 0:
                return position
            depth -= 1
    return None


def _literal_argument(call: list[str], name: str) -> str | None:
    padded = [*call, ",", ",", ","]
    for index, token in enumerate(call):
        equals, value, after = padded[index + 1 : index + 4]
        if token == name and equals == "=" and _is_string(value) and after == ",":
            return value.strip("\"'")
    return None
