"""How long a plan's stages are expected to take, going by earlier runs."""

import statistics
from itertools import islice

from workbench.base.settings import Home
from workbench.base.vocabulary import StageName, Status, stages_until
from workbench.engine.features import provider_of, workload_of
from workbench.engine.records.baselines import RECENT_RUNS, baseline_runs
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Stage


def expected_stages(home: Home, plan: Plan, study: str = "") -> list[Stage]:
    """Return the plan's stages. Each is expected to take as long as the last three of its kind did."""
    kinds = {StageName.BUILD: plan.build_kind, StageName.TEST: plan.selection}
    unused = provider_of(workload_of(plan.recipe)).unused_stages
    names = [name for name in stages_until(plan.until) if name not in unused]
    stages = [Stage(name, kind=kinds.get(name, plan.env.name)) for name in names]
    recent_runs = islice(baseline_runs(home, study), RECENT_RUNS)
    earlier = [stage for record in recent_runs for stage in record.stages if _ran_whole(stage)]
    for stage in stages:
        times = [old.seconds for old in earlier if old.name == stage.name and old.kind == stage.kind]
        if times:
            stage.expected_seconds = statistics.median(times[:3])
    return stages


def _ran_whole(stage: Stage) -> bool:
    return stage.status == Status.PASSED or (stage.name == StageName.TEST and stage.status == Status.FAILED)
