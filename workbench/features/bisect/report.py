"""A bisection in Markdown: the culprit, what it changed, the evidence, and how to repeat it."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from workbench.adapters.sources.remotes import locate
from workbench.base.errors import WorkbenchError
from workbench.base.reports.markdown import as_markdown, fenced, markdown_table
from workbench.base.reports.sharing import redact_for_sharing
from workbench.base.settings import Home
from workbench.base.text import counted, plain
from workbench.base.vocabulary import Status
from workbench.engine.recipe.writing import as_command
from workbench.features.bisect.histories import recipe_at
from workbench.features.bisect.model import Bisection, Step
from workbench.features.bisect.options import BisectOptions
from workbench.features.bisect.search import Change, Rev
from workbench.features.bisect.verdicts import failure_of

_CANDIDATES_SHOWN = 50


def bisection_report(home: Home, bisection: Bisection) -> str:
    parts = [f"# Bisection {bisection.id}", as_markdown(bisection.outcome()), *map(as_markdown, bisection.warnings)]
    parts += _answer(home, bisection)
    parts += _evidence(bisection)
    if dropped := sorted({entry for step in bisection.steps for entry in step.dropped}):
        listing = [
            f"- {entry}, in steps {', '.join(str(n) for n, s in enumerate(bisection.steps, 1) if entry in s.dropped)}"
            for entry in dropped
        ]
        parts += ["## Fork commits that did not apply", "\n".join(listing)]
    parts += ["## Repeat it", fenced("\n".join(_commands(bisection)), "sh")]
    return redact_for_sharing(plain("\n\n".join(parts))) + "\n"


def _answer(home: Home, bisection: Bisection) -> list[str]:
    if culprit := bisection.culprit:
        shown = _show(home, culprit, "--format=medium", "--stat=100", "--first-parent")
        return ["## The commit", fenced(shown[:20_000])]
    if not bisection.candidates:
        return []
    rows = [
        (c.source, "losing " * c.is_lost + c.commit[:12], _show(home, c, "--format=%s", "--no-patch"))
        for c in bisection.candidates[:_CANDIDATES_SHOWN]
    ]
    return [f"## {counted(len(bisection.candidates), 'candidate')}", markdown_table(("In", "Commit", "Subject"), rows)]


def _evidence(bisection: Bisection) -> list[str]:
    parts = ["## Evidence"]
    if (failure := failure_of(bisection)) and not bisection.recipe[BisectOptions].metric:
        shown = list(failure.items())[:20]
        parts.append("\n".join(f"- {as_markdown(name)}: {as_markdown(cause)}" for name, cause in shown))
    if flakiness := bisection.flakiness:
        parts.append(
            f"It is flaky: commits that have the failure showed it in {flakiness.failures} of {flakiness.runs} runs. "
            f"So it takes {flakiness.passes_to_confirm} passes to confirm that a commit is good."
        )
    table = markdown_table(("Step", "Why", "Commits", "Run", "Verdict", "Seen"), _step_rows(bisection.steps))
    return [*parts, table, f"{counted(bisection.builds, 'build')} in all."]


def _step_rows(steps: list[Step]) -> Iterator[tuple[str, ...]]:
    """Yield a row for each step, or for each series of repeats that showed the same."""

    def shown(numbered: tuple[int, Step]) -> tuple[str, str, str, str]:
        _, step = numbered
        return step.why, step.label(), step.verdict, step.detail()

    for (why, label, verdict, detail), group in groupby(enumerate(steps, 1), shown):
        series = list(group)
        first, last = series[0][0], series[-1][0]
        runs = ", ".join(str(step.run) for _, step in series if step.run)
        yield str(first) if first == last else f"{first} to {last}", why, label, runs, verdict, detail


def _commands(bisection: Bisection) -> list[str]:
    recipe, (good, bad) = bisection.recipe, bisection.good_and_bad

    def named(rev: Rev | None) -> str:
        return f"{rev.repo}@{rev.commit}" if rev else ""

    ends = {"good": named(good.jax), "bad": named(bad.jax)}
    if recipe[BisectOptions].bisect_in == "xla":
        ends = {"jax": named(good.jax), "good": named(good.xla) or "pinned", "bad": named(bad.xla) or "pinned"}
    elif recipe[BisectOptions].bisect_in == "jax":
        ends |= {"xla": named(good.xla) or recipe.xla}
    else:
        ends |= {"good_xla": named(good.xla), "bad_xla": named(bad.xla)}
    lines = [f"export {name}={shlex.quote(value)}" for name, value in (bisection.variables or {}).items()]
    lines += ["# The search", as_command("bisect", recipe.replace(**ends), bisection.until)]
    if bisection.status == Status.PASSED and bisection.bounds:
        for title, point in zip(("# Before the change", "# After it"), bisection.bounds, strict=True):
            lines += [title, as_command("run", recipe_at(recipe, point), bisection.until)]
    return lines


def _show(home: Home, change: Change, *options: str) -> str:
    with suppress(WorkbenchError):
        return locate(home, change.repo).text(
            "show", "--no-color", "--no-show-signature", *options, change.commit, "--"
        )
    return change.commit
