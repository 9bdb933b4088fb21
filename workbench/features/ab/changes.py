"""The tests and stages whose outcome differs between the sides, and whether a repeat confirms each."""

from workbench.adapters.testing.results import AT_EXIT, file_of, read_results
from workbench.base.settings import Home
from workbench.engine.records.folder import RunFolder
from workbench.features.ab.model import Changed, Experiment, Purpose, SideName, Trial
from workbench.features.compare.model import Change
from workbench.features.compare.service import ResultsById, tests_by_change

_CHANGES = (Change.NEWLY_FAILING, Change.FIXED, Change.NO_LONGER_RUN, Change.NEWLY_SKIPPED)


def changed_stage(experiment: Experiment, *purposes: Purpose) -> list[Changed]:
    """Return the stage that fails on one side alone, if there is one. It is confirmed once it has done so twice."""
    a, b = experiment.latest(*purposes).values()
    if bool(a.failed_stage) == bool(b.failed_stage):
        return []
    failed = b if b.failed_stage else a
    is_confirmed = None
    if failed.fails_for_certain:
        is_confirmed = True
    elif a.purpose == b.purpose == Purpose.REPEAT:
        is_confirmed = bool(experiment.latest(Purpose.FIRST)[failed.side].failed_stage)
    return [Changed(failed.failed_stage, Change.NEWLY_FAILING if failed is b else Change.FIXED, is_confirmed)]


def changed_tests(home: Home, experiment: Experiment) -> list[Changed]:
    """Return the tests whose outcomes differ between the two first runs."""
    a, b = (_results(home, trial) for trial in experiment.latest(Purpose.FIRST).values())
    changed = tests_by_change(a, b)
    return [Changed(test, change) for change in _CHANGES for test in changed[change]]


def tests_to_repeat(home: Home, experiment: Experiment, side: SideName) -> list[str]:
    """Return those of the changed tests that this side has."""
    results = _results(home, experiment.latest(Purpose.FIRST)[side])
    # The error of a whole file has the file's name, and leaves no result on the side where it is fixed.
    known = {*results, *map(file_of, results)}
    names = [changed.name.removesuffix(AT_EXIT) for changed in experiment.changed]
    return [name for name in dict.fromkeys(names) if name in known]


def confirm_tests(home: Home, experiment: Experiment) -> None:
    """Note for each changed test whether the repeats differ in the same way."""
    repeats = experiment.latest(Purpose.REPEAT)
    a, b = (_results(home, repeats[side]) if side in repeats else {} for side in SideName)
    again = {change: set(tests) for change, tests in tests_by_change(a, b).items()}
    for changed in experiment.changed:
        changed.is_confirmed = changed.name in again[changed.change]


def _results(home: Home, trial: Trial) -> ResultsById:
    results = read_results(RunFolder(home, trial.run).results).tests
    # A test that was asked for by name, and that this side lacks, has not failed there.
    return {name: result for name, result in results.items() if not result.missing}
