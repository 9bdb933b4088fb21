"""Which of XLA's tests a recipe means, checked against the tree before anything is built."""

import posixpath
import re
from collections.abc import Iterable

import msgspec

from workbench.base.checks import Check, ok, warning
from workbench.base.errors import BadInput, suggest
from workbench.base.text import counted
from workbench.features.xla_tests.change import Change
from workbench.features.xla_tests.model import Chosen
from workbench.features.xla_tests.targets.affected import affected_tests, tests_of_file
from workbench.features.xla_tests.targets.graph import Graph, full_label, package_of
from workbench.features.xla_tests.targets.macros import AMD, CPU, GPU_TAGS, XlaTest, guessed_test

_PATTERN = re.compile(r"//(?:(?P<folder>[^:]*?)/?\.\.\.(?::(?:all|\*))?|(?P<package>[^:]*):(?:all|\*))")
_CASE = re.compile(r"[\w/.*?]+")
_FILES_NAMED = 3


class Selection:
    """Gathers tests. Those with one of `excluded_tags` can't run here, and with `on_gpu` a GPU's variant is taken."""

    def __init__(self, graph: Graph, excluded_tags: Iterable[str], *, on_gpu: bool) -> None:
        self._graph = graph
        self._on_gpu = on_gpu
        self.excluded_tags = [*excluded_tags, *(() if on_gpu else GPU_TAGS)]
        self.chosen: dict[str, Chosen] = {}
        # Bazel gets these as they are, so it also finds the tests of macros that are unknown here.
        self.patterns: list[str] = []
        self.checks: list[Check] = []
        self.why_none = "No test was selected."

    def add_name(self, name: str, clone: str = "") -> None:
        """Add a label, a pattern or a test's file, which may be a path in the user's `clone`."""
        place, _, case = name.partition("::")
        if case and not _CASE.fullmatch(case):
            raise BadInput(f"'{case}' is no name of a case.", "Write it like Suite.Case, where * matches anything.")
        if pattern := _PATTERN.fullmatch(place):
            if case:
                raise BadInput(f"{place} is a pattern, which has no case of its own.", f"Use -k {case}")
            self._add_pattern(place, pattern)
            return
        tests = self._tests_of_label(full_label("", place)) if place.startswith("//") else self._of_file(place, clone)
        for test in self._runnable(place, tests):
            if case and not test.is_gtest:
                raise BadInput(f"{test.label} has no cases.", f"Leave ::{case} out.")
            self._add(Chosen(test, [case if "." in case or "*" in case else f"{case}.*"] if case else []))

    def add_affected(self, change: Change, depth: int) -> None:
        before = Graph(change.before) if change.before else None
        by_file: dict[str, list[tuple[XlaTest, str]]] = {}
        for hit in affected_tests(self._graph, change.files, depth, before):
            if not self._excluding_tag(hit.test) and "manual" not in hit.test.tags:
                by_file.setdefault(hit.file, []).append((hit.test, hit.reason))
        for file, hits in by_file.items():
            # The first reason of each test is its nearest.
            reasons = dict(reversed(hits))
            for test in _one_backend(dict.fromkeys(test for test, _ in hits), prefers_cpu="/cpu/" in file):
                self._add(Chosen(test, reasons=[reasons[test]]))
        self._note_untested(change, [file for file in change.files if file not in by_file], found=bool(by_file))

    def _note_untested(self, change: Change, files: list[str], *, found: bool) -> None:
        named = ", ".join(files[:_FILES_NAMED]) + (", …" if len(files) > _FILES_NAMED else "")
        if not found:
            what = f"{counted(len(files), 'file')}: {named}" if files else "no file"
            self.why_none = f"No test that can run here is affected by {change.title} ({what})."
            self.checks.append(warning("affected", self.why_none, "Raise --affected-depth, or name tests with --test"))
        elif files:
            message = f"No test was found for {counted(len(files), 'file')} of {change.title}: {named}."
            self.checks.append(ok("affected", message))

    def _add(self, new: Chosen) -> None:
        if old := self.chosen.get(new.test.label):
            new = msgspec.structs.replace(
                new,
                cases=_cases_of_both(old, new),
                reasons=[*old.reasons, *new.reasons],
                is_from_pattern=old.is_from_pattern and new.is_from_pattern,
            )
        self.chosen[new.test.label] = new

    def _add_pattern(self, text: str, pattern: re.Match[str]) -> None:
        graph = self._graph
        is_recursive = pattern["package"] is None
        packages = graph.packages_under(pattern["folder"]) if is_recursive else [pattern["package"]]
        if not packages or packages[0] not in graph.build_files:
            raise self._no_package(pattern["folder"] if is_recursive else pattern["package"])
        tests = [test for package in packages for test in graph.tests_in(package)]
        tests = [test for test in tests if not self._excluding_tag(test) and "manual" not in test.tags]
        for test in tests:
            self._add(Chosen(test, is_from_pattern=True))
        if tests or not all(map(graph.is_fully_read, packages)):
            self.patterns.append(text)
        else:
            self.why_none = f"{text} has no test that can run here."
            self.checks.append(warning("xla-tests", self.why_none))

    def _tests_of_label(self, label: str, suites_above: tuple[str, ...] = ()) -> list[XlaTest]:
        package = package_of(label)
        if package not in self._graph.build_files:
            raise self._no_package(package)
        tests = self._graph.tests_in(package)
        if found := [test for test in tests if label in (test.label, test.rule)]:
            return found
        target = next((target for target in self._graph.targets_in(package) if target.label == label), None)
        if target and target.rule.kind == "test_suite" and label not in suites_above:
            members = [full_label(package, name) for name in target.rule.words("tests")]
            above = (*suites_above, label)
            return [test for member in members for test in self._tests_of_label(member, above)] or tests
        return [self._unknown_test(label, tests, is_rule=target is not None and "test" not in target.rule.kind)]

    def _unknown_test(self, label: str, neighbours: list[XlaTest], *, is_rule: bool) -> XlaTest:
        fix = suggest(label, [test.label for test in neighbours], "Give a label like //xla/service/gpu:a_test.")
        if is_rule:
            raise BadInput(f"{label} is no test.", fix)
        if self._graph.is_fully_read(package_of(label)):
            raise BadInput(f"This XLA has no test {label} for AMD's GPUs or the CPU.", fix)
        self.checks.append(warning("xla-tests", f"{label} was not found in its BUILD file, so Bazel decides.", fix))
        return guessed_test(label)

    def _no_package(self, package: str) -> BadInput:
        return BadInput(f"This XLA has no package {package}.", suggest(package, self._graph.build_files, "Check it."))

    def _of_file(self, typed: str, clone: str) -> list[XlaTest]:
        entries = self._graph.tree.entries
        path = posixpath.normpath(typed.removeprefix(f"{clone}/") if clone else typed)
        # A path may be given from above the checkout, or from inside its xla folder.
        spellings = [path, f"xla/{path}", *(path[found.end() :] for found in re.finditer("/", path))]
        file = next((spelling for spelling in spellings if spelling in entries), None)
        if file is None:
            same_name = [entry for entry in entries if posixpath.basename(entry) == posixpath.basename(path)]
            raise BadInput(f"This XLA has no file {path}.", suggest(path, same_name, "Give its path in the checkout."))
        if tests := tests_of_file(self._graph, file):
            return tests
        raise BadInput(f"No test for AMD's GPUs or the CPU has {file}.", "Add it to a test in its BUILD file.")

    def _runnable(self, name: str, tests: list[XlaTest]) -> list[XlaTest]:
        if runnable := [test for test in tests if not self._excluding_tag(test)]:
            return _one_backend(runnable, prefers_cpu=False)
        if not tests:
            raise BadInput(f"{name} has no tests.", "Name another.")
        if (tag := self._excluding_tag(tests[0])) in GPU_TAGS:
            raise BadInput(f"{name} needs a GPU.", "Use --backend rocm, without --skip-gpu-tests.")
        raise BadInput(f"{name} is tagged {tag}, which AMD's CI leaves out too.", "Name another test.")

    def _excluding_tag(self, test: XlaTest) -> str:
        return next((tag for tag in test.tags if tag in self.excluded_tags), "")


def _cases_of_both(one: Chosen, other: Chosen) -> list[str]:
    """A case that is named beside its whole test stays named, so that a mistyped one is noticed."""
    if not one.cases and not other.cases:
        return []
    return list(dict.fromkeys([*(one.cases or ["*"]), *(other.cases or ["*"])]))


def _one_backend(tests: Iterable[XlaTest], *, prefers_cpu: bool) -> list[XlaTest]:
    """Return the tests, with only one of those that differ in nothing but their backend."""
    order = [CPU, AMD] if prefers_cpu else [AMD, CPU]
    variants: dict[str, list[XlaTest]] = {}
    for test in tests:
        variants.setdefault(test.label.removesuffix(test.backend), []).append(test)
    return [min(group, key=lambda test: [*order, test.backend].index(test.backend)) for group in variants.values()]
