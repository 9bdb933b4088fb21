"""A plan in words, for someone who is deciding whether to start it."""

from typing import NamedTuple

from workbench.adapters.sources.kept import files_between, subject_in
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Vault
from workbench.adapters.upstream.gfx import CARDS
from workbench.base.reports.blocks import Fact
from workbench.base.settings import Home
from workbench.base.text import counted, duration
from workbench.base.vocabulary import Backend, StageName
from workbench.engine.features import load_target, provider_of, workload_of
from workbench.engine.records.expected import expected_stages
from workbench.engine.records.labels import short_path, stage_label, work_label
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Stage

# The stages that take most of a run's time. Without theirs, a total would mislead.
_LONG_STAGES = (StageName.BUILD, StageName.TEST)


class Outlook(NamedTuple):
    plan: Plan
    # What the run does, each under a verb.
    steps: list[Fact]
    # By recipe key, what its value turned out to mean.
    resolved: dict[str, str]
    stages: list[Stage]

    @property
    def expected_seconds(self) -> float | None:
        if any(stage.expected_seconds is None and stage.name in _LONG_STAGES for stage in self.stages):
            return None
        return sum(stage.expected_seconds or 0 for stage in self.stages) or None

    def time_in_words(self) -> str:
        """Return how long such a run has taken, in all and by stage."""
        known = [stage for stage in self.stages if stage.expected_seconds and stage.name in _LONG_STAGES]
        parts = [
            f"{stage_label(self.plan.recipe, stage.name)} {duration(stage.expected_seconds or 0)}" for stage in known
        ]
        if total := self.expected_seconds:
            return f"Lately this took {duration(total)}" + (f": {', '.join(parts)}." if parts else ".")
        if parts:
            return f"Lately: {', '.join(parts)}. The rest has not run in this way yet."
        return "Nothing like it has been timed yet."


def outlook_of(home: Home, plan: Plan) -> Outlook:
    """Call this in the same preview as the planning, which has the working trees' snapshots."""
    steps = [Fact("Fetch", " ".join(download.specs)) for download in plan.downloads if not download.is_here]
    steps += load_target(provider_of(workload_of(plan.recipe)).words)(plan)
    if plan.until == StageName.TEST:
        steps.append(Fact("Run", f"{work_label(plan.recipe, plan.until)} {_place_of(plan)}".strip()))
    return Outlook(plan, steps, _resolved_values(home, plan), expected_stages(home, plan))


def _place_of(plan: Plan) -> str:
    if plan.recipe.is_offline:
        return "offline, where it is only compiled"
    if plan.gpus:
        return f"on {counted(len(plan.gpus), 'GPU')}"
    return "on the CPU" if plan.recipe.backend == Backend.CPU else ""


def _resolved_values(home: Home, plan: Plan) -> dict[str, str]:
    vault = Vault(home)
    values = {name: _describe_source(vault, source) for name, source in plan.sources.items() if source}
    values["python"] = plan.env.base.version
    values["env"] = plan.env.name if plan.env.is_ours else ""
    values["gfx"] = ", ".join(_describe_target(plan, target) for target in plan.targets)
    values["gpus"] = ",".join(str(gpu.index) for gpu in plan.gpus)
    if plan.rocm:
        values["rocm"] = f"{plan.rocm.version} in {short_path(plan.rocm.path)}"
    return values


def _describe_source(vault: Vault, source: Source) -> str:
    words = [source.commit[:7]]
    if source.tree:
        repository = vault.reader(source)
        if source.edited:
            words.append(f"+ {counted(len(files_between(repository, source.commit, source.tree)), 'edited file')},")
        words.append(subject_in(repository.read_objects([source.commit])[0]))
    return " ".join(words)


def _describe_target(plan: Plan, target: str) -> str:
    here = [gpu.name for gpu in plan.gpus if gpu.target == target and gpu.name]
    cards = here[:1] or CARDS.get(target, ())[:1]
    return f"{target} ({cards[0].removeprefix('AMD ').removeprefix('Instinct ')})" if cards else target
