"""Replaying modules on one build, and holding their results against a reference."""

import json
import math
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from workbench.adapters.logs.signature import Signature, Symptom
from workbench.adapters.offline.compiled import Figures
from workbench.adapters.testing.lanes import Lane
from workbench.base.errors import BadInput
from workbench.base.storage import remove_tree
from workbench.base.vocabulary import Backend
from workbench.engine.planning.debug_switches import as_xla_flags
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.module_result import ModuleVerdict
from workbench.features.command.options import CommandOptions
from workbench.features.lab.hlo.graph import parse_module
from workbench.features.lab.hlo.rewriting import for_interpreter, works_per_device
from workbench.features.lab.options import INTERPRETER, LabOptions
from workbench.features.lab.outcomes import Outcome, endless_loop, failure_of, last_words, obstacle
from workbench.features.lab.programs import Program, is_stablehlo, with_stablehlos_inputs, work_of
from workbench.features.lab.replayer import Job, Replayer, Reply

_COMPILE_SECONDS = 1800
_RUN_SECONDS = 30
# A trial may take this many times as long as the first replay did, and at least this many seconds.
_PATIENCE = 10
# The interpreter does about a million operations a second.
_MOST_INTERPRETED = 10_000_000
_GPUS_PER_HOST = 8
_MISMATCH = "output {output} at {index} is {got}, and should be {expected}; {wrong:,} of {elements:,} elements differ"


class Trial(NamedTuple):
    program: Program
    flags: Sequence[str]


class Reference(NamedTuple):
    """`platform` is JAX's name for a backend, or the interpreter."""

    name: str
    replayer: Replayer
    platform: str


@dataclass
class Trials:
    """The files of a call's trials last until the next call."""

    recipe: Recipe
    replayer: Replayer
    lanes: Sequence[Lane]
    scratch: Path
    # The first that can run a module is used.
    references: list[Reference] = field(default_factory=list)
    # Offline, the GPU to compile for. By default the recipe's first.
    target: str = ""
    count: int = 0
    seconds: float = 0.0

    def __post_init__(self) -> None:
        limit = self.recipe[CommandOptions].command_timeout
        self._limits = {"compile_limit": limit or _COMPILE_SECONDS, "run_limit": limit or _RUN_SECONDS}
        self._gpus: dict[str, str] = json.loads(self.replayer.step.env.get("WORKBENCH_GPU_SPECS", "{}"))
        self.target = self.target or next(iter(self._gpus), "")

    def focus_on(self, fault: Outcome) -> None:
        """Make later trials no slower than they must be to tell whether they have this fault."""
        needs_reference = fault.verdict in (ModuleVerdict.MISMATCH, ModuleVerdict.HANG, ModuleVerdict.NAN)
        self.references = [each for each in self.references if needs_reference and each.name == fault.reference]
        for limit, seconds in (("compile_limit", fault.compile_seconds), ("run_limit", fault.run_seconds)):
            if seconds is not None and not self.recipe[CommandOptions].command_timeout:
                self._limits[limit] = math.ceil(_PATIENCE * max(seconds, 1))

    def width(self, program: Program) -> int:
        """Return how many trials of such a module can run at once."""
        return len(self._lanes_for(program))

    def _lanes_for(self, program: Program) -> Sequence[Lane]:
        needs_all = self.recipe.backend == Backend.ROCM and program.replicas * program.partitions > 1
        return [Lane("all GPUs")] if needs_all else self.lanes

    def new_folder(self) -> Path:
        self.scratch.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def job(self, kind: str, program: Program, flags: Sequence[str] = (), **more: Any) -> Job:
        folder = self.new_folder()
        module = folder / f"module{program.suffix}"
        module.write_text(program.text, encoding="utf-8")
        job = {
            "job": kind,
            "folder": str(folder),
            "module": str(module),
            "platform": str(self.recipe.backend),
            "inputs": program.inputs,
            "seed": self.recipe[LabOptions].seed,
            "variables": {"XLA_FLAGS": as_xla_flags(flags)},
        }
        return job | program.precision._asdict() | self._devices(program) | self._limits | more

    def _devices(self, program: Program) -> Job:
        replicas, partitions = program.replicas, program.partitions
        is_sharded = "sharding" in program.text
        devices: Job = {}
        if self.recipe.is_offline:
            hosts, _, gpus = self.recipe.topology.partition("x")
            if replicas * partitions == 1 and gpus and program.graph and works_per_device(program.graph):
                # A module that was dumped after partitioning may not say for how many GPUs.
                partitions, is_sharded = int(hosts) * int(gpus), False
            count = replicas * partitions
            own_topology = f"{math.ceil(count / _GPUS_PER_HOST)}x{min(count, _GPUS_PER_HOST)}"
            if gpus and int(hosts) * int(gpus) < count:
                raise BadInput(f"The module is for {count} GPUs, and --topology has fewer.", "Leave --topology out.")
            devices = {"target": self.target, "gpu": self._gpus[self.target]}
            devices["topology"] = self.recipe.topology or own_topology
        return devices | {"replicas": replicas, "partitions": partitions, "is_partitioned": not is_sharded}

    def load(self, text: str) -> Program | Outcome:
        """Return the module as this build's XLA reads it, or why it can't."""
        unread = Program(text, None, is_stablehlo(text))
        if found := obstacle(unread, executes=False):
            return found
        kinds = ["describe", "parse"] if unread.is_stablehlo else ["describe"]
        replies = self.replayer.do([self.job(kind, unread) for kind in kinds])
        if not replies[-1].is_sound:
            return failure_of(replies[-1])
        # Converting StableHLO is the compiler's first step, and may be the very one that fails.
        if not replies[0].is_sound:
            return unread
        graph = parse_module(replies[0].result["text"])
        if unread.is_stablehlo:
            return Program(text, with_stablehlos_inputs(graph, text), is_stablehlo=True)
        return Program(text, graph)

    def replay(self, program: Program, flags: Sequence[str]) -> Outcome:
        return self.replay_all([Trial(program, flags)])[0]

    def replay_all(self, trials: Sequence[Trial]) -> list[Outcome]:
        began = time.monotonic()
        remove_tree(self.scratch)
        outcomes = {
            index: obstacle(trial.program, executes=not self.recipe.is_offline) for index, trial in enumerate(trials)
        }
        pending = [index for index, outcome in outcomes.items() if outcome is None]
        while pending:
            lanes = min((self._lanes_for(trials[index].program) for index in pending), key=len)
            batch, pending = pending[: len(lanes)], pending[len(lanes) :]
            outcomes.update(zip(batch, self._side_by_side([trials[index] for index in batch], lanes), strict=True))
        self.count += len(trials)
        self.seconds += time.monotonic() - began
        return [outcome for outcome in outcomes.values() if outcome]

    def _side_by_side(self, trials: list[Trial], lanes: Sequence[Lane]) -> list[Outcome]:
        kind = "compile" if self.recipe.is_offline else "execute"
        jobs = [self.job(kind, *trial, timed_runs=self.recipe[LabOptions].timed_runs) for trial in trials]
        replies = self.replayer.do(_in_lanes(jobs, lanes))
        outcomes = [_outcome_of(reply) for reply in replies]
        for reference in self.references:
            waiting = [
                _Waiting(trial.program, reply, outcome)
                for trial, reply, outcome in zip(trials, replies, outcomes, strict=True)
                if outcome.reference is None and (reply.is_sound or _may_be_endless(trial.program, outcome))
            ]
            self._compare(reference, waiting, lanes)
        return [
            endless_loop() if _may_be_endless(trial.program, outcome) and not outcome.reference else outcome
            for trial, outcome in zip(trials, outcomes, strict=True)
        ]

    def _compare(self, reference: Reference, waiting: list["_Waiting"], lanes: Sequence[Lane]) -> None:
        jobs = []
        for each in waiting:
            against = str(each.reply.folder / "outputs.npz") if each.reply.is_sound else ""
            job = self.reference_job(reference, each.program, against)
            if isinstance(job, str):
                each.outcome.why_not_compared = f"{reference.name}: {job}"
            else:
                jobs.append((each, job))
        replies = reference.replayer.do(_in_lanes([job for _, job in jobs], lanes)) if jobs else []
        for (each, _), reply in zip(jobs, replies, strict=True):
            _note_comparison(each.outcome, reference.name, reply)

    def reference_job(self, reference: Reference, program: Program, against: str) -> Job | str:
        """Return the job that holds the outputs in a file against the reference's, or why there is none.

        It gets none of XLA's flags, since they may be the cause.
        """
        if "rng" in program.text and program.graph and _draws_its_own_numbers(program):
            return "the module draws random numbers in a way that each build may choose"
        limits = {limit: max(seconds, _RUN_SECONDS) for limit, seconds in self._limits.items()}
        more: Job = {"platform": reference.platform, "against": against, **limits}
        if reference.platform != INTERPRETER:
            return self.job("execute", program, **more)
        plain = for_interpreter(program.graph) if program.graph else None
        if plain is None:
            return "it can't run collectives, or a module that XLA can't convert"
        if work_of(plain) > _MOST_INTERPRETED and self.recipe[LabOptions].reference != INTERPRETER:
            return "the module is too large for it"
        return self.job("execute", Program.of(plain), inputs=program.inputs, **program.precision._asdict(), **more)


class _Waiting(NamedTuple):
    program: Program
    reply: Reply
    outcome: Outcome


def _in_lanes(jobs: list[Job], lanes: Sequence[Lane]) -> list[Job]:
    return [job | {"variables": job["variables"] | lane.variables} for job, lane in zip(jobs, lanes, strict=False)]


def _draws_its_own_numbers(program: Program) -> bool:
    assert program.graph
    instructions = (each for _, each in program.graph.instructions())
    return any(each.opcode == "rng" or each.attributes.get("algorithm") == "rng_default" for each in instructions)


def _may_be_endless(program: Program, outcome: Outcome) -> bool:
    return outcome.verdict == ModuleVerdict.HANG and outcome.phase == "run" and program.may_never_end


def _outcome_of(reply: Reply) -> Outcome:
    if not reply.is_sound:
        return failure_of(reply)
    result = reply.result
    outcome = Outcome(
        ModuleVerdict.OK, compile_seconds=result["compile_seconds"], run_seconds=result.get("run_seconds")
    )
    if "figures" in result:
        outcome.verdict = ModuleVerdict.COMPILED
        outcome.figures = msgspec.convert(result["figures"], Figures)
    elif result["has_nan"]:
        outcome.verdict = ModuleVerdict.NAN
        outcome.signature = Signature(Symptom.NAN)
        outcome.detail = "an output holds one. The inputs are random, so the program itself may never meet it."
    return outcome


def _note_comparison(outcome: Outcome, name: str, reply: Reply) -> None:
    if not reply.is_sound:
        outcome.why_not_compared = f"{name}: {last_words(reply)}"
        return
    outcome.reference = name
    outcome.expected = reply.folder / "outputs.npz"
    outcome.why_not_compared = ""
    if difference := reply.result.get("difference"):
        outcome.verdict = ModuleVerdict.MISMATCH
        outcome.signature = Signature(Symptom.MISMATCH)
        outcome.detail = _MISMATCH.format(**difference)
