"""A plan as a report."""

from workbench.base.reports.blocks import Checks, Code, Fact, Facts, Gap, Heading, Line, Report, Tone
from workbench.base.vocabulary import Level
from workbench.engine.records.plan import Plan


def plan_report(plan: Plan) -> Report:
    """Return what stands in the run's way, then what it is made from, its other checks, and its exact commands."""
    report: Report = []
    if problems := [check for check in plan.checks if check.level != Level.OK]:
        report += [Checks(problems), Gap()]
    report.append(Facts(plan_facts(plan)))
    report += [Heading("Checks"), Checks([check for check in plan.checks if check.level == Level.OK])]
    report.append(Heading("Commands"))
    for step in plan.steps:
        report += [Line(f"# {step.stage}", Tone.MUTED), Code(step.shell_line(), "sh")]
    return report


def plan_facts(plan: Plan) -> list[Fact]:
    facts = []
    for name, source in plan.sources.items():
        if source:
            pinned = " (pinned)" if source.pinned else ""
            facts.append(Fact(name.replace("plugin_repo", "rocm-jax"), f"{source.repo} at {source.label()}{pinned}"))
    facts.append(Fact("layout", plan.layout or "none"))
    facts.append(Fact("backend", _describe_backend(plan)))
    if plan.recipe.is_offline:
        facts.append(Fact("topology", f"{plan.recipe.topology or '1x1'}, compiled only: nothing runs on a GPU"))
    facts += [Fact(name, value) for name, value in plan.facts.items()]
    if plan.recipe.container:
        facts.append(Fact("container", plan.recipe.container))
    return facts


def _describe_backend(plan: Plan) -> str:
    text = str(plan.recipe.backend)
    if plan.gpus:
        text += f" on GPU {', '.join(str(gpu.index) for gpu in plan.gpus)}"
    if plan.targets:
        text += f", for {', '.join(plan.targets)}"
    return text
