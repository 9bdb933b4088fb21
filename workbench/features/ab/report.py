"""An experiment on one page: the answer, the figures behind it, and why."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from workbench.base.measure.intervals import Speed
from workbench.base.reports.blocks import Code, Fact, Facts, Gap, Heading, Line, Report, Table, Title, Tone, marked
from workbench.base.reports.markdown import render_markdown
from workbench.base.reports.sharing import redact_for_sharing
from workbench.base.settings import Home
from workbench.base.text import MARKS, counted, ratio_words, size
from workbench.base.vocabulary import Level, Outcome, Status
from workbench.engine.recipe.writing import as_command
from workbench.engine.records.labels import work_label
from workbench.engine.studies.model import StudySummary
from workbench.features.ab.model import (
    Changed,
    Experiment,
    ExperimentFolder,
    Explanation,
    Measure,
    Purpose,
    SideName,
    Trial,
)
from workbench.features.ab.progress import shares_a_workspace
from workbench.features.ab.refusals import kept_caches
from workbench.features.ab.sides import side_recipe
from workbench.features.ab.timing import figure_of
from workbench.features.ab.words import CONFIDENCE, doubts_about_the_metric, interval_words, outcome, value_words
from workbench.features.compare.model import Change
from workbench.features.compare.report import file_blocks, program_blocks
from workbench.features.trace.report import brief_time

_TESTS_SHOWN = 50
_NAMES_OF_MEASURES = {
    Measure.MODULE: "A warm run",
    Measure.STEPS: "A step",
    Measure.WHOLE: "Whole workload",
}
_STATE_OF_CHANGE = {Change.NEWLY_FAILING: Outcome.FAILED, Change.FIXED: Outcome.PASSED}


class _Quantity(NamedTuple):
    name: str
    read: Callable[[Trial], float | None]
    show: Callable[[float], str]


_GIVEN_APART = (
    _Quantity("Compiling", lambda trial: trial.compile_seconds, brief_time),
    _Quantity("GPU memory", lambda trial: trial.device_bytes, size),
    _Quantity("Host memory", lambda trial: trial.host_bytes, size),
)
# For a quantity that need not be a time.
_AMOUNTS = {Speed.FASTER: "less", Speed.SLOWER: "more"}


def experiment_list(home: Home) -> Report:
    """Return a table of all experiments, newest first, with those that can't be read."""
    rows = {each.id: [str(each.standing), outcome(each)] for each in ExperimentFolder.all(home)}
    for number, problem in ExperimentFolder.unreadable(home).items():
        rows[number] = [f"{MARKS[Level.WARNING]} unreadable", problem.message]
    return [Table(("N", "STATUS", "RESULT"), [[number, *rows[number]] for number in sorted(rows, reverse=True)])]


def summary(_home: Home, experiment: Experiment) -> StudySummary:
    return StudySummary(outcome(experiment), overview(experiment))


def overview(experiment: Experiment) -> Report:
    """Return all that the experiment's record says by itself."""
    return [
        Title(f"Experiment {experiment.id}. {outcome(experiment)}", experiment.status, experiment.standing.mark),
        *(Line(warning, Level.WARNING) for warning in experiment.warnings),
        *(marked(doubt, Level.WARNING) for doubt in doubts_about_the_metric(experiment)),
        Facts(_facts(experiment)),
        *_measurements(experiment),
        *_changed(experiment),
        *_cautions(experiment),
    ]


def experiment_report(experiment: Experiment, explanation: Explanation) -> Report:
    return [
        *overview(experiment),
        *program_blocks(explanation.programs, ("A", "B")),
        *_losses(experiment),
        *_differences(explanation),
        *file_blocks(explanation.files),
        Heading("Repeat it"),
        Code(as_command("ab", experiment.recipe, experiment.until), "sh"),
    ]


def experiment_markdown(experiment: Experiment, explanation: Explanation) -> str:
    """Return the report as it can be pasted into a pull request."""
    return render_markdown(experiment_report(experiment, explanation), redact_for_sharing)


def _facts(experiment: Experiment) -> list[Fact]:
    recipe = side_recipe(experiment.recipe, SideName.B)
    firsts = experiment.latest(Purpose.BUILD) | experiment.latest(Purpose.FIRST)
    facts = [
        Fact(name.upper(), side.label + (f" (run {firsts[name].run})" if name in firsts else ""))
        for name, side in experiment.sides.items()
    ]
    place = [str(recipe.backend), *recipe.gfx]
    if experiment.gpus:
        place.append(f"GPU {','.join(experiment.gpus)}")
    if experiment.nodes:
        place.append(experiment.nodes)
    return [*facts, Fact("Work", work_label(recipe, experiment.until)), Fact("On", ", ".join(place))]


def _measurements(experiment: Experiment) -> Report:
    if not experiment.pairs or experiment.measure is None:
        return []
    metric = f"Metric, {'higher' if experiment.options.higher_is_better else 'lower'} wins"
    name = _NAMES_OF_MEASURES.get(experiment.measure, metric)
    main = _Quantity(name, lambda trial: trial.value, partial(value_words, experiment))
    rows = []
    for quantity in (main, *_GIVEN_APART):
        if figure := figure_of(experiment, quantity.read):
            speed = figure.ratio.speed(experiment.same_within)
            verdict = experiment.verdict if quantity is main else _AMOUNTS.get(speed, speed)
            change = [ratio_words(figure.ratio.value), interval_words(figure.ratio.interval)]
            rows.append([quantity.name, quantity.show(figure.a), quantity.show(figure.b), *change, verdict])
    method = f"{counted(experiment.pairs, 'pair')} of fresh processes took turns, without the profiler and the dumps."
    if experiment.measure == Measure.WHOLE and len(rows) > 1:
        method += " The whole workload includes its compiling."
    return [
        Heading("Measured"),
        Table(("", "A", "B", "CHANGE", f"{CONFIDENCE} INTERVAL", "VERDICT"), rows),
        Line(method, Tone.MUTED),
    ]


def _changed(experiment: Experiment) -> Report:
    if not experiment.changed:
        return []
    confirmed_first = sorted(experiment.changed, key=lambda changed: not changed.is_confirmed)
    report: Report = [Heading("What changed"), *map(_changed_line, confirmed_first[:_TESTS_SHOWN])]
    if others := confirmed_first[_TESTS_SHOWN:]:
        report.append(Line(f"and {len(others):,} more, which --json lists", Tone.MUTED, indent=1))
    return report


def _changed_line(changed: Changed) -> Line:
    if changed.is_confirmed:
        state = _STATE_OF_CHANGE.get(changed.change, Outcome.SKIPPED)
        return marked(f"{changed.name}: {changed.change}", state, indent=1)
    doubt = "not yet repeated" if changed.is_confirmed is None else "but not in the repeat, so it may be flaky"
    return marked(f"{changed.name}: {changed.change}, {doubt}", Level.WARNING, indent=1)


def _cautions(experiment: Experiment) -> Report:
    cautions = [*_failed_runs(experiment), *_limits(experiment)]
    return [Gap(), *(marked(caution, Level.WARNING) for caution in cautions)] if cautions else []


def _failed_runs(experiment: Experiment) -> list[str]:
    """Return a sentence for each side's last failure before the timing, and for each process that gave no number."""
    checks = experiment.done(Purpose.BUILD, Purpose.FIRST, Purpose.REPEAT)
    last_failures = {trial.side: trial for trial in checks if trial.failed_stage}
    sentences = [f"{side.upper()} failed in run {each.run}: {each.outcome}" for side, each in last_failures.items()]
    for trial in experiment.done(Purpose.TIMED):
        if trial.value is None:
            sentences.append(f"{trial.side.upper()} gave no number in run {trial.run}, so its pair is left out.")
    return sentences


def _limits(experiment: Experiment) -> list[str]:
    recipes = [side_recipe(experiment.recipe, side) for side in SideName]
    limits = []
    if kept := sorted({name for recipe in recipes for name in kept_caches(recipe)}):
        limits.append(f"Through {', '.join(kept)}, processes may share one autotuning, whose luck the interval omits.")
    if shares_a_workspace(recipes[0]) and experiment.options.pairs:
        limits.append("XLA's tests are not timed, since each turn would build them again.")
    if experiment.nodes and experiment.pairs:
        limits.append("Every process had the same nodes, on which the scheduler chose its GPUs.")
    return limits


def _losses(experiment: Experiment) -> Report:
    if not experiment.runs_with_losses:
        return []
    runs = f"{experiment.runs_with_losses} runs of each side"
    if experiment.runs_with_losses < 2:
        line = Line("They are compared once each side has run twice.", Tone.MUTED)
    elif experiment.diverges_at is None:
        line = Line(f"They never part by more than two runs of one side do, in {runs}.")
    else:
        words = f"At step {experiment.diverges_at} they part by more than two runs of one side do, in {runs}."
        line = marked(words, Level.WARNING)
    return [Heading("Losses"), line]


def _differences(explanation: Explanation) -> Report:
    if not explanation.differences:
        return []
    return [Heading("All that differed"), *(Line(str(each), indent=1) for each in explanation.differences)]


def next_step(experiment: Experiment) -> str:
    """Return what the user can do now on the command line, if anything."""
    resume = f"workbench experiment {experiment.id} resume"
    if experiment.error:
        return experiment.error.fix
    if experiment.status in (Status.LOST, Status.CANCELLED):
        return f"Go on with: {resume}"
    if experiment.verdict == Speed.UNKNOWN and not experiment.is_live:
        return f"To measure on: {resume} --pairs {2 * experiment.options.pairs}"
    return ""
