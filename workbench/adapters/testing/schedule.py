"""Which tests a free lane takes next. Each process serves one file, so that files never affect each other."""

from collections import defaultdict, deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from workbench.adapters.testing.results import file_of

_UNKNOWN_TEST_SECONDS = 0.02
# A test that was never timed is taken to last as long as the mean of this many before it.
_RECENT_TESTS = 50
# A helper is worth starting when the tests that are left would take this many times as long as its start.
_HELP_THRESHOLD = 1.5


@dataclass(eq=False)
class Batch:
    """Tests of one file, for one process.

    A free lane can help with a long batch. It starts a helper batch, which is empty until its process has collected
    the file, and which then takes half of what is left.
    """

    file: str
    tests: deque[str] = field(default_factory=deque)
    # No process has collected the file yet, so its tests are unknown.
    needs_collecting: bool = False
    is_retry: bool = False
    # For a helper that is still starting, the batch that it came to help.
    helps: "Batch | None" = None
    helpers_starting: int = 0
    # How long its process took to collect the file, or 0 while it has not. Only then can the batch get a helper.
    startup_seconds: float = 0.0
    # How long each of its finished tests took.
    test_seconds: list[float] = field(default_factory=list)


class Schedule:
    """The batches that are waiting and running. It is not thread-safe: the runner calls it under its own lock."""

    def __init__(self, batches: list[Batch], earlier_seconds: Mapping[str, float]) -> None:
        self.waiting = deque(batches)
        self.running: list[Batch] = []
        self._earlier_seconds = earlier_seconds

    @property
    def is_done(self) -> bool:
        return not self.waiting and not self.running

    def take(self) -> Batch | None:
        """Return a waiting batch, or else a helper for the longest running one, or None when neither is called for."""
        batch = self.waiting.popleft() if self.waiting else self._new_helper()
        if batch:
            self.running.append(batch)
        return batch

    def _new_helper(self) -> Batch | None:
        candidates = [batch for batch in self.running if self._is_worth_helping(batch)]
        if not candidates:
            return None
        longest = max(candidates, key=self._seconds_left)
        longest.helpers_starting += 1
        return Batch(longest.file, helps=longest)

    def share(self, helper: Batch) -> None:
        """Give a helper that has started the later half of its file's longest batch. Any other batch is left alone."""
        if helper.helps is None:
            return
        helper.helps.helpers_starting -= 1
        helper.helps = None
        # The batch that it came to help may have shrunk or ended while it started.
        same_file = [batch for batch in self.running if batch.file == helper.file and not batch.is_retry]
        longest = max(same_file, key=self._seconds_left)
        if longest is helper:
            return
        # Neighbouring tests stay together, since they share compiled programs.
        seconds_to_move = self._seconds_left(longest) / 2
        while longest.tests and seconds_to_move > 0:
            test = longest.tests.pop()
            helper.tests.appendleft(test)
            seconds_to_move -= self._earlier_seconds.get(test) or _usual_seconds(longest)

    def finish(self, batch: Batch) -> None:
        """Note that a batch's process has ended. The tests that it left undone go first to a fresh one."""
        self.running.remove(batch)
        if batch.helps:
            batch.helps.helpers_starting -= 1
        if batch.tests:
            self.waiting.appendleft(Batch(batch.file, deque(batch.tests), is_retry=batch.is_retry))
            batch.tests.clear()

    def retry(self, file: str, test: str) -> None:
        """Queue a failed test to run again, with any others of its file that are waiting for a retry."""
        for batch in self.waiting:
            if batch.is_retry and batch.file == file:
                batch.tests.append(test)
                return
        self.waiting.append(Batch(file, deque([test]), is_retry=True))

    def _seconds_left(self, batch: Batch) -> float:
        usual = _usual_seconds(batch)
        return sum(self._earlier_seconds.get(test) or usual for test in batch.tests)

    def _is_worth_helping(self, batch: Batch) -> bool:
        if batch.is_retry or not batch.startup_seconds or not batch.tests:
            return False
        seconds_per_process = self._seconds_left(batch) / (1 + batch.helpers_starting)
        return seconds_per_process > _HELP_THRESHOLD * batch.startup_seconds


def _usual_seconds(batch: Batch) -> float:
    """Return how long a test of this batch that was never timed is likely to take."""
    recent = batch.test_seconds[-_RECENT_TESTS:]
    return sum(recent) / len(recent) if recent else _UNKNOWN_TEST_SECONDS


def longest_first(
    sizes: Mapping[str, int], earlier_seconds: Mapping[str, float], urgent: Collection[str] = ()
) -> list[str]:
    """Return the files of `sizes` in the order to start them.

    Files with an urgent test come first. Then come those that were never timed, largest first, and then the slowest.
    """
    file_seconds: defaultdict[str, float] = defaultdict(float)
    for test, seconds in earlier_seconds.items():
        file_seconds[file_of(test)] += seconds
    never_timed = sorted((file for file in sizes if file not in file_seconds), key=sizes.__getitem__, reverse=True)
    timed = sorted((file for file in sizes if file in file_seconds), key=file_seconds.__getitem__, reverse=True)
    urgent_files = {file_of(test) for test in urgent}
    return sorted([*never_timed, *timed], key=lambda file: file not in urgent_files)
