"""A bisection in Markdown: the culprit, what it changed, the evidence, and how to repeat it."""

from contextlib import suppress

import msgspec

from workbench.errors import WorkbenchError
from workbench.recipe.writing import as_command
from workbench.runs.report import fit_to_send
from workbench.settings import Home
from workbench.sources.remotes import locate
from workbench.studies.bisect.histories import recipe_at
from workbench.studies.bisect.search import Change, Rev
from workbench.studies.bisect.state import Bisection
from workbench.studies.bisect.verdicts import failure_of
from workbench.text import as_markdown, counted, fenced, markdown_table, plain

_CANDIDATES_SHOWN = 50


def bisection_report(home: Home, bisection: Bisection) -> str:
    parts = [f"# Bisection {bisection.id}", as_markdown(bisection.outcome())]
    if culprit := bisection.culprit:
        parts += [
            "## The commit",
            fenced(_show(home, culprit, "--format=medium", "--stat=100", "--first-parent")[:20_000]),
        ]
    elif bisection.candidates:
        shown = bisection.candidates[:_CANDIDATES_SHOWN]
        rows = [
            (c.source, "losing " * c.is_lost + c.commit[:12], _show(home, c, "--format=%s", "--no-patch"))
            for c in shown
        ]
        parts += [
            f"## {counted(len(bisection.candidates), 'candidate')}",
            markdown_table(("In", "Commit", "Subject"), rows),
        ]
    parts.append("## Evidence")
    if (failure := failure_of(bisection)) and not bisection.recipe.metric:
        parts.append("\n".join(f"- {as_markdown(name)}: {cause}" for name, cause in list(failure.items())[:20]))
    steps = [
        (number, step.why, step.label(), step.run or "", step.verdict, step.detail())
        for number, step in enumerate(bisection.steps, 1)
    ]
    parts += [
        markdown_table(("Step", "Why", "Commits", "Run", "Verdict", "Seen"), steps),
        f"{counted(bisection.builds, 'build')} in all.",
    ]
    if dropped := sorted({entry for step in bisection.steps for entry in step.dropped}):
        listing = [
            f"- {entry}, in steps {', '.join(str(n) for n, s in enumerate(bisection.steps, 1) if entry in s.dropped)}"
            for entry in dropped
        ]
        parts += ["## Fork commits that did not apply", "\n".join(listing)]
    parts += ["## Repeat it", fenced("\n".join(_commands(bisection)), "sh")]
    return fit_to_send(plain("\n\n".join(parts))) + "\n"


def _commands(bisection: Bisection) -> list[str]:
    recipe, (good, bad) = bisection.recipe, bisection.good_and_bad

    def named(rev: Rev | None) -> str:
        return f"{rev.repo}@{rev.commit}" if rev else ""

    ends = {"good": named(good.jax), "bad": named(bad.jax)}
    if recipe.bisect_in == "xla":
        ends = {"jax": named(good.jax), "good": named(good.xla) or "pinned", "bad": named(bad.xla) or "pinned"}
    elif recipe.bisect_in == "jax":
        ends |= {"xla": named(good.xla) or recipe.xla}
    else:
        ends |= {"good_xla": named(good.xla), "bad_xla": named(bad.xla)}
    lines = ["# The search", as_command("bisect", msgspec.structs.replace(recipe, **ends), bisection.until)]
    if bisection.status == "passed" and bisection.bounds:
        for title, point in zip(("# Before the change", "# After it"), bisection.bounds, strict=True):
            lines += [title, as_command("run", recipe_at(recipe, point), bisection.until)]
    return lines


def _show(home: Home, change: Change, *options: str) -> str:
    with suppress(WorkbenchError):
        return locate(home, change.repo).text(
            "show", "--no-color", "--no-show-signature", *options, change.commit, "--"
        )
    return change.commit
