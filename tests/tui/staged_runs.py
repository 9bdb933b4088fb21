"""The runs and the studies of the staged home. Their sources are real commits of the practice project."""

import os
from pathlib import Path

import msgspec

from tests.support.fits import fit_of, trial
from tests.support.repos import Repo
from workbench.adapters.logs.diagnosis import Finding
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Vault
from workbench.adapters.testing.results import Result, Results
from workbench.base.measure.training import TrainingStep, summarise
from workbench.base.storage import save, try_lock
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.peaks import GpuPeak, Peaks
from workbench.engine.records.record import CommandResult, EnvName, Failure, Progress, Record, Stage
from workbench.features.bisect import model as state
from workbench.features.bisect.moves import Purpose
from workbench.features.bisect.points import Change, Point, Rev
from workbench.features.matrix.model import Cell, Matrix, MatrixFolder
from workbench.features.maxtext.fit.model import fit_file

# 15:00 UTC on a Wednesday.
NOW = 1_790_780_400.0
HOUR = 3600
_STAGES = {"sources": 2.0, "build": 341.0, "install": 4.0, "smoke": 18.0, "test": 182.0}
_FAILED_TEST = "tests/linalg_test.py::test_total[7]"
_TRACEBACK = """\
    def test_total(size):
>       assert practice.total(numpy.ones(size)) == size
E       assert 6.0 == 7

tests/linalg_test.py:{line}: AssertionError"""
_BUILD_LOG = """\
\x1b[2m$ python build/build.py build --wheels=jax-rocm-plugin,jax-rocm-pjrt --rocm_amdgpu_targets=gfx942 \
--bazel_options=--disk_cache=/cache/disk --bazel_options=--repository_cache=/cache/repositories --verbose\x1b[0m
\x1b[32mINFO: \x1b[0mAnalyzed target //jaxlib/tools:jax_rocm_pjrt_wheel (412 packages loaded).
external/xla/xla/runtime/elementwise.cc:12:9: warning: unused variable 'tile' [-Wunused-variable]
""" + "".join(f"\x1b[32mINFO: \x1b[0mFrom Compiling xla/service/gpu/pass_{number}.cc\n" for number in range(40))
_COMPILE_ERROR = "external/xla/xla/runtime/reduce.cc:{line}:3: error: 'duble' was not declared"
_COMPILING = [
    "[8,412 / 11,847] 126 actions running",
    "    Compiling xla/runtime/reduce.cc; 94s local",
    "    Compiling xla/backends/gpu/codegen/triton/fusion_emitter.cc; 67s local",
    "    Compiling xla/service/gpu/gpu_compiler.cc; 41s local",
    "    Compiling xla/service/gpu/amdgpu_compiler.cc; 17s local",
]


def kept_source(home, folder, ref, edit=None, **fields):
    """Return a commit as a run keeps it. `edit` is a file, some of its text, and what that becomes."""
    repo, checkout = Repo(folder), Repository(folder)
    commit, tree = repo.git("rev-parse", f"{ref}^{{commit}}"), repo.git("rev-parse", f"{ref}^{{tree}}")
    vault = Vault(home)
    if edit:
        file = folder / edit[0]
        text = file.read_text()
        file.write_text(text.replace(*edit[1:]))
        tree = vault.snapshot(checkout)
        file.write_text(text)
    source = Source(str(folder), commit, tree, bool(edit), path=str(folder), objects=checkout.objects, **fields)
    vault.keep(source, f"refs/staged/{tree}")
    return source


def _line_of(file, text):
    return file.read_text().partition(text)[0].count("\n") + 1


def _add_run(home, number, status, hours_old, logs, **fields):
    """`logs` has the log of each stage that was reached."""
    (folder := RunFolder(home, number)).path.mkdir()
    stages, log = [], ""
    for name, seconds in _STAGES.items():
        stage = Stage(name, expected_seconds=seconds)
        if name in logs:
            stage.status = status if name == list(logs)[-1] else "passed"
            stage.seconds, stage.started, stage.log_offset = seconds, NOW - seconds * 0.7, len(log.encode())
            log += f"\x1b[1;36m── {name} ──\x1b[0m\n{logs[name]}"
        stages.append(stage)
    folder.log.write_text(log)
    began = NOW - hours_old * HOUR
    finished = None if status == "running" else began + sum(stage.seconds for stage in stages) + number
    usual = {"until": "test", "selection": "tests", "variables": {}, "host": os.uname().nodename, "targets": ["gfx942"]}
    usual |= {"env": EnvName("rocm-py3.12", "/envs/rocm/bin/python"), "rocm": "7.2.0"}
    folder.write(Record(id=number, status=status, stages=stages, created=began, finished=finished, **usual | fields))
    return folder


def _with_results(home, number, failed_line=None):
    results = Results(home.data / f"results-{number}.jsonl")
    for index in range(70):
        results.append(
            Result(f"tests/elementwise_test.py::test_add[{index}]", "passed" if index % 23 else "skipped", 0.1)
        )
    for index in range(7):
        results.append(Result(f"tests/linalg_test.py::test_total[{index}]", "passed", 0.1))
    output = _TRACEBACK.format(line=failed_line)
    failed = Result(_FAILED_TEST, "failed", 0.2, "assert 6.0 == 7", output, 2, f"pytest '{_FAILED_TEST}' --quiet")
    results.append(failed if failed_line else Result(_FAILED_TEST, "passed", 0.1))
    return results


def add_runs(home, practice, wheels, while_live):
    """1 is a bisection's, 2 a training, 3 to 5 ran tests, 6 does not compile, and 7 and 8 are live."""
    project = Path(practice.jax).parent
    jax = kept_source(home, project / "jax", "main")
    pinned = {"jax": jax, "xla": kept_source(home, project / "xla", "main", pinned=True)}
    edits = [("xla/runtime/reduce.cc", "double total", new) for new in ("float total", "duble total")]
    wrong, broken = ({"jax": jax, "xla": kept_source(home, project / "xla", "main", edit)} for edit in edits)
    recipe = practice.without("backend", "plugin_package").replace(xla=str(project / "xla"))
    whole = {"sources": "", "build": _BUILD_LOG, "install": "", "smoke": ""}

    def run_of_tests(number, hours_old, failed_line=None, status=None, **fields):
        results = _with_results(home, number, failed_line)
        status = status or ("failed" if failed_line else "passed")
        log = f"\x1b[31mFAILED\x1b[0m {_FAILED_TEST}\n{_TRACEBACK.format(line=failed_line)}\n" if failed_line else ""
        fields = {"recipe": recipe, "sources": pinned, "tests": results.counts("rocm")} | fields
        folder = _add_run(home, number, status, hours_old, whole | {"test": log}, **fields)
        results.path.rename(folder.results)
        return folder

    line = _line_of(project / "jax/tests/linalg_test.py", "def test_total") + 1
    run_of_tests(1, 80, line, study="bisection 1")
    _add_training(home, recipe, pinned, whole)
    run_of_tests(3, 50, sources=pinned | {"jax": kept_source(home, project / "jax", "known-good")})
    run_of_tests(4, 25, wheels=wheels[:1])
    peaks = Peaks(96.0, 402 * 10**9, [GpuPeak(0, 100, 155 * 10**9, 702, 78)])
    run_of_tests(5, 2, line, sources=wrong, wheels=wheels[1:], error=Failure("1 test did not pass.", ""), peaks=peaks)

    line = _line_of(project / "xla/xla/runtime/reduce.cc", "double total")
    text = _COMPILE_ERROR.format(line=line)
    cause = f"xla/runtime/reduce.cc:{line} does not compile: 'duble' was not declared."
    failure = {"findings": [Finding("compile-error", 46, cause, "Correct that line.", text)]}
    failure["error"] = Failure("The build failed.", "")
    logs = {"sources": "", "build": f"{_BUILD_LOG}{text}\n"}
    _add_run(home, 6, "failed", 1, logs, recipe=recipe, sources=broken, **failure)

    logs = {"sources": "", "build": _BUILD_LOG}
    progress = Progress(8412, 11847, _COMPILING)
    building = _add_run(home, 7, "running", 0.07, logs, recipe=recipe, sources=wrong, progress=progress)
    lanes = [f"GPU {gpu}: tests/lax_test.py::LaxTest::testDotGeneral{gpu}" for gpu in ("0", "0.2", *"1234567")]
    testing = run_of_tests(8, 0.15, status="running", progress=Progress(78, 240, lanes))
    for folder in (building, testing):
        while_live.callback(os.close, try_lock(folder.lock))


def _add_training(home, recipe, sources, logs):
    steps = [
        TrainingStep(step=n, seconds=0.5 + n % 4 / 100, tflops=310.0 - n % 4 * 6, loss=9 - n**0.5) for n in range(20)
    ]
    training = summarise([*steps[:-1], msgspec.structs.replace(steps[-1], loss=4.641)])
    fields = {
        "recipe": recipe.replace(maxtext="auto", dump_hlo=True),
        "command": CommandResult([], 0, training=training),
    }
    logs = logs | {"test": "completed step: 19, seconds: 0.530\n"}
    folder = _add_run(home, 2, "passed", 75, logs, sources=sources, selection="training", **fields)
    folder.steps.write_bytes(msgspec.json.Encoder().encode_lines(steps))
    folder.dumps.mkdir()
    for stage in ("before_optimizations", "0001.simplify.after_dce.before_cse", "gfx942_gpu_after_optimizations"):
        (folder.dumps / f"module_0001.jit_step.{stage}.txt").write_text(
            "HloModule jit_step\n\nENTRY %main {\n  ROOT %s = f32[3] subtract(%a, %b)\n}\n"
        )


def add_fit(home, recipe):
    """Add a search for the largest batch as the ninth run."""
    fit = fit_of(trial(1, 33), trial(4, 115.3), trial(5, 142.7), is_search=True)
    recipe = recipe.replace(backend="offline", gfx=["gfx942"], maxtext="auto", largest_batch=True)
    fields = {"recipe": recipe, "executed": False, "compiled": [fit.cards[0].best.program]}
    logs = dict.fromkeys(_STAGES, "") | {"test": "Batch 5 needs 153.7 GiB, and does not fit.\n"}
    save(fit_file(_add_run(home, 9, "passed", 0.2, logs, sources={}, selection="fit", **fields)), fit)


def add_plain_run(home, number, status, **fields):
    """Add a recent run that reached its last stage."""
    return _add_run(home, number, status, 0.1, dict.fromkeys(_STAGES, ""), sources={}, selection="command", **fields)


def add_studies(home, recipe):
    project = Path(recipe.jax).parent
    good, bad = (Rev(kept_source(home, project / "jax", ref).commit) for ref in ("known-good", "known-bad"))
    culprit, other = (Rev(kept_source(home, project / "xla", ref).commit) for ref in ("wrong-result", "main~1"))
    points = [Point(good), Point(bad), Point(good, culprit), Point(good, other)]
    seen = {_FAILED_TEST: "AssertionError"}
    trials = [
        state.Trial(points[1], Purpose.END, 1, True, seen, verdict="bad"),
        state.Trial(points[0], Purpose.END, 3, True, verdict="good"),
        state.Trial(points[2], Purpose.CROSS_CHECK, 1, True, seen, verdict="bad"),
        state.Trial(points[3], Purpose.SEARCH, 6, True, skip_reason="does not build", verdict="skip"),
    ]
    usual = {"id": 1, "recipe": recipe, "until": "test", "created": NOW - 81 * HOUR}
    bisection = state.Bisection(
        status="passed",
        old=points[0],
        new=points[1],
        trials=trials,
        builds=4,
        culprit=Change("xla", culprit.commit, str(project / "xla")),
        culprit_subject="Sum: add two elements per step",
        span=(5, 6, 8),
        bounds=(points[0], points[2]),
        **usual,
    )
    state.BisectionFolder.new(home).write(bisection)
    refusal = Failure("This JAX takes Python 3.12, not 3.11.", "--python 3.12")
    cells = [
        Cell({"jax": "main", "python": "3.11"}, refused=refusal),
        Cell({"jax": "main", "python": "3.12"}, 4),
        Cell({"jax": "jax-v0.10.2", "python": "3.12"}, 5),
    ]
    MatrixFolder.new(home).write(Matrix(status="failed", cells=cells, **usual))
