"""Running a command's ranks from the run's worker: checking their nodes, watching them, and ending them together."""

import math
import os
import time
from collections.abc import Callable

from workbench.base.detached import worker_command
from workbench.base.errors import BadInput, NotReady, WorkbenchError, WorkerLost
from workbench.base.json_values import encode
from workbench.base.process import Step, capture
from workbench.base.redaction import without_secrets
from workbench.base.storage import write_atomically
from workbench.base.text import counted
from workbench.engine.records.ranks import RankState
from workbench.engine.records.record import CommandResult, Progress
from workbench.engine.runs.context import RunContext
from workbench.features.nodes import blame, srun
from workbench.features.nodes.link import Link
from workbench.features.nodes.messages import Job, Start, Stop, TakeStacks
from workbench.features.nodes.options import NodeOptions
from workbench.features.nodes.report import states_in_words
from workbench.features.nodes.roster import Roster, StepParser
from workbench.features.nodes.stalls import RankStacks, stall_failure
from workbench.features.nodes.survey import check_agreement, describe_devices

_KEEPER = "workbench.features.nodes.keeper"
_POLL_SECONDS = 0.1
# A keeper is lost after this long without a word. Its first may have to wait for a slow filesystem, or for a prolog.
_SILENCE_SECONDS = 60
_FIRST_WORD_SECONDS = 600
# After a failure, how long the other ranks may take to report theirs. It is longer while none is a rank's own.
_GRACE_SECONDS = 2
_LONG_GRACE_SECONDS = 15
# How long a cancelled command has to end by itself, and how long its keeper then has to say that it is gone.
_INTERRUPT_SECONDS = 5
_FAREWELL_SECONDS = 20
_STACKS_SECONDS = 180


def run_ranks(
    context: RunContext, step: Step, result: CommandResult, timeout: float | None, parse_step: StepParser
) -> WorkbenchError | None:
    """Run the step once for each rank, and fill `result`. Return the error if a rank failed or the steps stopped."""
    options = context.plan.recipe[NodeOptions]
    argv = worker_command(f"{_KEEPER}:keep_rank")
    variables = dict(os.environ)
    if options.is_distributed:
        _take_allocation(context)
        argv = [*srun.srun_for_ranks(options), *argv]
        variables = srun.srun_variables()
    context.console.check_cancelled()
    context.console.say(f"\x1b[2m$ {step.shell_line()}\x1b[0m")
    context.folder.rank_log(0).parent.mkdir(exist_ok=True)
    roster = Roster(context, parse_step)
    if options.is_distributed:
        result.ranks = roster.ranks
        for rank in roster.ranks:
            context.folder.rank_log(rank.rank).touch()
    job = Job(context.record.id, os.urandom(8).hex(), step, context.plan.recipe, context.plan.env)
    return Supervisor(context, job, roster, Link(argv, variables), result).run(timeout)


def _take_allocation(context: RunContext) -> None:
    """Runs that share an allocation of the user's take turns, since each uses all its GPUs."""
    job = os.environ.get("SLURM_JOB_ID", "")
    # The lab repeats a command inside a run of its own. A size of 0 may also be a controller that does not answer.
    if context.job is None or 0 < srun.size_of_job(job) < context.plan.recipe[NodeOptions].node_count:
        message = "That command runs on several nodes, and this run has no Slurm job that has them."
        raise BadInput(message, "Start it as a run of its own. For its HLO modules, give that run --dump-hlo.")
    context.lease(context.home.locks / f"slurm-job-{job}", f"the nodes of Slurm job {job}")


class Supervisor:
    def __init__(self, context: RunContext, job: Job, roster: Roster, link: Link, result: CommandResult) -> None:
        self._context = context
        self._options = context.plan.recipe[NodeOptions]
        self._job = job
        self._roster = roster
        self._link = link
        self._result = result
        self._looked_at = 0.0

    def run(self, timeout: float | None) -> WorkbenchError | None:
        self._link.send(self._job)
        try:
            self._start()
            self._context.take_stacks = self._stacks_on_request
            self._watch(timeout)
        finally:
            self._context.take_stacks = None
            self._stop()
        self._context.console.check_cancelled()
        return self._conclude()

    def _start(self) -> None:
        roster = self._roster
        self._link.send(self._check_nodes() if self._options.is_distributed else Start())
        roster.last_step_at = time.monotonic()
        for rank in roster.ranks:
            rank.state = RankState.RUNNING

    def _check_nodes(self) -> Start:
        """Wait for every rank's survey. Raise unless they agree, and return where the ranks are to meet."""
        roster, console = self._roster, self._context.console
        console.say(f"Checking {counted(len(roster.ranks), 'rank')} on {counted(self._options.node_count, 'node')}.")
        self._listen_until(lambda: len(roster.surveys) == len(roster.ranks) or self._must_end())
        console.check_cancelled()
        if roster.refusal:
            raise roster.refusal
        if roster.deaths:
            rank = roster.deaths[0].rank
            fix = "The log has what srun said. Every node must see the workbench and its Python at the same paths."
            raise NotReady(f"{rank.title} did not start: {rank.ending()}.", fix)
        check_agreement(roster.ranks, roster.surveys)
        first = roster.surveys[0]
        start = Start(srun.address_of(roster.ranks[0].node), first.port)
        console.say(f"Each rank sees the same wheels, and {describe_devices(first.devices)}.")
        console.say(f"They meet at {start.host}:{start.port}.")
        return start

    def _must_end(self) -> bool:
        roster = self._roster
        return bool(roster.deaths or roster.refusal or not roster.heard_at) or self._context.is_cancelled()

    def _has_stalled(self) -> bool:
        return time.monotonic() - self._roster.last_step_at > (self._options.stall_timeout or math.inf)

    def _watch(self, timeout: float | None) -> None:
        """Return when the ranks have ended, or should be ended."""
        in_time = self._listen_until(lambda: self._must_end() or self._has_stalled(), timeout or math.inf)
        if self._roster.deaths:
            self._wait_for_other_deaths()
        elif not in_time:
            self._result.timed_out = True
        elif not self._must_end():
            self._note_stall()

    def _wait_for_other_deaths(self) -> None:
        roster = self._roster

        def is_settled() -> bool:
            return not any(rank.is_live for rank in roster.ranks) or self._context.is_cancelled()

        def has_a_cause() -> bool:
            return blame.first_to_fail(roster.deaths).guilt != blame.Guilt.MISSED_A_PEER

        self._listen_until(lambda: is_settled() or has_a_cause(), _LONG_GRACE_SECONDS)
        self._listen_until(lambda: not roster.heard_at or self._context.is_cancelled(), _GRACE_SECONDS)

    def _note_stall(self) -> None:
        context = self._context
        self._result.timed_out = True
        self._result.stalled = True
        context.console.say(f"No step for {self._options.stall_timeout} seconds. Taking the stacks.")
        stacks = self._ask_for_stacks()
        self._listen_until(lambda: stacks.are_complete() or context.is_cancelled(), _STACKS_SECONDS)
        write_atomically(context.folder.stacks, without_secrets(stacks.text()).encode(errors="replace"))
        for rank in self._roster.ranks:
            rank.stalled_at = stacks.place_of(rank)

    def _ask_for_stacks(self) -> RankStacks:
        self._roster.stacks = RankStacks(self._roster.ranks)
        self._link.send(TakeStacks())
        return self._roster.stacks

    def _stacks_on_request(self) -> str:
        """This runs on another thread, while the worker's own goes on listening."""
        stacks = self._ask_for_stacks()
        deadline = time.monotonic() + _STACKS_SECONDS
        while not stacks.are_complete() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return stacks.text()

    def _stop(self) -> None:
        """End every rank. This is also a roll call, which finds a lost node before Slurm does."""
        roster = self._roster
        patience = _INTERRUPT_SECONDS if self._context.is_cancelled() else 0
        try:
            self._link.send(Stop(patience))
            self._listen_until(lambda: not roster.heard_at, patience + _FAREWELL_SECONDS)
            for rank in roster.ranks:
                roster.give_up_on(rank, "it no longer answers")
        finally:
            self._link.close()
        self._clear_away_abandoned()

    def _clear_away_abandoned(self) -> None:
        """Slurm does not end a container whose keeper was killed. A node that is really lost won't answer."""
        abandoned = self._roster.abandoned
        for node in {rank.node for rank in abandoned if rank.node}:
            numbers = [str(rank.rank) for rank in abandoned if rank.node == node]
            argv = worker_command(f"{_KEEPER}:clear_away", *numbers)
            if self._options.is_distributed:
                argv = [*srun.srun_for_one(f"--nodelist={node}", "--immediate=5"), *argv]
            capture(argv, env=srun.srun_variables(), feed=encode(self._job), timeout=_FAREWELL_SECONDS)

    def _conclude(self) -> WorkbenchError | None:
        roster, result, context = self._roster, self._result, self._context
        if roster.refusal:
            raise roster.refusal
        first = blame.first_to_fail(roster.deaths) if roster.deaths else None
        # A lost node explains a stall. Any other death at this point came after it.
        if first and (first.guilt == blame.Guilt.LOST or not result.timed_out):
            return self._blame(first)
        if result.stalled:
            return stall_failure(roster.ranks, self._options.stall_timeout or 0, context.folder.stacks)
        result.exit_code = None if result.timed_out else 0
        return None

    def _blame(self, first: blame.Death) -> WorkbenchError | None:
        result = self._result
        result.timed_out = False
        result.stalled = False
        result.exit_code = first.rank.exit_code
        if not self._options.is_distributed:
            is_lost = first.guilt == blame.Guilt.LOST
            return WorkerLost("The process that watched the command is gone.", "Repeat the run.") if is_lost else None
        result.failed_rank = first.rank.rank
        failure = blame.failure_of(first, self._roster.ranks, self._context.record.id)
        self._context.console.say(failure.message)
        return failure

    def _listen_until(self, is_done: Callable[[], bool], seconds: float = math.inf) -> bool:
        """Take in what the keepers say. Return whether `is_done` came true in time."""
        deadline = time.monotonic() + seconds
        while True:
            heard = self._link.receive(_POLL_SECONDS)
            if isinstance(heard, str):
                self._roster.hear_from_srun(heard)
            elif heard:
                self._roster.hear(*heard)
            if time.monotonic() - self._looked_at < _POLL_SECONDS:
                continue
            self._look_around()
            if is_done():
                return True
            if time.monotonic() > deadline:
                return False

    def _look_around(self) -> None:
        """Give up on keepers that are silent, and show how the ranks are."""
        roster, context = self._roster, self._context
        self._looked_at = time.monotonic()
        for number, heard_at in list(roster.heard_at.items()):
            rank = roster.ranks[number]
            if not self._link.is_open:
                roster.give_up_on(rank, "srun has ended without it")
            elif self._looked_at - heard_at > (_SILENCE_SECONDS if rank.node else _FIRST_WORD_SECONDS):
                roster.give_up_on(rank, "it no longer answers")
        done, total = context.done_of_total or (0, 0)
        context.show(Progress(done, total, states_in_words(self._result.ranks)))
