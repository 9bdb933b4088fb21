"""A plan as a report."""

from workbench.adapters.upstream.layouts import LAYOUT_LABELS
from workbench.base.checks import first_fixable, problems_in
from workbench.base.reports.blocks import Checks, Code, Fact, Facts, Gap, Heading, Line, Report, Tone
from workbench.base.vocabulary import Level
from workbench.engine.planning.outlook import Outlook
from workbench.engine.records.labels import stage_label
from workbench.engine.records.plan import Plan


def plan_report(plan: Plan) -> Report:
    """Return what stands in the run's way, then what it is made from, its other checks, and its exact commands."""
    report: Report = []
    if problems := [check for check in plan.checks if check.level != Level.OK]:
        report += [Checks(problems), Gap()]
    report.append(Facts(plan_facts(plan)))
    return report + _checks_and_commands(plan)


def outlook_report(outlook: Outlook) -> Report:
    """Return what the run will do and how long that took before, then what is in its way, and then the details."""
    plan = outlook.plan
    report: Report = [Facts(outlook.steps), Gap(), Line(outlook.time_in_words())]
    if problems := problems_in(plan.checks):
        report += [Heading("To fix first" if plan.errors else "Worth knowing"), Checks(problems)]
    if fixable := first_fixable(plan.checks):
        report.append(Line(f"f applies this fix: {fixable.change or fixable.fix}", Tone.ACCENT))
    return [*report, Heading("Made from"), Facts(plan_facts(plan)), *_checks_and_commands(plan)]


def _checks_and_commands(plan: Plan) -> Report:
    report: Report = [Heading("Checks"), Checks([check for check in plan.checks if check.level == Level.OK])]
    report.append(Heading("Commands"))
    for step in plan.steps:
        report += [Line(f"# {stage_label(plan.recipe, step.stage)}", Tone.MUTED), Code(step.shell_line(), "sh")]
    return report


def plan_facts(plan: Plan) -> list[Fact]:
    facts = []
    for name, source in plan.sources.items():
        if source:
            pinned = " (pinned)" if source.pinned else ""
            facts.append(Fact(name.replace("plugin_repo", "rocm-jax"), f"{source.repo} at {source.label()}{pinned}"))
    if plan.layout:
        facts.append(Fact("built by", LAYOUT_LABELS.get(plan.layout, plan.layout)))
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
