"""Running tests so that nothing is lost: every file and test that was asked for ends with exactly one outcome."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from workbench.adapters.host import resources
from workbench.adapters.testing.known_failures import known_reason
from workbench.adapters.testing.lanes import Lane
from workbench.adapters.testing.pytest_process import Ended, PytestProcess, Stopped
from workbench.adapters.testing.results import (
    AT_EXIT,
    FAILURES,
    Asked,
    Collected,
    Counts,
    Evidence,
    Result,
    Results,
    headline,
)
from workbench.adapters.testing.schedule import Batch, Schedule, longest_first
from workbench.adapters.testing.selection import Selection, pick, pytest_arguments
from workbench.base.process import Step, describe_exit
from workbench.base.redaction import without_secrets
from workbench.base.text import colours_only
from workbench.base.vocabulary import Outcome

_SHORTEST_STARTUP_LIMIT = 600
_EXIT_LIMIT = 120


class TestJob(msgspec.Struct, frozen=True):
    """All that the test stage needs. `step` is the pytest command, still without its files."""

    # Without this, pytest takes the class for a test case wherever a test imports it.
    __test__ = False

    selection: Selection
    step: Step
    backend: str
    lanes: list[Lane]
    timeout: int
    retries: int
    requirements: list[str] = []
    known_failures: dict[str, str] = {}
    # Set when there are several GPUs: these files, and marked tests, run last in this lane.
    multi_gpu_lane: Lane | None = None
    multi_gpu_files: list[str] = []
    # Plain pytest, for the command that repeats a test.
    plain_pytest: list[str] = []
    # Logs were asked for, so what a passing test prints goes into the run's log too.
    shows_all_output: bool = False


@dataclass
class _Turn:
    """How far one process has come with its batch."""

    process: PytestProcess
    batch: Batch
    lane: Lane
    # The tests that it was sent and has not answered for. It asks for the next before it starts one.
    given: deque[str] = field(default_factory=deque)
    is_running: bool = False
    has_finished: bool = False
    any_failed: bool = False
    # When the current test began, and where its output starts.
    began: float = field(default_factory=time.monotonic)
    written: int = 0


class Runner:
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
        # What each lane is running, and why the run can't pass whatever the counts say.
        self.activity: dict[str, str] = {}
        self.problem: str | None = None
        self.memory_alarm = resources.memory() // (2 * len(job.lanes))
        self._say = say
        self._is_cancelled = is_cancelled
        self._earlier = earlier_seconds or {}
        self._urgent = set(urgent)
        self._changed = threading.Condition()
        self._first_failures: dict[str, Result] = {}
        self._deferred: list[Batch] = []
        self._schedule = Schedule([], {})
        self._warm: dict[str, PytestProcess] = {}

    def warm_up(self) -> None:
        """Start processes that import pytest and NumPy, and wait. None of them touches JAX before it gets a file."""
        for lane in self.job.lanes[: len(self.job.selection.files)]:
            self._warm[lane.name] = self._start(lane)

    def _start(self, lane: Lane) -> PytestProcess:
        return PytestProcess(self._step(lane, self.job.step.argv), self._should_stop, self.memory_alarm)

    def run(self) -> None:
        job = self.job
        with self._changed:
            self.results.append(Asked(job.selection.names_by_file()))
        sizes = {file: _size(os.path.join(job.step.cwd, file)) for file in job.selection.files}
        files = longest_first(sizes, self._earlier, self._urgent)
        self._deferred = [Batch(file) for file in files if file in job.multi_gpu_files]
        try:
            self._run_phase([Batch(file) for file in files if file not in job.multi_gpu_files], job.lanes)
            if job.multi_gpu_lane:
                self._run_phase(self._deferred, [job.multi_gpu_lane])
        finally:
            for process in self._warm.values():
                process.close()
            # A failure that was waiting for its retry stays a failure.
            for result in list(self._first_failures.values()):
                self._record(result)

    def counts(self) -> Counts:
        with self._changed:
            return self.results.counts(self.job.backend)

    def _should_stop(self) -> bool:
        return self.problem is not None or self._is_cancelled()

    def _run_phase(self, batches: list[Batch], lanes: list[Lane]) -> None:
        self._schedule = Schedule(batches, self._earlier)
        with ThreadPoolExecutor(len(lanes)) as pool:
            for finished in [pool.submit(self._serve, lane) for lane in lanes]:
                finished.result()

    def _serve(self, lane: Lane) -> None:
        try:
            while batch := self._take_batch():
                self.activity[lane.name] = f"collecting {batch.file}"
                process = self._warm.pop(lane.name) if lane.name in self._warm else self._start(lane)
                with closing(process):
                    process.send(pytest_arguments(batch.file))
                    if self._collect(process, batch, lane):
                        self._run_tests(_Turn(process, batch, lane))
                with self._changed:
                    del self.activity[lane.name]
                    self._schedule.finish(batch)
                    self._changed.notify_all()
        except Stopped:
            pass
        except BaseException as error:
            self.problem = f"The test runner failed: {error}"
            raise

    def _step(self, lane: Lane, argv: list[str]) -> Step:
        return msgspec.structs.replace(self.job.step, argv=argv, env=self.job.step.env | lane.variables)

    def _take_batch(self) -> Batch | None:
        with self._changed:
            while not self._schedule.is_done and not self._should_stop():
                if batch := self._schedule.take():
                    return batch
                self._changed.wait(0.2)
        return None

    def _collect(self, process: PytestProcess, batch: Batch, lane: Lane) -> bool:
        try:
            event = process.receive(max(self.job.timeout, _SHORTEST_STARTUP_LIMIT))
        except Ended as ended:
            output = process.output()
            last_words = output.strip().rpartition("\n")[2] if (ended.code or 0) > 0 else ""
            message = f"pytest {_ending(ended)} before it ran a test. {last_words}".strip()
            self._fail_batch(batch, lane, _error(message, ended), output)
            return False
        evidence = msgspec.convert(event["evidence"] | {"file": batch.file, "type": "evidence"}, Evidence)
        with self._changed:
            self.results.append(evidence)
            if batch.tests is None:
                self._admit(batch, lane, event)
            if evidence.problem:
                self._say(f"{process.output()}\nERROR: {evidence.problem}")
                self.problem = evidence.problem
                raise Stopped
            self._schedule.share(batch)
            batch.startup_seconds = event["startup_seconds"]
            assert batch.tests is not None
            known = set(event["tests"])
            for test in [test for test in batch.tests if test not in known]:
                batch.tests.remove(test)
                error = _error("A fresh process did not collect this test again")
                self._give_up_on(test, lane, error, process.output())
        return True

    def _admit(self, batch: Batch, lane: Lane, event: dict[str, Any]) -> None:
        """Take in the tests of a file that was collected for the first time."""
        file, selected = batch.file, set(event["tests"])
        # A name that -k or -m leaves out is not mistyped, so names are looked up among all of the file's tests.
        named, unmatched = pick([*event["tests"], *event["deselected"]], self.job.selection.files[file])
        chosen = [test for test in dict.fromkeys(named) if test in selected]
        self.results.append(Collected(chosen, file=file))
        problems = _by_owner(event["problems"], file)
        for owner, problem in problems.items():
            self._record(self._result(owner, lane, problem, ""))
        for name in unmatched:
            if not any(f"{name}::".startswith(f"{owner}::") for owner in problems):
                fields = {"outcome": "error", "message": "No such test was collected", "missing": True}
                self._record(self._result(name, lane, fields, ""))
        if named and not chosen:
            self._say(f"{file}: -k or another pytest option leaves out every test that was asked for.")
        elif not (named or unmatched or problems):
            self._record(Result(file, Outcome.SKIPPED, message="pytest found no test in this file"))
        self._queue(batch, lane, chosen, event["multi_gpu"])

    def _queue(self, batch: Batch, lane: Lane, chosen: list[str], multi_gpu: list[str]) -> None:
        """Give the batch its tests, urgent ones first, and keep those that need every GPU for the end."""
        last = set(multi_gpu) if self.job.multi_gpu_lane not in (None, lane) else set()
        if deferred := [test for test in chosen if test in last]:
            self._deferred.append(Batch(batch.file, deque(deferred)))
        batch.tests = deque(
            sorted((test for test in chosen if test not in last), key=lambda test: test not in self._urgent)
        )

    def _fail_batch(self, batch: Batch, lane: Lane, error: dict[str, Any], output: str) -> None:
        with self._changed:
            if batch.helps:
                # Its owner still has the tests, and needs no more helpers like this one.
                batch.helps.startup_seconds = 0.0
            if batch.tests is None:
                self.results.append(Collected([], file=batch.file))
            for test in [batch.file] if batch.tests is None else batch.tests:
                self._give_up_on(test, lane, error, output)
            batch.tests = deque()

    def _give_up_on(self, test: str, lane: Lane, error: dict[str, Any], output: str) -> None:
        failure = self._first_failures.get(test)
        self._record(failure or self._result(test, lane, error, output))

    def _run_tests(self, turn: _Turn) -> None:
        assert turn.batch.tests is not None
        try:
            # A failure may have poisoned this process, and the next retry is owed a fresh one.
            while not (turn.any_failed and turn.batch.is_retry):
                event = turn.process.receive(_EXIT_LIMIT if turn.has_finished else self.job.timeout)
                with self._changed:
                    self._take_event(turn, event)
        except Ended as ended:
            with self._changed:
                self._take_ending(turn, ended)
        finally:
            with self._changed:
                turn.batch.tests.extendleft(reversed(turn.given))

    def _take_event(self, turn: _Turn, event: dict[str, Any]) -> None:
        if event["event"] == "next":
            test = turn.batch.tests.popleft() if turn.batch.tests else None
            if test:
                turn.given.append(test)
            turn.process.send(test)
        elif event["event"] == "start":
            turn.is_running = True
            turn.began = time.monotonic()
            turn.written = event["written"]
            self.activity[turn.lane.name] = turn.given[0]
        elif event["event"] == "result":
            self._take_result(turn, event)
        elif event["stop"]:
            self.problem = "pytest was told to stop early"
        else:
            turn.has_finished = True

    def _take_result(self, turn: _Turn, event: dict[str, Any]) -> None:
        output = ""
        if event["outcome"] in FAILURES:
            turn.any_failed = True
            output = turn.process.output(turn.written, event["written"])
        elif self.job.shows_all_output and event["written"] > turn.written:
            self._say(turn.process.output(turn.written, event["written"]).rstrip())
        turn.is_running = False
        turn.written = event["written"]
        turn.batch.seconds.append(event["seconds"])
        self._settle(turn.batch, self._result(turn.given.popleft(), turn.lane, event, output))

    def _take_ending(self, turn: _Turn, ended: Ended) -> None:
        """Lay a process's death on the test that it was running, else on its batch, else on its exit."""
        batch, lane = turn.batch, turn.lane
        output = turn.process.output(turn.written)
        if turn.is_running or (turn.given and not batch.seconds):
            fields = _error(f"The process {_ending(ended)}", ended)
            fields["outcome"] = "timed_out" if ended.code is None else "crashed"
            fields["seconds"] = time.monotonic() - turn.began
            self._settle(batch, self._result(turn.given.popleft(), lane, fields, output))
        elif not turn.has_finished and not batch.seconds:
            self._fail_batch(batch, lane, _error(f"pytest {_ending(ended)} before it ran a test", ended), output)
        elif batch.seconds and ended.code != int(turn.any_failed):
            error = _error(f"After its tests, the process {_ending(ended)}", ended)
            self._give_up_on(batch.file + AT_EXIT, lane, error, output)

    def _result(self, test: str, lane: Lane, fields: Mapping[str, Any], output: str) -> Result:
        result = Result(test, fields["outcome"], round(fields.get("seconds", 0.0), 4), fields.get("message", "")[:2000])
        result.signal = fields.get("signal", "")
        result.missing = fields.get("missing", False)
        if result.outcome in FAILURES:
            printed = f"--- output ---\n{output}" if output.strip() else ""
            result.output = colours_only(f"{fields.get('details', '')[-200_000:]}\n{printed}".strip())
            step = self._step(lane, [*self.job.plain_pytest, *pytest_arguments(result.pytest_id)])
            result.command = without_secrets(step.shell_line())
        return result

    def _settle(self, batch: Batch, result: Result) -> None:
        """Decide whether this attempt is the test's last."""
        first = self._first_failures.get(result.id)
        if first is not None:
            first.attempts += 1
            if result.outcome == Outcome.PASSED:
                first.outcome, first.seconds = Outcome.FLAKY, result.seconds
            result = first
        elif result.outcome in FAILURES:
            if reason := known_reason(result.id, self.job.known_failures):
                result.outcome, result.message = Outcome.KNOWN_FAILED, f"{reason}: {result.message}"
            else:
                self._first_failures[result.id] = result
        if result.outcome in FAILURES and result.attempts <= self.job.retries:
            self._say(f"RETRY {result.id} in a fresh process, after: {headline(result)}")
            self._schedule.retry(batch.file, result.id)
            self._changed.notify_all()
        else:
            self._record(result)

    def _record(self, result: Result) -> None:
        self._first_failures.pop(result.id, None)
        self.results.append(result)
        colour = 31 if result.outcome in FAILURES else 32 if result.outcome == Outcome.PASSED else 33
        line = f"\x1b[{colour}m{result.outcome.upper()}\x1b[0m {result.id} ({result.seconds:.2f}s) {headline(result)}"
        self._say(f"{line}\n{result.output}\n" if result.outcome in FAILURES else line.rstrip())


def _by_owner(problems: list[dict[str, Any]], file: str) -> dict[str, dict[str, Any]]:
    """Return the worst collection problem of the file and of each class. One with a folder above is the file's."""
    errors_last = sorted(problems, key=lambda problem: problem["outcome"] in FAILURES)
    return {problem["id"] if problem["id"].startswith(f"{file}::") else file: problem for problem in errors_last}


def _size(path: str) -> int:
    """Return 0 for a file that is not there, such as a broken link, which pytest then reports."""
    with suppress(OSError):
        return os.path.getsize(path)
    return 0


def _error(message: str, ended: Ended | None = None) -> dict[str, Any]:
    """Return the fields of an error's result, with the signal that ended its process, if one did."""
    fields = {"outcome": "error", "message": message}
    if ended and ended.code and ended.code < 0:
        fields["signal"] = describe_exit(ended.code).removeprefix("signal ")
    return fields


def _ending(ended: Ended) -> str:
    if ended.code is None:
        return "gave no answer within its time limit"
    if ended.code == -signal.SIGKILL:
        return "was killed by SIGKILL, most likely for lack of memory"
    return f"ended with {describe_exit(ended.code)}"
