"""Running tests so that nothing is lost: every file and test that was asked for ends with exactly one outcome.

Each lane has a thread, which takes a batch from the schedule, starts a pytest process for it, and feeds it tests.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

import msgspec

from workbench.adapters.host import resources
from workbench.adapters.testing.job import TestJob
from workbench.adapters.testing.lanes import Lane
from workbench.adapters.testing.messages import (
    Attempt,
    CollectionProblem,
    FileCollected,
    Message,
    NextTestWanted,
    SessionFinished,
    TestEnded,
    TestStarted,
)
from workbench.adapters.testing.pytest_process import ProcessEnded, PytestProcess, RunStopped
from workbench.adapters.testing.recorder import Recorder
from workbench.adapters.testing.results import AT_EXIT, FAILURES, Asked, Collected, Counts, Results
from workbench.adapters.testing.schedule import Batch, Schedule, longest_first
from workbench.adapters.testing.selection import match_names, pytest_arguments
from workbench.base.vocabulary import Outcome

# Put before a command, this starts it once another test process has had time for its imports.
_AFTER_A_WHILE = ("/bin/sh", "-c", 'sleep 0.85; exec "$@"', "sh")
# A process may take at least this many seconds to collect its file, and this many to exit after its last test.
_SHORTEST_COLLECTION_LIMIT = 600
_EXIT_LIMIT = 120


@dataclass
class _BatchRun:
    """One pytest process at work on its batch, and how far it has come."""

    process: PytestProcess
    batch: Batch
    lane: Lane
    # The tests that the process was sent and has not reported on. The first is the one that it runs next, or now.
    sent_tests: deque[str] = field(default_factory=deque)
    is_in_test: bool = False
    has_finished: bool = False
    any_failed: bool = False
    test_started: float = field(default_factory=time.monotonic)
    # Where the current test's output starts.
    output_offset: int = 0

    @property
    def has_reported_a_test(self) -> bool:
        return bool(self.batch.test_seconds)


class Runner:
    """Runs a job's tests. `urgent` tests go first, and `earlier_seconds` says how long each test took before."""

    def __init__(
        self,
        job: TestJob,
        results: Results,
        say: Callable[[str], None],
        is_cancelled: Callable[[], bool] = lambda: False,
        earlier_seconds: Mapping[str, float] | None = None,
        urgent: Collection[str] = (),
    ) -> None:
        self.job = job
        self.results = results
        # By the name of each busy lane, what it is running.
        self.activity: dict[str, str] = {}
        # Why the run was stopped, and can't pass whatever its counts say.
        self.problem: str | None = None
        # A process that grows past this many bytes is asked for its stack, in case it is killed for its memory.
        self.memory_alarm = resources.memory() // (2 * len(job.lanes))
        self._say = say
        self._is_cancelled = is_cancelled
        self._earlier_seconds = earlier_seconds or {}
        self._urgent = set(urgent)
        # Guards the results, the recorder and the schedule. An idle lane waits on it for a batch.
        self._lock = threading.Condition()
        self._recorder = Recorder(job, results, say)
        self._schedule = Schedule([], {})
        self._multi_gpu_batches: list[Batch] = []
        self._warm_processes: dict[str, PytestProcess] = {}

    def warm_up(self) -> None:
        """Start processes that import pytest and NumPy, and wait. None of them touches JAX before it gets a file."""
        # The run is waiting for the smoke test just now, so one core is left to that.
        spare_cores = resources.cores() - 1
        for index, lane in enumerate(self.job.lanes[: len(self.job.selection.files)]):
            self._warm_processes[lane.name] = self._start_process(lane, () if index < spare_cores else _AFTER_A_WHILE)

    def run(self) -> None:
        """Run every test: first those for one device, side by side, and then those that need every GPU."""
        job = self.job
        with self._lock:
            self.results.append(Asked(job.selection.names_by_file()))
        sizes = {file: _file_size(os.path.join(job.step.cwd, file)) for file in job.selection.files}
        files = longest_first(sizes, self._earlier_seconds, self._urgent)
        batches = [Batch(file, needs_collecting=True) for file in files]
        self._multi_gpu_batches = [batch for batch in batches if batch.file in job.multi_gpu_files]
        try:
            self._run_batches([batch for batch in batches if batch.file not in job.multi_gpu_files], job.lanes)
            if job.multi_gpu_lane:
                self._run_batches(self._multi_gpu_batches, [job.multi_gpu_lane])
        finally:
            for process in self._warm_processes.values():
                process.close()
            self._recorder.record_unretried_failures()

    def counts(self) -> Counts:
        with self._lock:
            return self.results.counts(self.job.backend)

    def _should_stop(self) -> bool:
        return self.problem is not None or self._is_cancelled()

    def _start_process(self, lane: Lane, prefix: Sequence[str] = ()) -> PytestProcess:
        step = self.job.step_in(lane, [*prefix, *self.job.step.argv])
        return PytestProcess(step, self._should_stop, self.memory_alarm)

    def _run_batches(self, batches: list[Batch], lanes: list[Lane]) -> None:
        self._schedule = Schedule(batches, self._earlier_seconds)
        with ThreadPoolExecutor(len(lanes)) as pool:
            futures = [pool.submit(self._run_lane, lane) for lane in lanes]
            for future in futures:
                future.result()

    def _run_lane(self, lane: Lane) -> None:
        try:
            while batch := self._wait_for_batch():
                self._run_batch(batch, lane)
        except RunStopped:
            pass
        except BaseException as error:
            # Setting the problem stops the other lanes too.
            self.problem = f"The test runner failed: {error}"
            raise

    def _wait_for_batch(self) -> Batch | None:
        """Return the next batch for a free lane, or None when the run is over."""
        with self._lock:
            while not self._schedule.is_done and not self._should_stop():
                if batch := self._schedule.take():
                    return batch
                self._lock.wait(0.2)
        return None

    def _run_batch(self, batch: Batch, lane: Lane) -> None:
        self.activity[lane.name] = f"collecting {batch.file}"
        process = self._warm_processes.pop(lane.name, None) or self._start_process(lane)
        with closing(process):
            run = _BatchRun(process, batch, lane)
            if self._collect(run):
                self._run_tests(run)
        with self._lock:
            del self.activity[lane.name]
            self._schedule.finish(batch)
            self._lock.notify_all()

    def _collect(self, run: _BatchRun) -> bool:
        """Have the process collect its file, and return whether it lived to do so."""
        run.process.send(pytest_arguments(run.batch.file))
        try:
            collected = run.process.receive(max(self.job.timeout, _SHORTEST_COLLECTION_LIMIT))
        except ProcessEnded as ended:
            output = run.process.output()
            message = f"pytest {ended.describe()} before it ran a test."
            if ended.code is not None and ended.code > 0:
                last_line = output.strip().rpartition("\n")[2]
                message = f"{message} {last_line}".strip()
            with self._lock:
                self._fail_batch(run, Attempt(Outcome.ERROR, message, signal=ended.signal_name), output)
            return False
        assert isinstance(collected, FileCollected)
        with self._lock:
            self._on_collected(run, collected)
        return True

    def _on_collected(self, run: _BatchRun, collected: FileCollected) -> None:
        batch = run.batch
        evidence = msgspec.structs.replace(collected.evidence, file=batch.file)
        self.results.append(evidence)
        if batch.needs_collecting:
            tests = self._choose_tests(run, collected)
            self._fill_batch(run, tests, collected.multi_gpu)
        if evidence.problem:
            self._say(f"{run.process.output()}\nERROR: {evidence.problem}")
            self.problem = evidence.problem
            raise RunStopped
        self._schedule.share(batch)
        batch.startup_seconds = collected.startup_seconds
        # A file's test ids can differ from one process to the next, as when a parameter is random.
        known = set(collected.tests)
        for test in [test for test in batch.tests if test not in known]:
            batch.tests.remove(test)
            attempt = Attempt(Outcome.ERROR, "A fresh process did not collect this test again")
            self._recorder.record_final(test, run.lane, attempt, run.process.output())

    def _choose_tests(self, run: _BatchRun, collected: FileCollected) -> list[str]:
        """Return the tests to run from a file's first collection, and record what can't be run."""
        file = run.batch.file
        # A name that -k or -m leaves out is not mistyped, so names are looked up among all of the file's tests.
        named, unmatched = match_names([*collected.tests, *collected.deselected], self.job.selection.files[file])
        selected = set(collected.tests)
        chosen = [test for test in dict.fromkeys(named) if test in selected]
        self.results.append(Collected(chosen, file=file))

        problems = _worst_problem_by_node(collected.problems, file)
        for node, problem in problems.items():
            self._recorder.record_final(node, run.lane, problem)
        for name in unmatched:
            is_explained = any(f"{name}::".startswith(f"{node}::") for node in problems)
            if not is_explained:
                attempt = Attempt(Outcome.ERROR, "No such test was collected", missing=True)
                self._recorder.record_final(name, run.lane, attempt)
        if named and not chosen:
            self._say(f"{file}: -k or another pytest option leaves out every test that was asked for.")
        elif not (named or unmatched or problems):
            self._recorder.record_final(file, run.lane, Attempt(Outcome.SKIPPED, "pytest found no test in this file"))
        return chosen

    def _fill_batch(self, run: _BatchRun, tests: list[str], multi_gpu_tests: list[str]) -> None:
        """Give the batch its tests, urgent ones first, and keep those that need every GPU for the end."""
        if self.job.multi_gpu_lane and self.job.multi_gpu_lane != run.lane:
            needs_every_gpu = set(multi_gpu_tests)
            if later := [test for test in tests if test in needs_every_gpu]:
                self._multi_gpu_batches.append(Batch(run.batch.file, deque(later)))
            tests = [test for test in tests if test not in needs_every_gpu]
        run.batch.tests.extend(test for test in tests if test in self._urgent)
        run.batch.tests.extend(test for test in tests if test not in self._urgent)
        run.batch.needs_collecting = False

    def _fail_batch(self, run: _BatchRun, attempt: Attempt, output: str) -> None:
        """Record the same error for every test of a batch whose process could run none."""
        batch = run.batch
        if batch.helps:
            # The batch that it came to help still has the tests, and should call no more helpers that fail alike.
            batch.helps.startup_seconds = 0.0
        if batch.needs_collecting:
            self.results.append(Collected([], file=batch.file))
            self._recorder.record_final(batch.file, run.lane, attempt, output)
        while batch.tests:
            self._recorder.record_final(batch.tests.popleft(), run.lane, attempt, output)

    def _run_tests(self, run: _BatchRun) -> None:
        try:
            # A failure may have poisoned this process, and the next retry is owed a fresh one.
            while not (run.any_failed and run.batch.is_retry):
                message = run.process.receive(_EXIT_LIMIT if run.has_finished else self.job.timeout)
                with self._lock:
                    self._on_message(run, message)
        except ProcessEnded as ended:
            with self._lock:
                self._on_process_ended(run, ended)
        finally:
            # Tests that the process was sent and never ran go back, in their order.
            with self._lock:
                run.batch.tests.extendleft(reversed(run.sent_tests))

    def _on_message(self, run: _BatchRun, message: Message) -> None:
        match message:
            case NextTestWanted():
                self._send_next_test(run)
            case TestStarted():
                run.is_in_test = True
                run.test_started = time.monotonic()
                run.output_offset = message.output_offset
                self.activity[run.lane.name] = run.sent_tests[0]
            case TestEnded():
                self._on_test_ended(run, message)
            case SessionFinished(stopped_early=True):
                self.problem = "pytest was told to stop early"
            case SessionFinished():
                run.has_finished = True

    def _send_next_test(self, run: _BatchRun) -> None:
        if not run.batch.tests:
            run.process.send(None)
            return
        test = run.batch.tests.popleft()
        run.sent_tests.append(test)
        run.process.send(test)

    def _on_test_ended(self, run: _BatchRun, message: TestEnded) -> None:
        output = ""
        if message.attempt.outcome in FAILURES:
            run.any_failed = True
            output = run.process.output(run.output_offset, message.output_offset)
        elif self.job.shows_all_output and message.output_offset > run.output_offset:
            self._say(run.process.output(run.output_offset, message.output_offset).rstrip())
        run.is_in_test = False
        run.output_offset = message.output_offset
        run.batch.test_seconds.append(message.attempt.seconds)
        self._end_current_test(run, message.attempt, output)

    def _on_process_ended(self, run: _BatchRun, ended: ProcessEnded) -> None:
        """Blame a process's death on the test that it was running, or else on its batch, or else on its exit."""
        output = run.process.output(run.output_offset)
        # Blaming the first test of a process that dies before starting it keeps the batch from being tried forever.
        died_before_first_test = bool(run.sent_tests) and not run.has_reported_a_test
        if run.is_in_test or died_before_first_test:
            outcome = Outcome.TIMED_OUT if ended.code is None else Outcome.CRASHED
            seconds = time.monotonic() - run.test_started
            attempt = Attempt(outcome, f"The process {ended.describe()}", seconds, signal=ended.signal_name)
            self._end_current_test(run, attempt, output)
        elif run.has_reported_a_test:
            expected_code = 1 if run.any_failed else 0
            if ended.code != expected_code:
                message = f"After its tests, the process {ended.describe()}"
                attempt = Attempt(Outcome.ERROR, message, signal=ended.signal_name)
                self._recorder.record_final(run.batch.file + AT_EXIT, run.lane, attempt, output)
        elif not run.has_finished:
            message = f"pytest {ended.describe()} before it ran a test"
            self._fail_batch(run, Attempt(Outcome.ERROR, message, signal=ended.signal_name), output)

    def _end_current_test(self, run: _BatchRun, attempt: Attempt, output: str) -> None:
        test = run.sent_tests.popleft()
        needs_retry = self._recorder.record_attempt(test, run.lane, attempt, output)
        if needs_retry:
            self._schedule.retry(run.batch.file, test)
            self._lock.notify_all()


def _worst_problem_by_node(problems: list[CollectionProblem], file: str) -> dict[str, CollectionProblem]:
    """Return the worst collection problem of the file and of each class. A problem of a folder above is the file's."""
    worst = {}
    # An error comes after a skip, and so replaces it.
    for problem in sorted(problems, key=lambda problem: problem.outcome in FAILURES):
        node = problem.id if problem.id.startswith(f"{file}::") else file
        worst[node] = problem
    return worst


def _file_size(path: str) -> int:
    """Return a file's size, or 0 when it is not there, as with a broken link. pytest then reports that."""
    try:
        return os.path.getsize(path)
    except OSError:
        return 0
