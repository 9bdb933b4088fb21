"""Runs and an experiment that say why something is slower, or which rank died."""

from tests.support.profiles import fusion, write_profile
from tests.tui.staged_runs import NOW, add_plain_run
from workbench.base.storage import save
from workbench.base.vocabulary import Status
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Resolved
from workbench.engine.records.ranks import Rank, RankState
from workbench.engine.records.record import CommandResult, Failure
from workbench.features.ab.model import (
    Experiment,
    ExperimentFolder,
    Explanation,
    Measure,
    Purpose,
    Side,
    SideName,
    Trial,
)
from workbench.features.ab.timing import judge
from workbench.features.compare.model import Difference
from workbench.features.compare.programs import compare_programs

_MODULE = "HloModule jit_step\n\nENTRY %main {{\n  %a = f32[3] parameter(0)\n{}  ROOT %s = f32[3] negate(%a)\n}}\n"
_FUSION = "  %f = f32[3] fusion(%a), kind=kLoop, calls=%c\n"


def _add_profiled_run(home, recipe, number, attention, fusions):
    recipe = recipe.replace(command=["python", "train.py"], profile=True, dump_hlo=True)
    folder = add_plain_run(home, number, "passed", recipe=recipe, command=CommandResult([], 0))
    step = [
        fusion(f"gemm_fusion_dot.{number}", 4100, "jit(step)/decoder/mlp/dot_general"),
        fusion("input_reduce_fusion", attention, "jit(step)/decoder/attention/softmax"),
        fusion("all-gather-start", 900 - number * 9, "jit(step)/decoder/embed"),
    ]
    write_profile(folder.trace / "host.xplane.pb", step * 4)
    folder.dumps.mkdir()
    stages = {"before_optimizations": 0, "0001.fusion.after_priority-fusion.before_cse": fusions}
    for stage, count in (stages | {"gfx942_gpu_after_optimizations": fusions}).items():
        (folder.dumps / f"module_0001.jit_step.{stage}.txt").write_text(_MODULE.format(_FUSION * count))
    return folder.record()


def add_experiment(home, recipe):
    """Add runs 9 and 10, and an experiment that has them as its first runs."""
    a, b = _add_profiled_run(home, recipe, 9, 1200, 1), _add_profiled_run(home, recipe, 10, 1730, 2)
    trials = [
        Trial(side, Purpose.FIRST, record.id, True, "passed") for side, record in zip(SideName, (a, b), strict=True)
    ]
    for run, (side, milliseconds) in enumerate(zip("abbaab", (6.20, 6.71, 6.69, 6.22, 6.19, 6.73), strict=True), 11):
        costs = {"compile_seconds": 41 + run % 3, "device_bytes": 96 * 10**9}
        trials.append(Trial(SideName(side), Purpose.TIMED, run, True, value=milliseconds / 1000, **costs))
    experiment = Experiment(
        id=1,
        status=Status.FAILED,
        recipe=recipe.without("backend", "plugin_package").replace(command=["python", "train.py"], gfx=["gfx942"]),
        until="test",
        created=NOW - 600,
        sides={
            SideName.A: Side("XLA 5f0c2a9d11", Resolved({})),
            SideName.B: Side("XLA 5f0c2a9d11 with the edits", Resolved({})),
        },
        trials=trials,
        measure=Measure.STEPS,
        diverges_at=12,
        runs_with_losses=4,
    )
    judge(experiment)
    folder = ExperimentFolder.new(home)
    folder.write(experiment)
    differences = [Difference("xla", "5f0c2a9d11", "5f0c2a9d11 with edits")]
    save(folder.explanation_file, Explanation(differences=differences, programs=compare_programs(home, a, b)))


def add_ranks(home, recipe):
    """Add run 9, of whose four ranks the third was killed."""
    ranks = [Rank(number, f"node0{number + 1}", RankState.STOPPED, 8, 41) for number in range(4)]
    ranks[2].state, ranks[2].exit_code, ranks[2].step = RankState.FAILED, -9, 40
    fields = {
        "recipe": recipe.replace(maxtext="auto", nodes=4),
        "command": CommandResult([], -9, ranks=ranks, failed_rank=2),
        "error": Failure("Rank 2 on node03 failed first: signal SIGKILL.", ""),
    }
    add_plain_run(home, 9, "failed", **fields)
    for rank in ranks:
        log = RunFolder(home, 9).rank_log(rank.rank)
        log.parent.mkdir(exist_ok=True)
        log.write_text("".join(f"completed step: {step}, seconds: 2.1\n" for step in range(rank.step + 1)))
