"""A home with something to show on every screen, and the same on every machine."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

import msgspec

from tests.support.stand_ins import make_wheel
from workbench.adapters.envs.environment import Environment, EnvSpec
from workbench.adapters.host.pythons import Python
from workbench.adapters.host.rocm import Rocm
from workbench.adapters.logs.diagnosis import Finding
from workbench.adapters.sources.source import Source
from workbench.adapters.store.wheels import Store
from workbench.adapters.testing.results import Result, Results
from workbench.base.checks import error, ok
from workbench.base.measure.training import TrainingStep, summarise
from workbench.base.process import Step
from workbench.base.settings import Home
from workbench.base.storage import locked, remove_tree
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.reading import load_recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import CommandResult, Failure, Record, Stage
from workbench.features.bisect import model as state
from workbench.features.bisect.points import Change, Point, Rev
from workbench.features.launch.screens import recipe as recipe_screen
from workbench.features.machine import screens as machine
from workbench.features.machine import service as machine_service
from workbench.features.machine.model import Examination
from workbench.features.matrix.model import Cell, Matrix, MatrixFolder
from workbench.features.tour.practice.project import write_practice_project

# Paths show on the screens, so this one is fixed.
ROOT = Path("/tmp/workbench-snapshots")
# By name: the keys that lead there from the screen before, and a text that shows that it has arrived.
SCREENS = {
    "commits": ("j", "Pins "),
    "help": ("question_mark", "Mark this commit good"),
    "recipe": ("escape 2", "r starts it"),
    "debug-switches": ("d", "dump_passes"),
    "tests": ("3", "linalg_test.py"),
    "runs": ("4", "at build"),
    "run-failed": ("enter", "does not compile"),
    "run-training": ("escape j enter", "step time"),
    "dumps": ("H enter j", "subtract"),
    "run-tests": ("escape escape j enter", "test_total[7]"),
    "results": ("t", "Repeat it with"),
    "wheels": ("5", "sha256"),
    "machine": ("6", "patchelf"),
    "bisect": ("7", "Broken by"),
    "bisection": ("l enter", "cross-check"),
    "matrix": ("8", "refused"),
    "grid": ("l enter", "python 3.12"),
    "tour": ("1 T", "Read the machine"),
    "welcome": ("P", "The practice project"),
}
CHECKS = [error("patchelf", "patchelf is missing.", "workbench doctor --fix"), ok("rocm", "ROCm 7.2.0 at /opt/rocm.")]


@contextmanager
def staged_home(monkeypatch):
    with locked(ROOT.with_suffix(".lock")):
        remove_tree(ROOT)
        (home := Home(ROOT)).create()
        recipe = load_recipe(write_practice_project(ROOT / "p"))
        _runs(home, recipe)
        _studies(home, recipe)
        wheel = Store(home).add(
            "key", "pjrt", make_wheel(ROOT, "jax-rocm7-pjrt", "0.10.2"), {"targets": "gfx942"}, run=1
        )
        spec = EnvSpec("rocm-py3.12", "/envs/rocm/bin/python", Python("/usr/bin/python3", "3.12"), is_ours=True)
        Environment(home, spec).update(wheels=[Store(home).use(wheel, "built")], run=1)
        os.utime(home.store / "key/entry.json", (time.time() - 7300,) * 2)
        monkeypatch.setattr(recipe_screen, "make_plan", _plan_of_any_machine)
        monkeypatch.setattr(machine, "examine", lambda *_: Examination(CHECKS, []))
        monkeypatch.setattr(machine_service, "installed_rocms", list)
        monkeypatch.setattr(Machine, "rocm", Rocm("/opt/rocm", "7.2.0"))
        yield home, recipe
        remove_tree(ROOT)


def _plan_of_any_machine(*given):
    plan = make_plan(*given)
    plan.steps = [Step("build", "/slot/jax", ["python", "build/build.py", "build", "--wheels=jax-rocm-pjrt"])]
    plan.checks = CHECKS[1:]
    plan.facts["env"] = "rocm-py3.12 (Python 3.12)"
    return plan


def _runs(home, recipe):
    def run(number, status, log, reached=5, recipe=recipe, **fields):
        (folder := RunFolder(home, number)).path.mkdir()
        folder.log.write_text(log)
        names = ("sources", "build", "install", "smoke", "test")
        stages = [
            Stage(name, "pending" if n > reached else status if n == reached else "passed", 2.0 * (n <= reached))
            for n, name in enumerate(names, 1)
        ]
        sources = {"jax": Source("jax", "1234567890ab"), "xla": Source("xla", "fedcba098765", edited=True)}
        began = time.time() - 7300
        folder.write(
            Record(
                id=number,
                status=status,
                recipe=recipe,
                until="test",
                sources=sources,
                stages=stages,
                created=began,
                finished=began + 75,
                selection=str(number),
                variables={},
                **fields,
            )
        )
        return folder

    tests = [
        Result("tests/linalg_test.py::test_trace", "passed", 0.1),
        Result(
            "tests/linalg_test.py::test_total[7]",
            "failed",
            0.2,
            "assert 6.0 == 7",
            "E  assert 6.0 == 7",
            2,
            "pytest tests/linalg_test.py",
        ),
    ]
    results = Results(ROOT / "results.jsonl")
    for result in tests:
        results.append(result)
    folder = run(
        1,
        "failed",
        "FAILED tests/linalg_test.py::test_total[7]\n",
        tests=results.counts("rocm"),
        error=Failure("1 test did not pass.", ""),
    )
    results.path.rename(folder.results)
    steps = [
        TrainingStep(step=n, seconds=0.5 + n % 4 / 100, tflops=310.0 - n % 4 * 6, loss=9 - n**0.5) for n in range(20)
    ]
    training = recipe.replace(maxtext="auto", dump_hlo=True)
    folder = run(
        2,
        "passed",
        "completed step: 19, seconds: 0.530\n",
        recipe=training,
        command=CommandResult([], 0, training=summarise([*steps[:-1], msgspec.structs.replace(steps[-1], loss=4.641)])),
    )
    folder.steps.write_bytes(msgspec.json.Encoder().encode_lines(steps))
    folder.dumps.mkdir()
    for stage in ("before_optimizations", "0001.simplify.after_dce.before_cse", "gfx942_gpu_after_optimizations"):
        (folder.dumps / f"module_0001.jit_step.{stage}.txt").write_text(
            "HloModule jit_step\n\nENTRY %main {\n  ROOT %s = f32[3] subtract(%a, %b)\n}\n"
        )
    finding = Finding(
        "compile-error", 2, "xla/runtime/reduce.cc:7 does not compile: 'duble' was not declared.", "Correct that line."
    )
    run(
        3,
        "failed",
        "── build ──\nreduce.cc:7:3: error: 'duble' was not declared\n",
        2,
        findings=[finding],
        error=Failure("The build failed.", ""),
    )


def _studies(home, recipe):
    points = [
        Point(Rev("a1" * 20)),
        Point(Rev("b2" * 20)),
        Point(Rev("a1" * 20), Rev("c3" * 20)),
        Point(Rev("a1" * 20), Rev("d4" * 20)),
    ]
    seen = {"tests/linalg_test.py::test_total[7]": "AssertionError"}
    steps = [
        state.Trial(points[1], "end", 1, True, seen, verdict="bad"),
        state.Trial(points[0], "end", 2, True, verdict="good"),
        state.Trial(points[2], "cross-check", 1, True, seen, verdict="bad"),
        state.Trial(points[3], "search", 3, True, skip_reason="does not build", verdict="skip"),
    ]
    state.BisectionFolder.new(home).write(
        state.Bisection(
            id=1,
            status="passed",
            recipe=recipe,
            until="test",
            old=points[0],
            new=points[1],
            trials=steps,
            builds=4,
            culprit=Change("xla", "c3" * 20),
            culprit_subject="Sum: add two elements per step",
            span=(5, 6, 8),
            bounds=(points[0], points[2]),
        )
    )
    cells = [
        Cell(
            {"jax": "main", "python": "3.11"}, refused=Failure("This JAX takes Python 3.12, not 3.11.", "--python 3.12")
        ),
        Cell({"jax": "main", "python": "3.12"}, 2),
        Cell({"jax": "jax-v0.10.2", "python": "3.12"}, 1),
    ]
    MatrixFolder.new(home).write(Matrix(id=1, status="failed", recipe=recipe, until="test", cells=cells))
