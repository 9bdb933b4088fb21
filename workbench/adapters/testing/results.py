"""Test results, as a file that is only ever appended to and that can be read while it grows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from workbench.base.redaction import public_json
from workbench.base.text import one_line
from workbench.base.vocabulary import Outcome

# Of the lines of a results file.
FORMAT = 1
FAILURES = (Outcome.FAILED, Outcome.CRASHED, Outcome.TIMED_OUT, Outcome.ERROR)
# Added to a file's path, it names a failure of that file's process after its tests.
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

    def by_outcome(self) -> dict[str, int]:
        return {name: count for name, count in msgspec.structs.asdict(self).items() if name != "backend" and count}

    def summary(self) -> str:
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in self.by_outcome().items()) or "none"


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

    @property
    def file(self) -> str:
        return file_of(self.id)

    @property
    def pytest_id(self) -> str:
        """What to ask pytest for in order to repeat it."""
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
    """What one test process said of itself."""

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
        self._outcomes: Counter[str] = Counter()
        self._uncollected: dict[str, list[str]] = {}
        self._position = 0

    def append(self, event: Event) -> None:
        with self.path.open("ab") as file:
            file.write(public_json(event) + b"\n")
        self._take(event)

    def read_new(self) -> bool:
        """Take in what was appended since the last call. False when there was nothing."""
        before = self._position
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self._position)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._position += len(line)
                with suppress(msgspec.DecodeError):
                    self._take(_decoder.decode(line))
        return self._position != before

    def _take(self, event: Event) -> None:
        if isinstance(event, Evidence):
            self.evidence.append(event)
        elif isinstance(event, Asked):
            self._uncollected |= event.files
            for names in event.files.values():
                for name in names:
                    self._take(Result(name, Outcome.NOT_RUN, attempts=0))
        elif isinstance(event, Collected):
            for name in self._uncollected.pop(event.file, []):
                if asked := self.tests.pop(name, None):
                    self._outcomes[asked.outcome] -= 1
            for test in event.tests:
                if test not in self.tests:
                    self._take(Result(test, Outcome.NOT_RUN, attempts=0))
        else:
            if earlier := self.tests.get(event.id):
                self._outcomes[earlier.outcome] -= 1
            self.tests[event.id] = event
            self._outcomes[event.outcome] += 1

    def counts(self, backend: str) -> Counts:
        """`backend` is what was asked for. What the test processes said overrules it."""
        seen = next((found.backend or "none" for found in self.evidence if found.backend != backend), backend)
        return Counts(seen, **{"errors" if name == "error" else name: count for name, count in self._outcomes.items()})

    def with_outcome(self, *outcomes: str) -> list[Result]:
        return [result for result in self.tests.values() if result.outcome in outcomes]

    def by_file(self) -> dict[str, list[Result]]:
        files = defaultdict(list)
        for result in self.tests.values():
            files[result.file].append(result)
        return dict(files)

    def mostly_skipped(self) -> list[str]:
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
    """Failures whose messages differ only in their numbers, largest group first."""
    groups = defaultdict(list)
    for result in failures:
        groups[result.outcome, re.sub(r"0x[0-9a-f]+|\d+", "N", headline(result))].append(result)
    return [(headline(group[0]), group) for group in sorted(groups.values(), key=len, reverse=True)]


def headline(result: Result) -> str:
    lines = [one_line(line) for line in result.message.splitlines() if line.strip()]
    # NumPy's assertions start with a line that holds only the exception's name.
    return " ".join(lines[: 2 if lines and lines[0].endswith(":") else 1])[:200]
