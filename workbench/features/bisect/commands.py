"""Commands that bisect, and that run a matrix."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from workbench.base.settings import Home
from workbench.base.text import MARKS
from workbench.cli.github import github_option, github_step, write_for_github
from workbench.cli.output import ProgressLine, json_option, print_json, print_table, say, warn_of_unreadable
from workbench.cli.recipe_options import TakesCommand, field_options, recipe_from, recipe_options, until_option
from workbench.engine.recipe.fields import keys_only_for
from workbench.features.launch.commands import detach_option

if TYPE_CHECKING:
    from workbench.engine.studies.folder import Study
    from workbench.features.bisect.model import BisectionFolder
    from workbench.features.matrix.model import MatrixFolder

_POLL_SECONDS = 0.2
_REPEATED = ("jax", "xla", "python", "rocm", "container")


@click.command(cls=TakesCommand)
@field_options(keys_only_for("bisect"))
@recipe_options
@until_option
@detach_option
@github_option
@json_option
def bisect(until: str, detach: bool, github: bool, as_json: bool, **options: Any) -> int:
    """Find the JAX or XLA commit that broke something, or fixed it.

    The tests give the verdicts, or else a command does: 0 is good, 125 skips, and any other exit code is bad.
    """
    from workbench.features.bisect.service import start_bisection

    with github_step(github):
        with ProgressLine() as progress:
            folder = start_bisection(Home(), recipe_from(options), until, progress)
        return _attend_bisection(folder, follow=not detach, github=github, as_json=as_json)


@click.command()
@click.argument("name", metavar="[N]", required=False)
@click.argument("action", required=False, type=click.Choice(["resume", "cancel", "good", "bad", "skip", "undo"]))
@click.argument("step", required=False, type=click.IntRange(1))
@detach_option
@json_option
def bisection(name: str | None, action: str | None, step: int | None, detach: bool, as_json: bool) -> int:
    """List the bisections, or show or steer one.

    good, bad and skip give your verdict on a step, and undo takes one back. By default they mean the last step.
    """
    from workbench.features.bisect import service as control
    from workbench.features.bisect.model import BisectionFolder

    if name is None:
        _list_bisections(as_json=as_json)
        return 0
    folder = BisectionFolder.find(Home(), name)
    if action in control.VERDICTS:
        control.judge(folder, action, step)
    elif action == "undo":
        control.take_back(folder, step)
    elif action:
        (control.resume if action == "resume" else control.cancel)(folder)
    return _attend_bisection(
        folder, follow=action not in (None, "cancel") and not detach, github=False, as_json=as_json
    )


def _list_bisections(*, as_json: bool) -> None:
    from workbench.features.bisect.model import BisectionFolder

    found, unreadable = list(BisectionFolder.all(Home())), BisectionFolder.unreadable(Home())
    if as_json:
        warn_of_unreadable(unreadable.values())
        print_json(found)
        return
    rows = [(study.id, f"{MARKS[study.status]} {study.status}", study.outcome()) for study in found]
    rows += [(number, f"{MARKS['warning']} unreadable", problem.message) for number, problem in unreadable.items()]
    print_table(("N", "STATUS", "RESULT"), sorted(rows, reverse=True))


def _attend_bisection(folder: "BisectionFolder", *, follow: bool, github: bool, as_json: bool) -> int:
    from workbench.engine.studies.folder import NOT_EXECUTED
    from workbench.features.bisect.report import bisection_report
    from workbench.features.bisect.service import cancel

    if follow:
        say(f"Bisection {folder.id}. Ctrl+C cancels it. It goes on if this terminal closes.", err=True)
        if not folder.study().executed:
            say(f"Each step is {NOT_EXECUTED}.", err=True)
        try:
            _follow_bisection(folder)
        except KeyboardInterrupt:
            say("\nCancelling…", err=True)
            cancel(folder)
    study = folder.study()
    report = bisection_report(folder.home, study)
    print_json(study) if as_json else say(report)
    hints = {
        "waiting": f"Try it with 'workbench exec', then say: workbench bisection {folder.id} good, bad or skip",
        "lost": f"Go on with: workbench bisection {folder.id} resume",
    }
    for warning in study.warnings if as_json else ():
        say(warning, status="warning", err=True)
    if hint := study.error.fix if study.error else hints.get(study.status):
        say(hint, err=True)
    if github:
        culprit = {"source": study.culprit.source, "commit": study.culprit.commit} if study.culprit else {}
        write_for_github({"bisection": study.id, "status": study.status, **_executed(study), **culprit}, report)
    return study.exit_code if follow else 0


def _executed(study: "Study") -> dict[str, str]:
    return {"executed": "true" if study.executed else "false"}


def _follow_bisection(folder: "BisectionFolder") -> None:
    from workbench.engine.records.folder import RunFolder
    from workbench.engine.records.summary import progress_line

    shown = 0
    with ProgressLine() as status:
        while True:
            study = folder.study()
            # A step's verdict is written with the start of the next.
            for step in study.steps[shown : len(study.steps) - study.is_live]:
                status.clear()
                shown += 1
                say(
                    f"{shown:2} {step.why:11} {step.label()}  {step.verdict}  {step.detail()}".rstrip(),
                    status=step.verdict or "pending",
                    err=True,
                )
            if not study.is_live:
                return
            record = RunFolder(folder.home, study.steps[-1].run or 0).read() if study.steps else None
            status.draw(study.outcome() + (f"; run {record.id}: {progress_line(record)}" if record else ""))
            time.sleep(_POLL_SECONDS)


@click.command(cls=TakesCommand)
@click.argument("recipe_file", required=False, type=click.Path(path_type=Path), metavar="[RECIPE]")
@field_options([*keys_only_for("matrix"), *keys_only_for("")], repeated=_REPEATED)
@until_option
@detach_option
@github_option
@json_option
def matrix(until: str, detach: bool, github: bool, as_json: bool, **options: Any) -> int:
    """Run a recipe over JAX commits, Pythons, ROCms and targets.

    Giving --jax, --xla, --python, --rocm, --gfx or --container twice is the same as its --each- flag.
    """
    from workbench.features.matrix.service import cancel_matrix, start_matrix

    for key in (*_REPEATED, "gfx"):
        values = options[key]
        if len(values) > 1 or (key == "python" and "," in "".join(values)):
            cells = [value.replace(",", "+") if key == "gfx" else value for value in values]
            options[f"each_{key}"], options[key] = (*options[f"each_{key}"], *cells), None
        else:
            options[key] = values[0] if values else None
    with github_step(github):
        with ProgressLine() as progress:
            folder = start_matrix(Home(), recipe_from(options), until, progress)
        say(f"Matrix {folder.id}. See it at any time with: workbench grid {folder.id}", err=True)
        try:
            _follow_matrix(folder, until_done=not detach)
        except KeyboardInterrupt:
            say("\nCancelling…", err=True)
            cancel_matrix(folder)
        code = _print_grid(folder, "json" if as_json else "text", github=github)
        return 0 if detach else code


def _follow_matrix(folder: "MatrixFolder", *, until_done: bool) -> None:
    from workbench.features.matrix.report import Grid

    told = set()
    with ProgressLine() as status:
        while True:
            found = Grid(folder.home, folder.study())
            for index, entry in enumerate(found.entries):
                if index not in told and entry.status not in ("pending", "queued", "running"):
                    told.add(index)
                    status.clear()
                    say(f"{entry.cell.label()}: {entry.word}, {entry.detail}", status=entry.word, err=True)
            if not until_done or not found.matrix.is_live:
                return
            status.draw(found.summary())
            time.sleep(_POLL_SECONDS)


def _print_grid(folder: "MatrixFolder", form: str, *, github: bool = False) -> int:
    import msgspec

    from workbench.features.matrix.report import Grid

    found = Grid(folder.home, folder.study())
    if form == "json":
        print_json(
            [
                msgspec.structs.asdict(entry.record) | {"cell": entry.cell.values}
                for entry in found.entries
                if entry.record
            ]
        )
    elif form == "junit":
        click.echo(found.junit())
    elif form == "markdown":
        say(found.markdown())
    else:
        print_table(*found.table())
        problems = [f"{entry.cell.label()}: {entry.detail}" for entry in found.entries if entry.status != "passed"]
        say("\n".join([*problems, *found.rocm_verdicts(), f"{found.title()}: {found.summary()}."]))
    for warning in found.matrix.warnings:
        say(warning, status="warning", err=True)
    if github:
        runs = " ".join(str(entry.record.id) for entry in found.entries if entry.record)
        outputs = {"matrix": folder.id, "status": found.matrix.status, "runs": runs, **_executed(found.matrix)}
        write_for_github(outputs, found.markdown())
    return found.exit_code


@click.command()
@click.argument("name", metavar="[N]", default="last")
@click.option("--markdown", "form", flag_value="markdown", help="Print it as Markdown.")
@click.option("--junit", "form", flag_value="junit", help="Print every cell's tests as JUnit XML.")
@click.option("--json", "form", flag_value="json", help="Print the cells' run records.")
@click.option("--cancel", is_flag=True, help="Stop the matrix and its runs first.")
def grid(name: str, form: str | None, cancel: bool) -> None:
    """Show a matrix's results."""
    from workbench.features.matrix.model import MatrixFolder
    from workbench.features.matrix.service import cancel_matrix

    folder = MatrixFolder.find(Home(), name)
    if cancel:
        cancel_matrix(folder)
    _print_grid(folder, form or "text")


COMMANDS = [bisect, bisection, matrix, grid]
