"""What the supervisor knows of the ranks, from their keepers' events. It also writes their logs."""

import time
from collections import deque
from collections.abc import Callable

from workbench.base.errors import FailureKind, NotReady, WorkbenchError
from workbench.base.measure.training import TrainingStep
from workbench.base.redaction import without_secrets
from workbench.base.text import colours_only, one_line
from workbench.engine.records.ranks import Rank, RankState
from workbench.engine.runs.context import RunContext
from workbench.features.nodes.blame import Death
from workbench.features.nodes.messages import Alive, Ended, Event, Gone, Output, Stacks, Survey, Unfit
from workbench.features.nodes.options import NodeOptions
from workbench.features.nodes.srun import ranks_reported_gone
from workbench.features.nodes.stalls import RankStacks

StepParser = Callable[[str], TrainingStep | None]

# An abort's message can stand above the stacks of many threads.
_LAST_LINES = 300
_LONGEST_REASON = 300


class Roster:
    def __init__(self, context: RunContext, parse_step: StepParser) -> None:
        self._context = context
        self._parse_step = parse_step
        self._options = context.plan.recipe[NodeOptions]
        self.ranks = [Rank(number) for number in range(self._options.rank_count)]
        self.surveys: dict[int, Survey] = {}
        self.deaths: list[Death] = []
        # Why the command could not be started on some node.
        self.refusal: WorkbenchError | None = None
        self.stacks = RankStacks([])
        self.last_step_at = time.monotonic()
        # By rank, when its keeper last spoke. One that has said farewell, or is lost, has no entry.
        self.heard_at = {rank.rank: time.monotonic() for rank in self.ranks}
        # The ranks whose keepers went without clearing their processes away.
        self.abandoned: list[Rank] = []
        self._last_words: list[deque[str]] = [deque(maxlen=_LAST_LINES) for _ in self.ranks]

    def hear(self, number: int, event: Event) -> None:
        rank = self.ranks[number]
        if number in self.heard_at:
            self.heard_at[number] = time.monotonic()
        match event:
            case Alive():
                rank.node = event.node
            case Survey():
                self.surveys[number] = event
                rank.devices = len(event.devices)
            case Output():
                self._read_output(rank, event.lines)
            case Stacks():
                self._note_stacks(rank, event)
            case Unfit():
                self._note_refusal(rank, event)
            case Ended():
                self._note_ending(rank, event)
            case Gone():
                self.heard_at.pop(number, None)
                if rank.is_live:
                    rank.state = RankState.STOPPED

    def hear_from_srun(self, line: str) -> None:
        self._context.console.say(line)
        for rank, reason in ranks_reported_gone(line, self.ranks):
            self.give_up_on(rank, reason)

    def give_up_on(self, rank: Rank, reason: str) -> None:
        """Expect no more from a rank's keeper."""
        if self.heard_at.pop(rank.rank, None) is None:
            return
        self.abandoned.append(rank)
        if rank.is_live:
            rank.state = RankState.LOST
            rank.reason = reason
            self.deaths.append(Death(rank, []))

    def _read_output(self, rank: Rank, lines: list[str]) -> None:
        self._write(rank, lines)
        self._last_words[rank.rank].extend(lines)
        self._context.console.read_lines(lines)
        for step in filter(None, map(self._parse_step, lines)):
            if step.step != rank.step:
                rank.step = step.step
                self.last_step_at = time.monotonic()

    def _write(self, rank: Rank, lines: list[str]) -> None:
        """Add lines to the rank's own log, and to the run's with the label that `srun --label` would give them."""
        if not self._options.is_distributed:
            self._context.console.say("\n".join(lines))
            return
        text = without_secrets(colours_only("\n".join(lines)))
        with self._context.folder.rank_log(rank.rank).open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"{text}\n")
        width = len(str(len(self.ranks) - 1))
        self._context.console.say("\n".join(f"{rank.rank:>{width}}: {line}" for line in text.split("\n")))

    def _note_stacks(self, rank: Rank, stacks: Stacks) -> None:
        self.stacks.add(rank, stacks)
        # The native ones run to thousands of lines for each rank.
        if stacks.text and not stacks.are_native:
            self._write(rank, stacks.text.splitlines())

    def _note_refusal(self, rank: Rank, unfit: Unfit) -> None:
        rank.state = RankState.FAILED
        rank.reason = one_line(unfit.message)
        if self.refusal is None:
            message = f"{rank.title}: {unfit.message}" if self._options.is_distributed else unfit.message
            kind = WorkbenchError if unfit.kind == FailureKind.CANNOT_START else NotReady
            self.refusal = kind(message, unfit.fix, kind=unfit.kind)

    def _note_ending(self, rank: Rank, ending: Ended) -> None:
        if not rank.is_live:
            return
        rank.exit_code = ending.exit_code
        rank.reason = one_line(ending.exception)[:_LONGEST_REASON]
        rank.state = RankState.FAILED if ending.exit_code else RankState.FINISHED
        if ending.exit_code:
            self.deaths.append(Death(rank, self._last_words[rank.rank]))
