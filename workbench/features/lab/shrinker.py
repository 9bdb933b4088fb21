"""Shrinking a module on a real build: the trials behind the search, and the smallest module so far."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, islice

from workbench.base.storage import digest
from workbench.features.lab.hlo.graph import Module
from workbench.features.lab.hlo.rewriting import donated_inputs, with_donations, without_notes
from workbench.features.lab.hlo.tidying import tidy
from workbench.features.lab.outcomes import Outcome
from workbench.features.lab.programs import Program
from workbench.features.lab.searching import Search
from workbench.features.lab.shrinking import shrink_instructions, shrink_shapes
from workbench.features.lab.trials import Trial, Trials

# How many operations after the first failing one are tried as the last.
_NEAR = 8


class Shrinker:
    """`on_progress` is called after each batch of trials, when `smallest` may be a new one."""

    def __init__(
        self,
        trials: Trials,
        program: Program,
        flags: Sequence[str],
        fault: Outcome,
        on_progress: Callable[["Shrinker"], None],
    ) -> None:
        self.smallest = program
        self.trials = 0
        self.shape_trials = 0
        # Why it could not be shrunk, if it could not.
        self.obstacle = ""
        self._trials = trials
        self._flags = flags
        self._fault = fault
        self._on_progress = on_progress
        self._is_at_shapes = False
        self._known: dict[str, Outcome] = {}
        self._donated: list[str] = []

    def shrink(self) -> None:
        if start := self._editable_hlo():
            search = Search(start, self._judge_hlo, lambda module: self._width(Program.of(module)), self._note_hlo)
            self._note_hlo(start)
            shrink_instructions(search)
            search.best = self._as_module(self.smallest, search.best)
            self._is_at_shapes = True
            shrink_shapes(search)
        elif self.smallest.is_stablehlo:
            self._shrink_stablehlo()
        else:
            self.obstacle = "The fault is gone once the module loses its header and its dead code, so it stays whole."
        self._on_progress(self)

    def _as_module(self, smallest: Program, otherwise: Module) -> Module:
        """Inlining may have made the last module larger than an earlier one."""
        is_smaller = smallest.graph and not smallest.is_stablehlo and smallest.size < len(otherwise)
        return tidy(without_notes(smallest.graph)) if smallest.graph and is_smaller else otherwise

    def _editable_hlo(self) -> Module | None:
        """Return the module in the form that edits take, if it still has the fault in that form."""
        graph = self.smallest.graph
        if graph is None:
            return None
        start = tidy(without_notes(graph))
        for donated in ([], donated_inputs(graph)):
            self._donated = donated
            if self._judge_hlo([start])[0]:
                return start
        return None

    def _width(self, program: Program) -> int:
        return self._trials.width(program)

    def _program(self, module: Module) -> Program:
        return Program.of(with_donations(module, self._donated))

    def _judge_hlo(self, modules: list[Module]) -> list[bool]:
        return self._judge([self._program(module) for module in modules])

    def _judge(self, programs: list[Program]) -> list[bool]:
        return [outcome.is_same_fault(self._fault) for outcome in self._outcomes(programs)]

    def _outcomes(self, programs: list[Program]) -> list[Outcome]:
        keys = [digest(program.text) for program in programs]
        new = {key: program for key, program in zip(keys, programs, strict=True) if key not in self._known}
        outcomes = self._trials.replay_all([Trial(program, self._flags) for program in new.values()])
        self._known.update(zip(new, outcomes, strict=True))
        if self._is_at_shapes:
            self.shape_trials += len(new)
        else:
            self.trials += len(new)
        self._on_progress(self)
        return [self._known[key] for key in keys]

    def _note_hlo(self, module: Module) -> None:
        self._note(self._program(module))

    def _note(self, program: Program) -> None:
        # StableHLO has fewer lines than the same program as HLO, so their sizes can't be compared.
        if program.size <= self.smallest.size or program.is_stablehlo != self.smallest.is_stablehlo:
            self.smallest = program
            self._on_progress(self)

    def _shrink_stablehlo(self) -> None:
        search = Search(self.smallest, self._judge, self._width, self._note)
        whole = search.best
        start = self._first_failing_operation(whole)
        results = islice(self._each_edit(whole, "result", start), _NEAR)
        search.take_first(chain(results, islice(self._each_edit(whole, "beginning", start), 1)))
        search.take_first(islice(self._each_edit(search.best, "output"), _NEAR))
        size = None
        while size is None or search.best.size < size:
            size = search.best.size
            for edit in ("input", "result", "zero"):
                position = 0
                while (taken := search.take_first(self._each_edit(search.best, edit, position))) is not None:
                    if edit == "result":
                        break
                    position += taken

    def _first_failing_operation(self, whole: Program) -> int:
        """Halve the module for its shortest beginning that fails.

        Corrupt memory makes one module abort and the next segfault, so here any failure of the same kind counts.
        """

        def fails(lasts: list[int]) -> list[bool]:
            outcomes = self._outcomes([self._edited(whole, "beginning", last) or whole for last in lasts])
            return [(each.verdict, each.phase) == (self._fault.verdict, self._fault.phase) for each in outcomes]

        search = Search(whole.size, fails, lambda _last: self._width(whole))
        search.take_least(whole.size, lambda last: last)
        return search.best

    def _each_edit(self, program: Program, edit: str, start: int = 0) -> Iterator[Program]:
        for position in count(start):
            if (edited := self._edited(program, edit, position)) is None:
                return
            yield edited

    def _edited(self, program: Program, edit: str, position: int) -> Program | None:
        """Return the program after an edit, or None if it has no such position."""
        (reply,) = self._trials.replayer.do([self._trials.job("edit", program, edit=edit, position=position)])
        if not reply.is_sound:
            # An empty module has no fault, so the search goes on to the next position.
            return Program("", None, is_stablehlo=True)
        text = reply.result["text"]
        if text is None:
            return None
        loaded = self._trials.load(text) if self._trials.references else None
        return loaded if isinstance(loaded, Program) else Program(text, None, is_stablehlo=True)
