"""What is to blame for a fault: which of the user's flags, which of XLA's passes, and what gets round it."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from workbench.base.vocabulary import Backend
from workbench.engine.records.module_result import ModuleVerdict
from workbench.features.lab.flags import DISABLE, laid_over
from workbench.features.lab.hlo.graph import parse_module
from workbench.features.lab.model import Blame
from workbench.features.lab.options import INTERPRETER
from workbench.features.lab.outcomes import Outcome
from workbench.features.lab.programs import Program
from workbench.features.lab.searching import Search
from workbench.features.lab.trials import Reference, Trial, Trials

_GPU_SWITCHES = (
    "--xla_gpu_enable_triton_gemm=false",
    "--xla_gpu_enable_command_buffer=",
    "--xla_gpu_autotune_level=0",
    "--xla_gpu_enable_cublaslt=false",
    "--xla_gpu_enable_latency_hiding_scheduler=false",
    "--xla_allow_excess_precision=false",
)
_CPU_SWITCHES = (
    "--xla_cpu_use_fusion_emitters=false",
    "--xla_cpu_experimental_ynn_fusion_type=",
    "--xla_cpu_enable_fast_math=false",
    "--xla_backend_optimization_level=0",
    "--xla_allow_excess_precision=false",
)
# A pipeline's own name may begin with after_, so the last one counts.
_DUMP_NAME = re.compile(
    r"(?P<module>module_\d+)\..*?\.\d{4}\.(?P<pipeline>.*)\.after_(?P<after>.*)\.before_(?P<next>.*)\.txt"
)


class PassDump(NamedTuple):
    """The module after one pass. `following` is the pass that was to run next."""

    name: str
    following: str
    path: Path
    has_changed: bool


class Blamer:
    """Fills `blame` in, and calls `on_progress` with what it is about to do."""

    def __init__(
        self, trials: Trials, program: Program, flags: Sequence[str], fault: Outcome, on_progress: Callable[[str], None]
    ) -> None:
        self.blame = Blame(flags=list(flags))
        self._trials = trials
        self._program = program
        self._flags = flags
        self._fault = fault
        self._on_progress = on_progress

    def find(self, dumps_folder: Path) -> None:
        blame, began = self.blame, self._trials.count
        self._on_progress("Leaving flags out")
        blame.flags = self._fewest_flags()
        self._on_progress("Dumping the module after each pass")
        dumps = self._dump_passes(dumps_folder)
        suspects = [dump.name for dump in dumps if dump.has_changed]
        unfinished = self._unfinished_pass(dumps)
        suspects = list(dict.fromkeys([*suspects, *filter(None, [unfinished])]))
        self._on_progress(f"Switching off each of {len(suspects)} passes")
        blame.cures = self.cures_among([f"{DISABLE}={name}" for name in suspects], self._program)
        blame.passes = [cure.partition("=")[2] for cure in blame.cures]
        blame.guilty, blame.evidence = self._guilty(dumps, unfinished)
        self._on_progress("Trying known switches")
        switches = _CPU_SWITCHES if self._trials.recipe.backend == Backend.CPU else _GPU_SWITCHES
        blame.cures += self.cures_among([each for each in switches if each not in self._flags], self._program)
        blame.trials = self._trials.count - began
        shutil.rmtree(dumps_folder, ignore_errors=True)

    def cures_among(self, switches: list[str], program: Program) -> list[str]:
        """Return the flags with which the fault is gone twice, since it may come and go by itself."""
        for _ in range(2):
            outcomes = self._trials.replay_all([Trial(program, laid_over(self._flags, each)) for each in switches])
            switches = [each for each, outcome in zip(switches, outcomes, strict=True) if outcome.cures(self._fault)]
        return switches

    def _fewest_flags(self) -> list[str]:
        def judge(candidates: list[list[str]]) -> list[bool]:
            outcomes = self._trials.replay_all([Trial(self._program, flags) for flags in candidates])
            return [outcome.is_same_fault(self._fault) for outcome in outcomes]

        search = Search(list(self._flags), judge, lambda _flags: self._trials.width(self._program))
        search.take_in_chunks(self._flags, lambda chunk: [flag for flag in search.best if flag not in chunk])
        return search.best

    def _dump_passes(self, folder: Path) -> list[PassDump]:
        # With the pattern .* XLA would leave out the passes that change nothing, and with them the one that it dies in.
        dumping = [f"--xla_dump_to={folder}", "--xla_dump_hlo_pass_re=.+", "--xla_dump_large_constants=true"]
        self._trials.replay(self._program, laid_over(self._flags, *dumping, "--xla_dump_hlo_as_text=true"))
        return read_pass_dumps(folder)

    def _unfinished_pass(self, dumps: list[PassDump]) -> str | None:
        """Return the pass that had begun when the compiler failed."""
        if self._fault.phase != "compile" or not dumps or dumps[-1].following == "pipeline-end":
            return None
        return dumps[-1].following

    def _guilty(self, dumps: list[PassDump], unfinished: str | None) -> tuple[str | None, str]:
        """Return the pass that is at fault, and not just needed to bring the fault about, with the reason."""
        passes = self.blame.passes
        if self._fault.verdict == ModuleVerdict.MISMATCH:
            return self._first_wrong([dump for dump in dumps if dump.has_changed])
        # An error may also come from the check of the pass before.
        if unfinished and (self._fault.verdict != ModuleVerdict.ERROR or unfinished in passes):
            return unfinished, "The compiler fails while this pass is at work."
        if len(passes) == 1:
            return passes[
                0
            ], "It is the only pass whose removal cures it. The fault may lie in the code for what it makes."
        if passes:
            return None, "Every pass ends, so these may only bring about what a later step gets wrong."
        return None, "No pass is to blame: the fault lies before or after them, or in one that XLA can't do without."

    def _first_wrong(self, dumps: list[PassDump]) -> tuple[str | None, str]:
        """Interpret the module after each pass, and return the first pass after which it means something else."""
        self._on_progress("Interpreting the module after each pass")
        trials = self._trials
        interpreter = Reference(INTERPRETER, trials.replayer, INTERPRETER)
        job = trials.reference_job(interpreter, self._program, "")
        if isinstance(job, str) or not trials.replayer.do([job])[0].is_sound:
            return None, "The interpreter can't run this module, so no pass's output was checked. Shrink it first."
        unchecked = None
        for dump, is_wrong in self._judge_dumps(dumps, interpreter, f"{job['folder']}/outputs.npz"):
            if is_wrong and unchecked:
                return None, f"The output of {dump.name} is wrong, but that of {unchecked} before it can't be checked."
            if is_wrong:
                return dump.name, "Its output is the first that the interpreter finds wrong."
            unchecked = (unchecked or dump.name) if is_wrong is None else None
        if unchecked:
            return None, f"Every pass's output is right up to {unchecked}, from where on the interpreter can't run it."
        return None, "Every pass's output is right, so the fault lies in the generated code or in its buffers."

    def _judge_dumps(
        self, dumps: list[PassDump], interpreter: Reference, expected: str
    ) -> Iterator[tuple[PassDump, bool | None]]:
        """Yield each dump with whether its result is wrong, or None if it can't be interpreted."""
        trials = self._trials
        for start in range(0, len(dumps), len(trials.lanes)):
            batch = dumps[start : start + len(trials.lanes)]
            jobs = {}
            for dump in batch:
                program = Program.of(parse_module(dump.path.read_text(errors="replace")))
                if not isinstance(job := trials.reference_job(interpreter, program, expected), str):
                    # XLA renames the parameters, and they must still get the same numbers.
                    jobs[dump] = job | {"inputs": self._program.inputs, **self._program.precision._asdict()}
            replies = dict(zip(jobs, trials.replayer.do(list(jobs.values())), strict=True))
            for dump in batch:
                reply = replies.get(dump)
                yield dump, bool(reply.result.get("difference")) if reply and reply.is_sound else None


def read_pass_dumps(folder: Path) -> list[PassDump]:
    """Return the dumps of the first module in the folder, in order. The autotuner may compile others of its own."""
    dumps: list[PassDump] = []
    names = [(path, found) for path in sorted(folder.glob("module_*")) if (found := _DUMP_NAME.fullmatch(path.name))]
    earlier = None
    for path, found in names:
        if found["module"] == names[0][1]["module"]:
            text = path.read_bytes()
            has_changed = earlier is not None and text != earlier and found["after"] != "pipeline-start"
            dumps.append(PassDump(found["after"], found["next"], path, has_changed))
            earlier = text
    return dumps
