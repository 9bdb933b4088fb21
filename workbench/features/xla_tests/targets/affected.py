"""The tests that some changed files affect, each with the reason."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from workbench.features.xla_tests.targets.graph import Graph, Target, is_build_file
from workbench.features.xla_tests.targets.macros import XlaTest

_SOURCE = re.compile(r"(?P<stem>[^/]+?)(\.cu)?\.(cc|h|td|proto|inc)$")


class Link(StrEnum):
    """How a file leads to a test, nearest first."""

    OWN_FILE = "is its own file"
    OWN_RULE = "changes its rule"
    SAME_NAME = "has its name"
    DIRECT = "is in a library that it uses"
    WRAPPED = "is behind a wrapper that it uses"
    FURTHER = "is in a library that it uses indirectly"


class Hit(NamedTuple):
    test: XlaTest
    file: str
    link: Link

    @property
    def reason(self) -> str:
        return f"{self.file} {self.link}"


def affected_tests(graph: Graph, files: Iterable[str], depth: int = 1, before: Graph | None = None) -> list[Hit]:
    """Return each file's tests, nearest first. A test that several files lead to is there once for each.

    At `depth` 1 a test uses the file's own library, and at 2 also a library that uses that one. With the tree as it
    was `before`, a changed BUILD file counts for the rules that differ.
    """
    hits = [hit for file in files for hit in _hits_of(graph, file, depth, before)]
    return sorted(hits, key=lambda hit: list(Link).index(hit.link))


def _hits_of(graph: Graph, file: str, depth: int, before: Graph | None) -> Iterator[Hit]:
    if is_build_file(file):
        owners = _changed_rules(graph, before, posixpath.dirname(file))
        yield from (Hit(test, file, Link.OWN_RULE) for owner in owners for test in owner.tests)
    else:
        owners = _owners(graph, file)
        yield from (Hit(test, file, Link.OWN_FILE) for test in tests_of_file(graph, file))
        for twin in _tests_of_same_name(graph, file):
            yield from (Hit(test, file, Link.SAME_NAME) for test in tests_of_file(graph, twin))
    libraries = [owner for owner in owners if not owner.tests]
    for target, link in _tests_above(graph, libraries, depth):
        yield from (Hit(test, file, link) for test in target.tests)


def _owners(graph: Graph, file: str) -> list[Target]:
    label = graph.label_of_file(file)
    return graph.users_of(label) if label else []


def tests_of_file(graph: Graph, file: str) -> list[XlaTest]:
    """Return the tests that have this file as their source or their data. Of a lit suite, that is the file's own."""
    tests = []
    for owner in _owners(graph, file):
        tests += [test for test in owner.tests if test.file == file] or owner.tests
    return tests


def _tests_of_same_name(graph: Graph, file: str) -> list[str]:
    """Return a_test.cc for a.cc or a.h: the one beside it, or else those in the folders below."""
    found = _SOURCE.search(file)
    if found is None:
        return []
    folder = posixpath.dirname(file)
    twins = graph.test_files_named(rf"{re.escape(found['stem'])}_test(?:\.cu)?\.cc")
    beside = [twin for twin in twins if posixpath.dirname(twin) == folder]
    return beside or [twin for twin in twins if twin.startswith(f"{folder}/")]


def _changed_rules(graph: Graph, before: Graph | None, package: str) -> list[Target]:
    old = {target.label: target.rule for target in before.targets_in(package)} if before else {}
    return [target for target in graph.targets_in(package) if old.get(target.label) != target.rule]


def _tests_above(graph: Graph, libraries: list[Target], depth: int) -> Iterator[tuple[Target, Link]]:
    """Yield the test rules that use these libraries. A step through a wrapper does not count towards `depth`."""
    seen = {library.label for library in libraries}
    level = [(library, Link.DIRECT) for library in libraries]
    for _ in range(depth):
        further = []
        # The list grows by the wrappers that are met.
        for library, link in level:
            for user in graph.users_of(library.label):
                if user.tests:
                    yield user, link
                elif user.label not in seen:
                    seen.add(user.label)
                    if user.is_wrapper:
                        level.append((user, Link.WRAPPED if link == Link.DIRECT else link))
                    else:
                        further.append((user, Link.FURTHER))
        if not further:
            return
        level = further
