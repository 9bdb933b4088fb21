"""The lab's trials and its search for a NaN, against a fresh Python that replays the same module."""

import json
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from benchmarks.bench import JAX_RELEASE, WORKBENCH, Bench, Row, timed
from workbench.base.settings import Home
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import stored_plan
from workbench.features.lab.model import LabPlan
from workbench.features.lab.options import INTERPRETER
from workbench.features.lab.outcomes import Outcome
from workbench.features.lab.planning import INSIDE
from workbench.features.lab.programs import Program
from workbench.features.lab.replayer import Replayer
from workbench.features.lab.shrinker import Shrinker
from workbench.features.lab.trials import Reference, Trial, Trials
from workbench.registry import install_features

_BUILD = ["--build=none", f"--prebuilt-version={JAX_RELEASE}", "--backend=cpu", "--test-workers=1"]
# A training step of about 450 instructions. Its first argument says what goes wrong between its two layers.
_PROGRAM = """
import sys, jax, jax.numpy as jnp
from jax import lax

def layer(h, w):
    x = h * lax.rsqrt((h * h).mean(1, keepdims=True) + 0.001)
    h = h + jax.nn.softmax((x @ w[0]) @ (x @ w[1]).T / 16) @ (x @ w[2]) / 4
    return h + jax.nn.gelu(h @ w[3] / 4)

def wrong(h):
    cropped = lax.pad(h[:1], 0.0, [(0, 0, 1), (-1, 0, 0)])
    return lax.reduce_window(cropped, 0.0, lax.add, (1, 2), (1, 1), [(0, 0), (1, 0)])

def nan(h):
    return jnp.log(jnp.tanh(h) + 0.9)

def loss(weights, h):
    h = layer(h, weights[0])
    h = h + jnp.sin(globals()[sys.argv[1]](lax.stop_gradient(h))).mean()
    return (layer(h, weights[1]) ** 2).mean()

lowered = jax.jit(jax.value_and_grad(loss)).lower([jnp.ones((4, 16, 16))] * 2, jnp.ones((8, 16)))
print(lowered.as_text("hlo"))
"""


class _NotingTrials(Trials):
    """Keeps each module that it replays, so that a fresh Python can replay the same."""

    programs: list[Program]

    def replay_all(self, trials: Sequence[Trial]) -> list[Outcome]:
        self.programs += [trial.program for trial in trials]
        return super().replay_all(trials)


class _Lab:
    def __init__(self, bench: Bench, fault: str) -> None:
        install_features()
        self.python = bench.workbench("run", *_BUILD, "--until=smoke")["env"]["python"]
        self.file = bench.folder / f"{fault}.hlo"
        self.file.write_text(subprocess.check_output([self.python, "-c", _PROGRAM, fault], text=True))
        run = bench.workbench("lab", "run", self.file, *_BUILD, "--detach")["id"]
        subprocess.run([WORKBENCH, "wait", str(run)], capture_output=True, check=False)
        plan = stored_plan(RunFolder(Home(), run))
        replaying = plan[LabPlan].module
        assert replaying is not None
        self.replayer = Replayer(replaying.server, lambda: None)
        self.trials = _NotingTrials(plan.recipe, self.replayer, replaying.lanes, bench.folder / "trials")
        self.trials.programs = []
        program = self.trials.load(self.file.read_text())
        assert isinstance(program, Program)
        self.program = program

    def fresh_replay(self, program: Program) -> float:
        """Time a new Python that compiles and runs the module. It compares nothing, though our trials do."""
        job = self.trials.job("execute", program)
        case = Path(job["folder"], "case.json")
        case.write_text(json.dumps(job))
        argv = [self.python, str(INSIDE / "reproduce.py"), str(case)]
        variables = self.replayer.step.environment()
        began = time.perf_counter()
        done = subprocess.run(argv, env=variables, capture_output=True, text=True, check=False)
        if "run..." not in done.stdout or done.stderr.count("Traceback"):
            raise SystemExit(f"The fresh replay failed:\n{done.stderr[-3000:]}")
        return time.perf_counter() - began


def shrinking(bench: Bench) -> Iterator[Row]:
    lab = _Lab(bench, "wrong")
    trials = lab.trials
    with closing(lab.replayer):
        trials.references = [Reference(INTERPRETER, lab.replayer, INTERPRETER)]
        fault = trials.replay(lab.program, [])
        if not fault.verdict.is_fault:
            raise SystemExit("The module shows no fault, so there is nothing to shrink.")
        trials.programs = []
        ours = timed(Shrinker(trials, lab.program, [], fault, lambda _shrinker: None).shrink)
    count = len(trials.programs)
    fresh = sum(map(lab.fresh_replay, trials.programs))
    work = f"A trial, over the {count} that shrink {lab.program.size} instructions"
    yield Row(work, "A fresh Python for each of the same modules", ours / count, fresh / count, 0.3)


def first_nan(bench: Bench) -> Iterator[Row]:
    lab = _Lab(bench, "nan")
    lab.replayer.close()

    def find() -> None:
        if bench.workbench("lab", "nan", lab.file, *_BUILD)["opcode"] != "log":
            raise SystemExit("lab nan named another instruction than the log.")

    ours, replay = bench.side_by_side(lambda _round: timed(find), lambda _round: lab.fresh_replay(lab.program))
    yield Row(f"`lab nan` on {lab.program.size} instructions", "One replay in a fresh Python", ours, replay, 5)
