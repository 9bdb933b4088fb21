"""What changed between two runs: in their tests, and in what they were made from."""

from contextlib import suppress
from itertools import islice

import msgspec

from workbench.errors import BadInput
from workbench.logs.training import CURVES, Training, read_steps
from workbench.recipe.model import SOURCE_KEYS
from workbench.recipe.writing import chosen_values
from workbench.runs.folder import RunFolder, list_runs
from workbench.runs.record import CommandResult, Record
from workbench.runs.summary import training_charts
from workbench.settings import Home
from workbench.testing.results import FAILURES, read_results
from workbench.text import MARKS, duration

# A test is slower when it takes this many times as long, and at least this many seconds more.
SLOWER_FACTOR, SLOWER_SECONDS = 1.5, 1.0
_BAD = (*FAILURES, "known_failed")
_GOOD = ("passed", "flaky")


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

    @property
    def trainings(self) -> list[Training]:
        found = [command.training for command in self.commands or () if command.training]
        return found if len(found) == 2 else []

    def step_time_change(self) -> str:
        old, new = self.trainings
        if not (old.median_seconds and new.median_seconds and old.quartiles and new.quartiles):
            return "too few steps to compare"
        overlap = old.quartiles[0] <= new.quartiles[1] and new.quartiles[0] <= old.quartiles[1]
        change = new.median_seconds / old.median_seconds - 1
        return f"step time {change:+.1%}, {'within' if overlap else 'beyond'} the spread"

    def groups(self) -> dict[str, list[str]]:
        return {
            "newly failing": self.newly_failing,
            "fixed": self.fixed,
            "newly skipped": self.newly_skipped,
            "slower": self.slower,
        }

    def summary(self) -> str:
        if self.commands:
            ended = (
                "it ended alike"
                if self.commands[0].exit_code == self.commands[1].exit_code
                else f"there, {self.commands[0].summary()}"
            )
            return f"Against run {self.before}: {self.step_time_change() if self.trainings else ended}."
        changes = ", ".join(f"{len(tests):,} {name}" for name, tests in self.groups().items() if tests)
        return f"Against run {self.before}: {changes or 'no test changed'}."

    def lines(self, home: Home, width: int) -> list[tuple[str, str]]:
        """The whole comparison, each line with the status that it is about."""
        lines = [("heading", f"Run {self.after}. {self.summary()}")]
        for number, command in zip((self.before, self.after), self.commands or (), strict=False):
            lines.append(("", f"  Run {number}: {command.summary()}"))
        if self.trainings:
            warm_ups = " and ".join(dict.fromkeys(str(training.warm_up) for training in self.trainings))
            lines.append(("muted", f"  Times leave out the first {warm_ups} steps."))
            runs = {
                f"run {number}: ": read_steps(RunFolder(home, number).steps) for number in (self.before, self.after)
            }
            for name in CURVES:
                lines += [("", ""), *(("primary", line) for line in training_charts(runs, [name], width, 7))]
        for (name, tests), status in zip(
            self.groups().items(), ("failed", "passed", "skipped", "warning"), strict=True
        ):
            lines += [("", ""), ("heading", name.capitalize())] if tests else []
            for test in tests:
                times = " → ".join(map(duration, self.seconds[test])) if name == "slower" else ""
                lines.append((status, f"  {MARKS[status]} {test}  {times}".rstrip()))
        lines += [("", ""), ("heading", "What differed" if self.differences else "Nothing else differed.")]
        return lines + [("", f"  {entry.what}: {entry.before} → {entry.after}") for entry in self.differences]


def compare_runs(home: Home, before: Record, after: Record) -> Comparison:
    commands = (before.command, after.command) if before.command and after.command else None
    for record in (before, after):
        if record.tests is None and commands is None:
            raise BadInput(f"Run {record.id} ran no tests.", "Compare two runs of tests, or two runs of a command.")
    old, new = (read_results(RunFolder(home, record.id).results).tests for record in (before, after))
    was = {test: result.outcome for test, result in old.items()}
    slower = {
        test: (old[test].seconds, result.seconds)
        for test, result in new.items()
        if result.outcome == was.get(test) == "passed"
        and result.seconds > max(old[test].seconds * SLOWER_FACTOR, old[test].seconds + SLOWER_SECONDS)
    }
    return Comparison(
        before.id,
        after.id,
        newly_failing=[
            test for test, result in new.items() if result.outcome in FAILURES and was.get(test) not in _BAD
        ],
        fixed=[test for test, result in new.items() if result.outcome == "passed" and was.get(test) in _BAD],
        newly_skipped=[
            test for test, result in new.items() if result.outcome == "skipped" and was.get(test) in (*_GOOD, *_BAD)
        ],
        slower=sorted(slower, key=lambda test: slower[test][0] - slower[test][1]),
        differences=_differences(_facts(home, before), _facts(home, after)),
        seconds=slower,
        commands=commands,
    )


def against_last_comparable(home: Home, record: Record) -> Comparison | None:
    """Against the newest earlier run that finished the same choice of tests on the same backend."""
    if not (record.tests or record.command) or record.is_live:
        return None
    earlier = (other for other in list_runs(home) if other.id < record.id)
    for other in islice(earlier, 200):
        if (
            other.selection == record.selection
            and (other.tests or other.command)
            and other.status in ("passed", "failed")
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
    for key, value in chosen_values(record.recipe).items():
        if key not in SOURCE_KEYS:
            facts[f"recipe {key}"] = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    facts |= {f"{wheel.kind} wheel": f"{wheel.name.version} {wheel.sha256[:10]}" for wheel in record.wheels}
    with suppress(OSError):
        packages = (line.partition("==") for line in RunFolder(home, record.id).packages.read_text().split())
        facts |= {f"package {name}": version for name, _, version in packages}
    return facts


def _differences(before: dict[str, str], after: dict[str, str]) -> list[Difference]:
    pairs = {what: (before.get(what) or "none", after.get(what) or "none") for what in before | after}
    return [Difference(what, *pair) for what, pair in pairs.items() if pair[0] != pair[1]]
