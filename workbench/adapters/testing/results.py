"""Test results, as a file that is only ever appended to and that can be read while it grows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from workbench.base.redaction import public_json
from workbench.base.storage import refuse_newer_lines
from workbench.base.text import one_line
from workbench.base.vocabulary import Outcome

# The format of a results file, which its Asked and Collected lines carry.
FORMAT = 1
FAILURES = (Outcome.FAILED, Outcome.CRASHED, Outcome.TIMED_OUT, Outcome.ERROR)
# A file's path and this suffix are the id under which its process's failure after the last test is recorded.
AT_EXIT = "::(exit)"


def file_of(test: str) -> str:
    """Return the file in a test's id. A Python file's own name may hold `::`."""
    path, separator, _ = f"{test}::".partition(".py::")
    return f"{path}.py" if separator else test.partition("::")[0]


class Counts(msgspec.Struct):
    backend: str
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    crashed: int = 0
    timed_out: int = 0
    flaky: int = 0
    errors: int = 0
    known_failed: int = 0
    not_run: int = 0
    # How many of all these came from Bazel's cache, and did not run now. It is left out where none did.
    cached: int | msgspec.UnsetType = msgspec.UNSET

    @property
    def failures(self) -> int:
        return self.failed + self.crashed + self.timed_out + self.errors

    def by_outcome(self) -> dict[str, int]:
        """Return the counts that are not 0, by the names of their fields."""
        fields = msgspec.structs.asdict(self)
        return {name: count for name, count in fields.items() if name not in ("backend", "cached") and count}

    def summary(self) -> str:
        """Return words such as "95 passed, 1 timed out"."""
        parts = [f"{count:,} {name.replace('_', ' ')}" for name, count in self.by_outcome().items()]
        cached = f" ({self.cached:,} cached)" if self.cached else ""
        return (", ".join(parts) or "none") + cached


class Result(msgspec.Struct, tag="result"):
    id: str
    outcome: Outcome
    seconds: float = 0.0
    message: str = ""
    output: str = ""
    attempts: int = 1
    # For a test that did not pass: the shell command that repeats it without the workbench.
    command: str = ""
    # The signal that its process died of, such as SIGSEGV.
    signal: str = ""
    # It was asked for by a name that matches no test.
    missing: bool = False
    # Bazel had the result from an earlier run of the very same program.
    cached: bool = False

    @property
    def file(self) -> str:
        return file_of(self.id)

    @property
    def pytest_id(self) -> str:
        """The id to give pytest in order to repeat this test."""
        return self.id.removesuffix(AT_EXIT)


class Asked(msgspec.Struct, tag="asked"):
    """By file, the names that were asked for. Each counts as one test that has not run, until its file is collected."""

    files: dict[str, list[str]]
    format: int = FORMAT


class Collected(msgspec.Struct, tag="collected"):
    """The tests that take the place of what was asked of `file`."""

    tests: list[str]
    format: int = FORMAT
    file: str = ""


class Evidence(msgspec.Struct, tag="evidence"):
    """Where JAX really ran in one test process. `problem` says why that is not the installed wheels on the backend."""

    backend: str | None
    devices: list[str]
    platform_version: str
    jax: str
    libraries: list[str]
    masks: dict[str, str]
    problem: str | None
    file: str = ""


Event = Result | Asked | Collected | Evidence
_decoder = msgspec.json.Decoder(Event)


class Results:
    """Every test that was asked for, with exactly one outcome: `not_run` until another arrives."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tests: dict[str, Result] = {}
        self.evidence: list[Evidence] = []
        self._outcomes: Counter[Outcome] = Counter()
        # By file, the names that stand in for its tests until it is collected.
        self._uncollected: dict[str, list[str]] = {}
        self._cached: set[str] = set()
        self._position = 0

    def append(self, event: Event) -> None:
        with self.path.open("ab") as file:
            file.write(public_json(event) + b"\n")
        self._apply(event)

    def read_new(self) -> bool:
        """Take in the lines that were appended since the last call, and return whether there were any."""
        before = self._position
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self._position)
            for line in file:
                if not line.endswith(b"\n"):
                    # The writer is still in the middle of this line.
                    break
                if self._position == 0:
                    refuse_newer_lines(self.path, line, FORMAT)
                self._position += len(line)
                with suppress(msgspec.DecodeError):
                    self._apply(_decoder.decode(line))
        return self._position != before

    def _apply(self, event: Event) -> None:
        match event:
            case Result():
                self._set_result(event)
            case Evidence():
                self.evidence.append(event)
            case Asked():
                self._uncollected |= event.files
                for names in event.files.values():
                    self._add_not_run(names)
            case Collected():
                for name in self._uncollected.pop(event.file, []):
                    if stand_in := self.tests.pop(name, None):
                        self._outcomes[stand_in.outcome] -= 1
                self._add_not_run([test for test in event.tests if test not in self.tests])

    def _add_not_run(self, tests: list[str]) -> None:
        for test in tests:
            self._set_result(Result(test, Outcome.NOT_RUN, attempts=0))

    def _set_result(self, result: Result) -> None:
        if earlier := self.tests.get(result.id):
            self._outcomes[earlier.outcome] -= 1
        self.tests[result.id] = result
        self._outcomes[result.outcome] += 1
        if result.cached:
            self._cached.add(result.id)

    def counts(self, backend: str) -> Counts:
        """Return the number of tests with each outcome, for a run that asked for `backend`."""
        return Counts(
            backend=self._backend_used(backend),
            passed=self._outcomes[Outcome.PASSED],
            failed=self._outcomes[Outcome.FAILED],
            skipped=self._outcomes[Outcome.SKIPPED],
            crashed=self._outcomes[Outcome.CRASHED],
            timed_out=self._outcomes[Outcome.TIMED_OUT],
            flaky=self._outcomes[Outcome.FLAKY],
            errors=self._outcomes[Outcome.ERROR],
            known_failed=self._outcomes[Outcome.KNOWN_FAILED],
            not_run=self._outcomes[Outcome.NOT_RUN],
            cached=len(self._cached) or msgspec.UNSET,
        )

    def _backend_used(self, wanted: str) -> str:
        """Return `wanted`, unless a test process found itself on another backend."""
        for evidence in self.evidence:
            if evidence.backend != wanted:
                return evidence.backend or "none"
        return wanted

    def with_outcome(self, *outcomes: Outcome) -> list[Result]:
        return [result for result in self.tests.values() if result.outcome in outcomes]

    def by_file(self) -> dict[str, list[Result]]:
        files = defaultdict(list)
        for result in self.tests.values():
            files[result.file].append(result)
        return dict(files)

    def mostly_skipped(self) -> list[str]:
        """Return a warning for each file that skipped more than half of its tests, with the commonest reasons."""
        warnings = []
        for file, results in self.by_file().items():
            reasons = Counter(one_line(result.message)[:120] for result in results if result.outcome == Outcome.SKIPPED)
            if reasons.total() * 2 > len(results):
                why = "; ".join(f"{reason} ({count})" for reason, count in reasons.most_common(3))
                warnings.append(f"{file} skipped {reasons.total()} of {len(results)} tests: {why}")
        return warnings


def read_results(path: Path) -> Results:
    results = Results(path)
    results.read_new()
    return results


def by_cause(failures: Iterable[Result]) -> list[tuple[str, list[Result]]]:
    """Group failures whose headlines differ only in their numbers. Return each group by its headline, largest first."""
    groups = defaultdict(list)
    for result in failures:
        without_numbers = re.sub(r"0x[0-9a-f]+|\d+", "N", headline(result))
        groups[result.outcome, without_numbers].append(result)
    return [(headline(group[0]), group) for group in sorted(groups.values(), key=len, reverse=True)]


def first_failure(failures: Iterable[Result]) -> Result | None:
    """Return the first of the tests that failed for the commonest cause."""
    groups = by_cause(failures)
    return groups[0][1][0] if groups else None


def headline(result: Result) -> str:
    """Return the start of a result's message, as one short line."""
    lines = [one_line(line) for line in result.message.splitlines() if line.strip()]
    if not lines:
        return ""
    # NumPy's assertions start with a line that holds only the exception's name.
    line_count = 2 if lines[0].endswith(":") else 1
    return " ".join(lines[:line_count])[:200]
