"""The recipe keys that choose JAX's tests, and say how they run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput
from workbench.base.settings import Settings
from workbench.engine.recipe import readers
from workbench.engine.recipe.keys import Key, ListKey, NamesKey, NumberKey, Options, TextKey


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
    test = ListKey(
        20,
        "PATH[::ID]",
        "A test folder, file, class or single test.",
        separator=r"(?<=\.py),",
        replaces=["suite"],
        selects_workload=True,
    )
    suite = NamesKey(
        21,
        "NAME",
        "smoke (the default), quick, multi-gpu, or one you saved.",
        read=readers.lower_case,
        replaces=["test"],
        selects_workload=True,
    )
    suites = SuitesKey(37, "", "Named lists of tests.")
    keyword = TextKey(22, "EXPR", "Only tests that match, as pytest's -k.", flag="-k")
    test_timeout = NumberKey[int](23, "SECONDS", "The time limit for one test.", default=1800)
    retries = NumberKey[int](24, "N", "How often a failure is tried again in a fresh process.", default=1, least=0)
    test_workers = NumberKey[int | None](
        25, "N", "Test processes at once. By default as many as fit.", default=None, is_personal=True
    )
    pytest_option = ListKey(26, "OPT", "Anything else for pytest.", is_free_text=True, holds_arguments=True)
    known_failures = TextKey(27, "FILE", "A list of tests that are known to fail.", read=readers.path_or_url)

    def values_for_flags(self) -> dict[str, Any]:
        """Spell out the suites that only the recipe defines."""
        spelled_out = [test for name in self.suite for test in self.suites.get(name, [])]
        others = [name for name in self.suite if name not in self.suites]
        return {"test": [*self.test, *spelled_out], "suite": others, "suites": {}}

    def saved_suites(self, settings: Settings) -> dict[str, list[str]]:
        return JaxTestOptions.suites.parse(settings.suites, Path()) | self.suites
