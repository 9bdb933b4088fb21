"""Which tests a free lane takes next. Each process serves one file, so that files never affect each other."""

from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from workbench.adapters.testing.results import file_of

_UNKNOWN_TEST_SECONDS = 0.02


@dataclass(eq=False)
class Batch:
    """Tests of one file for one process. `tests` is None until the file has been collected."""

    file: str
    tests: deque[str] | None = None
    is_retry: bool = False
    # A helper takes its share from this batch, but only once it has started and is ready to run them.
    helps: "Batch | None" = None
    helpers_starting: int = 0
    startup_seconds: float = 0.0
    seconds: list[float] = field(default_factory=list)


class Schedule:
    """Not thread-safe: the runner calls it under its own lock."""

    def __init__(self, batches: list[Batch], earlier_seconds: Mapping[str, float]) -> None:
        self.waiting = deque(batches)
        self.running: list[Batch] = []
        self._earlier = earlier_seconds

    @property
    def is_done(self) -> bool:
        return not self.waiting and not self.running

    def take(self) -> Batch | None:
        if self.waiting:
            batch = self.waiting.popleft()
        elif longest := max(filter(self._is_worth_helping, self.running), key=self._seconds_left, default=None):
            longest.helpers_starting += 1
            batch = Batch(longest.file, deque(), helps=longest)
        else:
            return None
        self.running.append(batch)
        return batch

    def share(self, helper: Batch) -> None:
        """Give a helper the later half. Neighbouring tests stay together, since they share compiled programs."""
        owner, helper.helps = helper.helps, None
        if owner is None:
            return
        owner.helpers_starting -= 1
        # The batch that it came to help may have shrunk or ended while it started.
        same_file = [batch for batch in self.running if batch.file == helper.file and not batch.is_retry]
        owner = max(same_file, key=self._seconds_left)
        assert helper.tests is not None
        half = self._seconds_left(owner) / 2
        while owner is not helper and owner.tests and half > 0:
            helper.tests.appendleft(owner.tests.pop())
            half -= self._estimate(owner, helper.tests[0])

    def finish(self, batch: Batch) -> None:
        """What the process left undone goes to a fresh one."""
        self.running.remove(batch)
        if batch.helps:
            batch.helps.helpers_starting -= 1
        if batch.tests:
            self.waiting.appendleft(Batch(batch.file, deque(batch.tests), batch.is_retry))
            batch.tests.clear()

    def retry(self, file: str, test: str) -> None:
        batch = next((batch for batch in self.waiting if batch.is_retry and batch.file == file), None)
        if batch is None:
            self.waiting.append(batch := Batch(file, deque(), is_retry=True))
        assert batch.tests is not None
        batch.tests.append(test)

    def _estimate(self, batch: Batch, test: str) -> float:
        recent = batch.seconds[-50:]
        return self._earlier.get(test) or (sum(recent) / len(recent) if recent else _UNKNOWN_TEST_SECONDS)

    def _seconds_left(self, batch: Batch) -> float:
        usual = self._estimate(batch, "")
        return sum(self._earlier.get(test) or usual for test in batch.tests or ())

    def _is_worth_helping(self, batch: Batch) -> bool:
        if batch.is_retry or not batch.startup_seconds or not batch.tests:
            return False
        return self._seconds_left(batch) / (1 + batch.helpers_starting) > 1.5 * batch.startup_seconds


def longest_first(
    sizes: Mapping[str, int], earlier_seconds: Mapping[str, float], urgent: Collection[str] = ()
) -> list[str]:
    """Files with an urgent test, then those never timed (largest first), then the rest by their earlier time."""
    seconds: dict[str, float] = {}
    for test, took in earlier_seconds.items():
        file = file_of(test)
        seconds[file] = seconds.get(file, 0.0) + took
    urgent_files = set(map(file_of, urgent))
    return sorted(sizes, key=lambda file: (file not in urgent_files, file in seconds, -seconds.get(file, sizes[file])))
