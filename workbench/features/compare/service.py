"""What changed between two runs: in their tests, and in what they were made from."""

from collections import defaultdict
from contextlib import suppress
from itertools import islice

import msgspec

from workbench.adapters.testing.results import AT_EXIT, FAILURES, Result, file_of, read_results
from workbench.base.errors import BadInput
from workbench.base.measure.training import CURVES, Training, read_steps
from workbench.base.settings import Home
from workbench.base.text import MARKS, duration
from workbench.base.vocabulary import Status
from workbench.engine.recipe.model import SOURCE_KEYS
from workbench.engine.records.baselines import baseline_runs
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import CommandResult, Record
from workbench.engine.records.summary import training_charts

# A test is slower when it takes this many times as long, and at least this many seconds more.
SLOWER_FACTOR, SLOWER_SECONDS = 1.5, 1.0
_BAD = (*FAILURES, "known_failed")
_GOOD = ("passed", "flaky")
# By the title of each group of tests, the status that it is drawn in.
_STATUSES = {
    "newly failing": "failed", "no longer run": "not_run", "fixed": "passed", "newly skipped": "skipped",
    "slower": "warning", "with another outcome": "warning",
}  # fmt: skip


class Difference(msgspec.Struct):
    what: str
    before: str
    after: str


class Comparison(msgspec.Struct):
    before: int
    after: int
    newly_failing: list[str]
    fixed: list[str]
    newly_skipped: list[str]
    slower: list[str]
    differences: list[Difference]
    seconds: dict[str, tuple[float, float]]
    # For runs of a command: how each one ended, with its step times.
    commands: tuple[CommandResult, CommandResult] | None = None
    # Tests that ran before, and that the later run did not reach or does not have.
    no_longer_run: list[str] = []
    # Any other change, such as from passed to flaky: by test, its two outcomes.
    other_outcomes: dict[str, tuple[str, str]] = {}
    statuses: tuple[str, str] = ("", "")
    # The runs that only compiled, and those whose records are too old to hold their variables.
    offline: list[int] = []
    variables_unknown: list[int] = []

    @property
    def trainings(self) -> list[Training]:
        """Both runs' training steps, or neither's. An offline run's times are not a GPU's."""
        found = [command.training for command in self.commands or () if command.training]
        return found if len(found) == 2 and not self.offline else []

    def step_time_change(self) -> str:
        """Give figures and no verdict: steps vary less within one run than between two runs of the same build."""
        old, new = (training.median_seconds for training in self.trainings)
        if not (old and new):
            return "too few steps to compare"
        return f"step time {new / old - 1:+.1%} (median {old:.4g}s → {new:.4g}s, one run each)"

    def groups(self) -> dict[str, list[str]]:
        return {
            "newly failing": self.newly_failing,
            "no longer run": self.no_longer_run,
            "fixed": self.fixed,
            "newly skipped": self.newly_skipped,
            "slower": self.slower,
            "with another outcome": list(self.other_outcomes),
        }

    def summary(self) -> str:
        if self.commands:
            changes = self._command_changes(*self.commands)
        elif self.offline:
            changes = self._status_change() or f"both {self.statuses[0]}"
        else:
            counts = [f"{len(tests):,} {name}" for name, tests in self.groups().items() if tests]
            changes = ", ".join(counts) or "no test changed"
        summary = f"Against run {self.before}: {changes}."
        if self.offline:
            summary += f" {_runs(self.offline)} only compiled, offline: nothing ran on a GPU, so no speed is compared."
        return summary

    def _status_change(self) -> str:
        old, new = self.statuses
        return "" if old == new else f"that run's status is {old}, and this one's {new}"

    def _command_changes(self, old: CommandResult, new: CommandResult) -> str:
        changes = []
        if _ending(old) != _ending(new):
            changes.append(f"there, {old.summary()}")
        elif status_change := self._status_change():
            changes.append(status_change)
        if self.trainings:
            changes.append(self.step_time_change())
        return "; ".join(changes) or "it ended alike"

    def lines(self, home: Home, width: int) -> list[tuple[str, str]]:
        """The whole comparison, each line with the status that it is about."""
        lines = [("heading", f"Run {self.after}. {self.summary()}")]
        for number, command in zip((self.before, self.after), self.commands or (), strict=False):
            if number in self.offline:
                ending = msgspec.structs.replace(command, training=None).summary()
                lines.append(("", f"  Run {number}, compiled only: {ending}"))
            else:
                lines.append(("", f"  Run {number}: {command.summary()}"))
        return lines + self._training_lines(home, width) + self._test_lines() + self._difference_lines()

    def _training_lines(self, home: Home, width: int) -> list[tuple[str, str]]:
        if not self.trainings:
            return []
        warm_ups = " and ".join(dict.fromkeys(str(training.warm_up) for training in self.trainings))
        lines = [
            ("muted", f"  Times leave out the first {warm_ups} steps."),
            ("muted", "  Two runs of one build differ too, so one run each can't tell a change from noise."),
        ]
        runs = {f"run {number}: ": read_steps(RunFolder(home, number).steps) for number in (self.before, self.after)}
        for name in CURVES:
            lines += [("", ""), *(("primary", line) for line in training_charts(runs, [name], width, 7))]
        return lines

    def _test_lines(self) -> list[tuple[str, str]]:
        details = {test: " → ".join(map(duration, pair)) for test, pair in self.seconds.items()}
        details |= {test: " → ".join(pair).replace("_", " ") for test, pair in self.other_outcomes.items()}
        lines = []
        for name, tests in self.groups().items():
            if tests:
                lines += [("", ""), ("heading", name.capitalize())]
            status = _STATUSES[name]
            lines += [(status, f"  {MARKS[status]} {test}  {details.get(test, '')}".rstrip()) for test in tests]
        return lines

    def _difference_lines(self) -> list[tuple[str, str]]:
        if self.differences:
            heading = "What differed"
        elif self.variables_unknown:
            heading = "No difference was recorded."
        else:
            heading = "Nothing else differed."
        lines = [("", ""), ("heading", heading)]
        lines += [("", f"  {entry.what}: {entry.before} → {entry.after}") for entry in self.differences]
        if self.variables_unknown:
            runs = _runs(self.variables_unknown)
            lines.append(("warning", f"  {runs} did not record variables such as XLA_FLAGS, so those may differ."))
        return lines


def _runs(numbers: list[int]) -> str:
    return f"Run {numbers[0]}" if len(numbers) == 1 else f"Runs {numbers[0]} and {numbers[1]}"


def _ending(command: CommandResult) -> tuple[object, ...]:
    has_nan = command.training is not None and command.training.nan_step is not None
    return command.exit_code, command.timed_out, command.could_not_start, has_nan


def compare_runs(home: Home, before: Record, after: Record) -> Comparison:
    commands = (before.command, after.command) if before.command and after.command else None
    records = {record.id: record for record in (before, after)}
    offline = [number for number, record in records.items() if not record.executed]
    # An offline run has no tests, so there are none to hold against the other run's.
    old, new = ({}, {}) if offline or commands else (_tests_of(home, before), _tests_of(home, after))
    slower = _slower(old, new)
    changed = _by_change(old, new)
    return Comparison(
        before.id,
        after.id,
        newly_failing=changed["newly failing"],
        fixed=changed["fixed"],
        newly_skipped=changed["newly skipped"],
        slower=list(slower),
        differences=_differences(_facts(home, before), _facts(home, after)) + _variable_differences(before, after),
        seconds=slower,
        commands=commands,
        no_longer_run=changed["no longer run"],
        other_outcomes={test: (old[test].outcome, new[test].outcome) for test in changed["other"]},
        statuses=(before.status, after.status),
        offline=offline,
        variables_unknown=[number for number, record in records.items() if record.variables is None],
    )


def _tests_of(home: Home, record: Record) -> dict[str, Result]:
    if record.tests is None:
        raise BadInput(f"Run {record.id} ran no tests.", "Compare two runs of tests, or two runs of a command.")
    return read_results(RunFolder(home, record.id).results).tests


def _by_change(old: dict[str, Result], new: dict[str, Result]) -> defaultdict[str, list[str]]:
    changed = defaultdict(list)
    for test in new | old:
        was = old[test].outcome if test in old else None
        now = new[test].outcome if test in new else None
        # A file's own error, at collection or at exit, has no result once it is gone.
        if now is None and (test == file_of(test) or test.endswith(AT_EXIT)) and was in _BAD:
            has_run = any(file_of(test) == result.file and result.outcome in _GOOD for result in new.values())
            changed["fixed" if has_run else "no longer run"].append(test)
        elif was != now:
            changed[_change(was, now)].append(test)
    return changed


def _change(was: str | None, now: str | None) -> str:
    """Name the change between two different outcomes, or return "" for none that matters. None is an absent test."""
    has_run = was in (*_GOOD, *_BAD)
    if now in FAILURES and was not in _BAD:
        return "newly failing"
    if now in (None, "not_run") and has_run:
        return "no longer run"
    if now == "passed" and was in _BAD:
        return "fixed"
    if now == "skipped" and has_run:
        return "newly skipped"
    return "other" if was and now else ""


def _slower(old: dict[str, Result], new: dict[str, Result]) -> dict[str, tuple[float, float]]:
    """Return both times of each test that passed twice and became slower, largest loss first."""
    slower = {}
    for test in new:
        if test in old and old[test].outcome == new[test].outcome == "passed":
            before, after = old[test].seconds, new[test].seconds
            if after > max(before * SLOWER_FACTOR, before + SLOWER_SECONDS):
                slower[test] = (before, after)
    return dict(sorted(slower.items(), key=lambda entry: entry[1][0] - entry[1][1]))


def against_last_comparable(home: Home, record: Record) -> Comparison | None:
    """Against the newest earlier run that finished the same choice of tests on the same backend."""
    if not (record.tests or record.command) or record.is_live:
        return None
    earlier = (other for other in baseline_runs(home, record.study) if other.id < record.id)
    for other in islice(earlier, 200):
        if (
            other.selection == record.selection
            and (other.tests or other.command)
            and other.status in (Status.PASSED, Status.FAILED)
        ):
            return compare_runs(home, other, record)
    return None


def _facts(home: Home, record: Record) -> dict[str, str]:
    facts = {
        name: source.commit[:10] + (f" with edits {(source.tree or '')[:7]}" if source.edited else "")
        for name, source in record.sources.items()
        if source
    }
    facts |= {"ROCm": record.rocm, "targets": ",".join(record.targets), "host": record.host}
    for key, value in record.recipe.chosen_values().items():
        if key not in SOURCE_KEYS:
            facts[f"recipe {key}"] = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    facts |= {f"{wheel.kind} wheel": f"{wheel.name.version} {wheel.sha256[:10]}" for wheel in record.wheels}
    facts |= {f"compiled {program.name} for {program.target}": program.summary() for program in record.compiled or ()}
    with suppress(OSError):
        packages = (line.partition("==") for line in RunFolder(home, record.id).packages.read_text().split())
        facts |= {f"package {name}": version for name, _, version in packages}
    return facts


def _differences(before: dict[str, str], after: dict[str, str]) -> list[Difference]:
    pairs = {what: (before.get(what) or "none", after.get(what) or "none") for what in before | after}
    return [Difference(what, *pair) for what, pair in pairs.items() if pair[0] != pair[1]]


def _variable_differences(before: Record, after: Record) -> list[Difference]:
    if before.variables is None or after.variables is None:
        return []
    old, new = before.variables, after.variables
    names = sorted(name for name in old | new if old.get(name) != new.get(name))
    return [Difference(f"variable {name}", _shown(old.get(name)), _shown(new.get(name))) for name in names]


def _shown(value: str | None) -> str:
    """Tell an empty variable from one that is not set: an empty device mask hides every GPU."""
    return "unset" if value is None else value or '""'
