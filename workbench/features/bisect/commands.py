"""The commands that start a bisection, and that show or steer one."""

import time
from typing import TYPE_CHECKING, Any

import click

from workbench.base.settings import Home
from workbench.base.text import MARKS
from workbench.base.vocabulary import StageName
from workbench.cli.github import executed_output, github_option, github_step, write_for_github
from workbench.cli.output import ProgressLine, json_option, print_json, say, warn_of_unreadable
from workbench.cli.recipe_options import (
    TakesCommand,
    detach_option,
    key_options,
    recipe_from,
    recipe_options,
    until_option,
)
from workbench.cli.reports import print_table
from workbench.engine.recipe.keys import keys_only_for

if TYPE_CHECKING:
    from workbench.features.bisect.model import BisectionFolder

_POLL_SECONDS = 0.2


@click.command(cls=TakesCommand)
@key_options(keys_only_for("bisect"))
@recipe_options
@until_option
@detach_option
@github_option
@json_option
def bisect(until: StageName, detach: bool, github: bool, as_json: bool, **options: Any) -> int:
    """The tests give the verdicts, or else a command does: 0 is good, 125 skips, and any other exit code is bad."""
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
    """good, bad and skip give your verdict on a step, and undo takes one back. By default they mean the last step."""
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
        write_for_github({"bisection": study.id, "status": study.status, **executed_output(study), **culprit}, report)
    return study.exit_code if follow else 0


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
