"""The recipe keys that choose JAX's tests, and say how they run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput
from workbench.base.settings import Settings
from workbench.engine.recipe import readers
from workbench.engine.recipe.keys import Group, Key, ListKey, NamesKey, NumberKey, Options, TextKey

# The suite of XLA's tests that a change touches.
AFFECTED = "affected"
_XLA_TEST_FILES = (".cc", ".hlo", ".mlir", ".ll")


def is_xla_test(name: str) -> bool:
    """Return whether this is a label of Bazel's, or the path of a C++ or lit test."""
    return name.startswith("//") or name.partition("::")[0].endswith(_XLA_TEST_FILES)


@dataclass(eq=False, kw_only=True)
class SuitesKey(Key[dict[str, list[str]]]):
    """A table from a suite's name to its tests. Only a file can hold it."""

    default: dict[str, list[str]] = field(default_factory=dict)

    STORED_AS = dict[str, list[str]]
    HAS_OPTION = False
    FITS_ONE_LINE = False

    def parse(self, typed: Any, base: Path) -> dict[str, list[str]]:
        if not isinstance(typed, dict):
            raise BadInput(
                f"{self.name} must be a table.", 'Write [suites], then lines like name = ["tests/a_test.py"].'
            )
        return {name.strip().lower(): JaxTestOptions.test.parse(tests, base) for name, tests in typed.items()}


class JaxTestOptions(Options):
    GROUP = "How tests run"

    test = ListKey(
        20,
        "PATH[::ID]",
        "A test folder, file, class or single test, or XLA's //LABEL[::CASE].",
        label="Tests",
        group=Group.WORKLOAD,
        separator=r"(?<=\.py),",
        replaces=["suite"],
        selects_workload=True,
    )
    suite = NamesKey(
        21,
        "NAME",
        "smoke (the default), quick, multi-gpu, XLA's affected, or one you saved.",
        label="Suite",
        group=Group.WORKLOAD,
        read=readers.lower_case,
        replaces=["test"],
        selects_workload=True,
    )
    suites = SuitesKey(37, "", "Named lists of tests.", label="Saved suites")
    keyword = TextKey(
        22, "EXPR", "Only tests that match, as pytest's -k.", label="Only names", group=Group.WORKLOAD, flag="-k"
    )
    test_timeout = NumberKey[int](23, "SECONDS", "The time limit for one test.", label="Time limit", default=1800)
    retries = NumberKey[int](
        24, "N", "How often a failure is tried again in a fresh process.", label="Retries", default=1, least=0
    )
    test_workers = NumberKey[int | None](
        25, "N", "Test processes at once. By default as many as fit.", label="Processes", default=None, is_personal=True
    )
    pytest_option = ListKey(
        26, "OPT", "Anything else for pytest.", label="For pytest", is_free_text=True, holds_arguments=True
    )
    known_failures = TextKey(
        27, "FILE", "A list of tests that are known to fail.", label="Known to fail", read=readers.path_or_url
    )

    def describe(self) -> str:
        """Return the chosen tests in a few words."""
        parts = [f"{name} suite" for name in self.suite]
        if len(self.test) == 1:
            file, _, name = self.test[0].partition("::")
            parts.append(name or Path(file).name)
        elif self.test:
            are_files = all(test.endswith(".py") for test in self.test)
            parts.append(f"{len(self.test)} test files" if are_files else f"{len(self.test)} chosen tests")
        words = " + ".join(parts) or "smoke suite"
        return f"{words} -k {self.keyword}" if self.keyword else words

    def values_from_settings(self, settings: Settings) -> dict[str, Any]:
        """Copy in a saved suite that holds XLA's tests, or that takes the place of `affected`."""
        saved = self.saved_suites(settings) if self.suite else {}
        used = {name: saved[name] for name in self.suite if name in saved}
        deciding = {name: tests for name, tests in used.items() if name == AFFECTED or any(map(is_xla_test, tests))}
        return {"suites": self.suites | used} if deciding else {}

    def values_for_flags(self) -> dict[str, Any]:
        """Spell out the suites that only the recipe defines."""
        spelled_out = [test for name in self.suite for test in self.suites.get(name, [])]
        others = [name for name in self.suite if name not in self.suites]
        return {"test": [*self.test, *spelled_out], "suite": others, "suites": {}}

    def saved_suites(self, settings: Settings) -> dict[str, list[str]]:
        return JaxTestOptions.suites.parse(settings.suites, Path()) | self.suites

    @property
    def suites_beside_named_tests(self) -> list[str]:
        """The suites that stay when tests are named. "quick" limits each test's cases, and so decides their ids."""
        return [suite for suite in self.suite if suite == "quick"]
