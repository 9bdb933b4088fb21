"""A bisection as a report: the culprit, what it changed, the evidence, and how to repeat it."""

import shlex
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from workbench.adapters.sources.remotes import locate
from workbench.adapters.sources.spec import PINNED
from workbench.base.errors import WorkbenchError
from workbench.base.reports.blocks import Code, Heading, Line, Report, Table, Title, Tone
from workbench.base.reports.markdown import render_markdown
from workbench.base.reports.sharing import redact_for_sharing
from workbench.base.settings import Home
from workbench.base.text import MARKS, counted
from workbench.base.vocabulary import Level, Status
from workbench.engine.recipe.writing import as_command
from workbench.engine.studies.model import StudySummary
from workbench.features.bisect.evidence import Verdict
from workbench.features.bisect.model import Bisection, BisectionFolder, Trial, recipe_at
from workbench.features.bisect.moves import Purpose
from workbench.features.bisect.points import NO_JAX, Change, Rev
from workbench.features.bisect.verdicts import failure_of

_CANDIDATES_SHOWN = 50
_FAILURES_SHOWN = 20
_LONGEST_COMMIT_TEXT = 20_000


def bisection_list(home: Home) -> Report:
    """Return a table of all bisections, newest first, with those that can't be read."""
    rows = {}
    for bisection in BisectionFolder.all(home):
        rows[bisection.id] = [str(bisection.standing), bisection.outcome()]
    for number, problem in BisectionFolder.unreadable(home).items():
        rows[number] = [f"{MARKS[Level.WARNING]} unreadable", problem.message]
    return [Table(("N", "STATUS", "RESULT"), [[number, *rows[number]] for number in sorted(rows, reverse=True)])]


def overview(bisection: Bisection) -> Report:
    """Return the bisection's status, its answer or how far off that is, and its warnings. It reads no file."""
    title = Title(f"Bisection {bisection.id} {bisection.status}", bisection.status, bisection.standing.mark)
    return [title, *_outcome(bisection)]


def summary(_home: Home, bisection: Bisection) -> StudySummary:
    return StudySummary(bisection.outcome(), [*overview(bisection), *_evidence(bisection)])


def bisection_report(home: Home, bisection: Bisection) -> Report:
    return [
        Title(f"Bisection {bisection.id}"),
        *_outcome(bisection),
        *_answer(home, bisection),
        *_evidence(bisection),
        *_dropped_commits(bisection),
        Heading("Repeat it"),
        Code("\n".join(_commands(bisection)), "sh"),
    ]


def bisection_markdown(home: Home, bisection: Bisection) -> str:
    """Return the report as it can be pasted into an issue."""
    return render_markdown(bisection_report(home, bisection), redact_for_sharing)


def _outcome(bisection: Bisection) -> Report:
    outcome = Line(bisection.outcome(), Level.ERROR if bisection.error else Tone.PLAIN)
    return [outcome, *(Line(warning, Level.WARNING) for warning in bisection.warnings)]


def _answer(home: Home, bisection: Bisection) -> Report:
    if bisection.releases:
        return _commits_left(bisection)
    if bisection.culprit:
        text = _git_show(home, bisection.culprit, "--format=medium", "--stat=100", "--first-parent")
        return [Heading("The commit"), Code(text[:_LONGEST_COMMIT_TEXT])]
    if not bisection.candidates:
        return []
    rows = []
    for change in bisection.candidates[:_CANDIDATES_SHOWN]:
        rows.append([change.source, change.label(12), _git_show(home, change, "--format=%s", "--no-patch")])
    return [Heading(counted(len(bisection.candidates), "candidate")), Table(("In", "Commit", "Subject"), rows)]


def _commits_left(bisection: Bisection) -> Report:
    search = bisection.search_of_commits()
    if search is None or bisection.last_releases is None:
        return []
    rows = [[release.version, release.repo, release.commit or "not named"] for release in bisection.last_releases]
    return [
        Heading("The commits between the two releases"),
        Table(("Release", "Built from", "Commit"), rows),
        Line("This goes on among them, and builds one for each step:"),
        Code(as_command("bisect", search, bisection.until), "sh"),
    ]


def _git_show(home: Home, change: Change, *options: str) -> str:
    """Return what `git show` prints of a commit, or only its hash if its repository is gone."""
    with suppress(WorkbenchError):
        repository = locate(home, change.repo)
        return repository.text("show", "--no-color", "--no-show-signature", *options, change.commit, "--")
    return change.commit


def _evidence(bisection: Bisection) -> Report:
    report: Report = [Heading("Evidence")]
    if not bisection.options.metric:
        for name, cause in list(failure_of(bisection).items())[:_FAILURES_SHOWN]:
            report.append(Line(f"{name}: {cause}", indent=1))
    if flakiness := bisection.flakiness:
        words = (
            f"It is flaky: commits that have the failure showed it in {flakiness.failures} of {flakiness.runs} runs. "
            f"So it takes {flakiness.passes_to_confirm} passes to confirm that a commit is good."
        )
        report.append(Line(words))
    report.append(_trial_table(bisection.trials))
    report.append(Line(f"{counted(bisection.builds, 'build')} in all."))
    return report


class _Shown(NamedTuple):
    """What the table says of a trial, apart from its number and its run."""

    purpose: Purpose
    commits: str
    verdict: Verdict
    result: str

    @classmethod
    def of(cls, trial: Trial) -> "_Shown":
        return cls(trial.purpose, trial.point.label(), trial.verdict, trial.describe())


def _trial_table(trials: list[Trial]) -> Table:
    """Return a row for each trial, or for each series of repeats that showed the same."""
    rows = []
    first = 1
    for shown, group in groupby(trials, _Shown.of):
        series = list(group)
        last = first + len(series) - 1
        numbers = str(first) if first == last else f"{first} to {last}"
        runs = ", ".join(str(trial.run) for trial in series if trial.run)
        rows.append([numbers, shown.purpose.label, shown.commits, runs, shown.verdict, shown.result])
        first = last + 1
    return Table(("Step", "Why", "Commits", "Run", "Verdict", "Seen"), rows)


def _dropped_commits(bisection: Bisection) -> Report:
    steps_by_commit: dict[str, list[str]] = {}
    for number, trial in enumerate(bisection.trials, 1):
        for commit in trial.dropped_commits:
            steps_by_commit.setdefault(commit, []).append(str(number))
    if not steps_by_commit:
        return []
    report: Report = [Heading("Fork commits that did not apply")]
    for commit, steps in sorted(steps_by_commit.items()):
        report.append(Line(f"{commit}, in steps {', '.join(steps)}", indent=1))
    return report


def _commands(bisection: Bisection) -> list[str]:
    """Return the shell lines that repeat the search, and the two runs beside its answer."""
    variables = bisection.variables or {}
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    search = bisection.recipe.replace(**_exact_ends(bisection))
    lines += ["# The search", as_command("bisect", search, bisection.until)]
    if bisection.status == Status.PASSED and bisection.bounds:
        before = recipe_at(bisection.recipe, bisection.bounds.old)
        after = recipe_at(bisection.recipe, bisection.bounds.new)
        lines += ["# Before the change", as_command("run", before, bisection.until)]
        lines += ["# After it", as_command("run", after, bisection.until)]
    return lines


def _exact_ends(bisection: Bisection) -> dict[str, str]:
    """Return the recipe keys that name the ends by their commits, since a branch may have moved."""
    if bisection.releases:
        return {}
    good = bisection.good_end
    bad = bisection.bad_end
    if good.jax == NO_JAX:
        return {"bisect_in": "xla", "good": _source(good.xla), "bad": _source(bad.xla)}
    if bisection.options.bisect_in == "xla":
        return {"jax": _source(good.jax), "good": _source(good.xla) or PINNED, "bad": _source(bad.xla) or PINNED}
    ends = {"good": _source(good.jax), "bad": _source(bad.jax)}
    if bisection.options.bisect_in == "jax":
        return ends | {"xla": _source(good.xla) or bisection.recipe.xla}
    return ends | {"good_xla": _source(good.xla), "bad_xla": _source(bad.xla)}


def _source(rev: Rev | None) -> str:
    return f"{rev.repo}@{rev.commit}" if rev else ""
