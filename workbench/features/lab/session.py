"""One run of the lab: its module, its trials, and the findings that it keeps up to date for whoever is watching."""

import json
import re
from contextlib import ExitStack, closing
from pathlib import Path

from workbench.adapters.offline.compiled import MAY_BE_OFFLINE_ONLY
from workbench.base.errors import BadInput
from workbench.base.storage import remove_tree, write_atomically
from workbench.base.text import counted
from workbench.base.typed_files import read_typed_text
from workbench.base.vocabulary import Backend
from workbench.engine.records.folder import find_run
from workbench.engine.records.module_result import ModuleResult, ModuleVerdict
from workbench.engine.records.record import Progress
from workbench.engine.runs.context import RunContext
from workbench.features.lab.capture import dumps_of_run
from workbench.features.lab.flags import laid_over, name_of
from workbench.features.lab.model import Findings, LabPlan, lab_folder, write_findings
from workbench.features.lab.options import CPU, INTERPRETER, NO_REFERENCE, LabOptions, Task, run_named
from workbench.features.lab.other_builds import installed, is_own_build, obtain_wheels, plan_other_build
from workbench.features.lab.outcomes import Outcome, unsupported
from workbench.features.lab.planning import DEBUGGING_CASE
from workbench.features.lab.programs import Program
from workbench.features.lab.replayer import Replayer
from workbench.features.lab.sources import Given, modules_in
from workbench.features.lab.trials import Reference, Trials

_OUTPUT_LOGGED = 4000


class Session:
    """`replay` sets `program`, `flags` and `outcome`. What the session starts ends with `stack`."""

    program: Program
    flags: list[str]
    outcome: Outcome

    def __init__(self, context: RunContext, stack: ExitStack) -> None:
        replaying = context.plan[LabPlan].module
        assert replaying is not None
        self.context = context
        self.recipe = context.plan.recipe
        self.options = self.recipe[LabOptions]
        self.folder = lab_folder(context.folder)
        self.findings = Findings()
        # Whether the smallest module has lost the names that JAX gave it.
        self.is_anonymous = False
        self._replaying = replaying
        self._stack = stack
        stack.callback(self.show, "")
        stack.callback(remove_tree, self.folder / "trials")
        server = replaying.server.in_run(context.folder.path)
        context.console.say(f"\x1b[2m$ {server.shell_line()}\x1b[0m")
        replayer = stack.enter_context(closing(Replayer(server, context.console.check_cancelled)))
        self.trials = Trials(self.recipe, replayer, replaying.lanes, self.folder / "trials")

    def show(self, doing: str) -> None:
        """Save the findings so far, with what is going on now."""
        self.findings.doing = doing
        write_findings(self.context.folder, self.findings)
        self.context.show(Progress(lines=[doing]))

    def begin(self, doing: str) -> None:
        self.context.console.say(f"{doing}.")
        self.show(doing)

    def note(self, sentence: str) -> None:
        if sentence not in self.findings.notes:
            self.findings.notes.append(sentence)
            self.context.console.say(f"note: {sentence}")

    def keep(self, program: Program, stem: str) -> str:
        """Save the module as the one that stands now, and return its path."""
        path = self.folder / f"{stem}{program.suffix}"
        write_atomically(path, program.text.encode())
        self.findings.file = str(path)
        return str(path)

    def replay(self) -> None:
        """Find the module, replay it, and write how that ended into the run's record."""
        self.show("Finding the module")
        candidates = self._candidates()
        self.trials.references = self._references()
        given = self._choose(candidates) if len(candidates) > 1 else candidates[0]
        self.begin(f"Replaying {given.name}")
        self._replay_given(given)
        self._insist_on_reference()
        self._for_each_target(given)
        self.findings.source = str(given.path)
        self.findings.flags = self.flags
        self.keep(self.program, "module")
        self._record()
        if self._replaying.debugging and self.outcome.verdict != ModuleVerdict.UNSUPPORTED:
            self._replay_with_debug_switches()

    def _candidates(self) -> list[Given]:
        place = Path(self.options.hlo)
        if number := run_named(self.options.hlo):
            place = dumps_of_run(self.context, find_run(self.context.home, number))
        return modules_in(place, self.options.hlo_module, prefers_stablehlo=not self.recipe.is_offline)

    def _references(self) -> list[Reference]:
        name, replayer = self.options.reference, self.trials.replayer
        interpreter = Reference(INTERPRETER, replayer, INTERPRETER)
        cpu = [] if self.recipe.backend == Backend.CPU else [Reference(CPU, replayer, CPU)]
        if self.recipe.is_offline or name == NO_REFERENCE or (self.options.lab == Task.NAN and not name):
            return []
        references = {"": [interpreter, *cpu], INTERPRETER: [interpreter], CPU: cpu}.get(name)
        if references is None:
            references = self._other_build(name)
        if not references:
            self.note(f"The reference, {name}, is this very build, and a build is never its own reference.")
        return references

    def _other_build(self, name: str) -> list[Reference]:
        self.begin(f"Installing the reference, {name}")
        plan = plan_other_build(self.context, name)
        wheels = obtain_wheels(self.context, plan)
        if is_own_build(self.context, plan, wheels):
            return []
        build = self._stack.enter_context(installed(self.context, plan, wheels))
        return [Reference(name, build.replayer, str(plan.recipe.backend))]

    def _choose(self, candidates: list[Given]) -> Given:
        """Return the first module that shows a fault. With none, one that never compiled, or else the largest."""
        self.begin(f"Looking for a fault in {counted(len(candidates), 'module')}")
        with_nan = []
        for given in candidates:
            self.show(f"Replaying {given.name}")
            self._replay_given(given)
            self.context.console.say(f"  {given.name}: {self._result().summary()}")
            if self.outcome.verdict == ModuleVerdict.NAN:
                # Random inputs give many a healthy module a NaN, so any other fault goes first.
                with_nan.append(given)
            elif self.outcome.verdict.is_fault and self.options.lab != Task.NAN:
                return given
        if not with_nan:
            self.note(f"None of the {len(candidates)} modules shows a fault by itself. --module chooses one.")
        return max(with_nan or candidates, key=lambda given: (not given.was_compiled, given.path.stat().st_size))

    def _replay_given(self, given: Given) -> None:
        text = read_typed_text(given.path)
        loaded = self.trials.load(text)
        self.flags = laid_over(given.flags, *self._replaying.flags)
        if isinstance(loaded, Outcome):
            self.program, self.outcome = Program(text, None), loaded
            return
        self.program = loaded
        self.outcome = self.trials.replay(loaded, self.flags)
        while refused := self._refused_flags(given):
            self.note(f"This build does not take the dump's {' '.join(refused)}, which is left out.")
            self.flags = [flag for flag in self.flags if flag not in refused]
            self.outcome = self.trials.replay(loaded, self.flags)

    def _refused_flags(self, given: Given) -> list[str]:
        if self.outcome.verdict != ModuleVerdict.UNSUPPORTED:
            return []
        complaints = "\n".join(re.findall(r"(?:Unknown flag|Couldn't interpret|Illegal value).*", self.outcome.output))
        named = set(re.findall(r"xla_\w+", complaints))
        from_the_dump = [flag for flag in self.flags if flag in given.flags and flag not in self._replaying.flags]
        return [flag for flag in from_the_dump if name_of(flag).lstrip("-") in named]

    def _insist_on_reference(self) -> None:
        why = self.outcome.why_not_compared
        if why and self.options.reference:
            self.outcome = unsupported(f"The reference can't run the module. {why}", "Choose another --reference.")
        elif why:
            self.note(f"It was not compared ({why}). Try --reference with a release or run:N.")

    def _for_each_target(self, given: Given) -> None:
        """Offline, go through the targets until one has a fault, and note the figures of those that compile."""
        if not self.recipe.is_offline:
            return
        plan, record = self.context.plan, self.context.record
        record.compiled = None
        for target in plan.memory_limits:
            if target != self.trials.target:
                self.trials.target = target
                self.outcome = self.trials.replay(self.program, self.flags)
            if self.outcome.figures is None:
                break
            compiled = self.outcome.figures.against(plan.memory_limits[target], given.name)
            record.compiled = [*(record.compiled or []), compiled]
            self.context.console.say(f"Compiled for {compiled.summary()}: {compiled.memory.total} bytes in all.")
        if self.outcome.verdict.is_fault:
            self.note(f"It was compiled for {self.trials.target}. {MAY_BE_OFFLINE_ONLY}")

    def _result(self) -> ModuleResult:
        outcome = self.outcome
        return ModuleResult(
            verdict=outcome.verdict,
            signature=outcome.signature,
            instructions=self.program.size,
            reference=outcome.reference,
            compile_seconds=outcome.compile_seconds,
            run_seconds=outcome.run_seconds,
            detail=outcome.detail,
            why_not_compared=outcome.why_not_compared,
        )

    def _record(self) -> None:
        outcome, result = self.outcome, self._result()
        self.context.record.module = result
        self.context.save()
        if outcome.output.strip():
            self.context.console.say(outcome.output[-_OUTPUT_LOGGED:].strip())
        self.context.console.say(f"{counted(result.instructions, 'instruction')}: {result.summary()}.")
        if self.options.timed_runs and result.run_seconds is not None:
            self.context.console.say(f"A warm run takes {result.run_seconds:.6g} seconds.")

    def _replay_with_debug_switches(self) -> None:
        assert self._replaying.debugging is not None
        self.begin("Replaying it once more, with the debug switches on")
        case = self.trials.job("execute", self.program, self.flags)
        (self.context.folder.path / DEBUGGING_CASE).write_text(json.dumps(case))
        step = self._replaying.debugging.in_run(self.context.folder.path)
        self.context.console.run(step, case["compile_limit"] + case["run_limit"])

    def refuse_if_unsupported(self) -> None:
        if self.outcome.verdict == ModuleVerdict.UNSUPPORTED:
            raise BadInput(self.outcome.detail, self.outcome.fix)
