"""The commands that start a bisection, and that show or steer one."""

import time
from typing import Any

import click

from workbench.base.settings import Home
from workbench.base.vocabulary import StageName, Status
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
from workbench.cli.reports import print_report
from workbench.cli.studies import cancelling_on_ctrl_c
from workbench.engine.recipe.keys import keys_only_for
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.summary import progress_line
from workbench.engine.studies.control import cancel_study, resume_study
from workbench.engine.studies.model import NOT_EXECUTED
from workbench.features.bisect.evidence import Verdict
from workbench.features.bisect.model import Bisection, BisectionFolder, Trial
from workbench.features.bisect.report import bisection_list, bisection_markdown
from workbench.features.bisect.service import judge, start_bisection, take_back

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
    with github_step(github):
        with ProgressLine() as progress:
            folder = start_bisection(Home(), recipe_from(options), until, progress)
        if not detach:
            _follow_until_done(folder)
        study = folder.study()
        _show(folder, study, as_json=as_json)
        if github:
            write_for_github(_github_outputs(study), bisection_markdown(folder.home, study))
    return 0 if detach else study.exit_code


@click.command()
@click.argument("name", metavar="[N]", required=False)
@click.argument("action", required=False, type=click.Choice(["resume", "cancel", "good", "bad", "skip", "undo"]))
@click.argument("step", required=False, type=click.IntRange(1))
@detach_option
@json_option
def bisection(name: str | None, action: str | None, step: int | None, detach: bool, as_json: bool) -> int:
    """good, bad and skip give your verdict on a step, and undo takes one back. By default they mean the last step."""
    home = Home()
    if name is None:
        _list_bisections(home, as_json=as_json)
        return 0
    folder = BisectionFolder.find(home, name)
    if action == "resume":
        resume_study(folder)
    elif action == "cancel":
        cancel_study(folder)
    elif action == "undo":
        take_back(folder, step)
    elif action:
        judge(folder, Verdict(action), step)
    follows = action not in (None, "cancel") and not detach
    if follows:
        _follow_until_done(folder)
    study = folder.study()
    _show(folder, study, as_json=as_json)
    return study.exit_code if follows else 0


def _list_bisections(home: Home, *, as_json: bool) -> None:
    if as_json:
        warn_of_unreadable(BisectionFolder.unreadable(home).values())
        print_json(list(BisectionFolder.all(home)))
    else:
        print_report(bisection_list(home))


def _show(folder: BisectionFolder, study: Bisection, *, as_json: bool) -> None:
    if as_json:
        print_json(study)
        for warning in study.warnings:
            say(warning, status="warning", err=True)
    else:
        say(bisection_markdown(folder.home, study))
    if hint := _what_to_do_next(study):
        say(hint, err=True)


def _what_to_do_next(study: Bisection) -> str:
    if study.error:
        return study.error.fix
    if study.status == Status.WAITING:
        return f"Try it with 'workbench exec', then say: workbench bisection {study.id} good, bad or skip"
    if study.status == Status.LOST:
        return f"Go on with: workbench bisection {study.id} resume"
    return ""


def _github_outputs(study: Bisection) -> dict[str, object]:
    outputs: dict[str, object] = {"bisection": study.id, "status": study.status, **executed_output(study)}
    if study.culprit:
        outputs["source"] = study.culprit.source
        outputs["commit"] = study.culprit.commit
    if study.culprit and study.culprit.version:
        outputs["version"] = study.culprit.version
    return outputs


def _follow_until_done(folder: BisectionFolder) -> None:
    say(f"Bisection {folder.id}. Ctrl+C cancels it. It goes on if this terminal closes.", err=True)
    if not folder.study().executed:
        say(f"Each step is {NOT_EXECUTED}.", err=True)
    with cancelling_on_ctrl_c(folder):
        _print_trials_as_they_end(folder)


def _print_trials_as_they_end(folder: BisectionFolder) -> None:
    printed = 0
    with ProgressLine() as progress:
        while True:
            study = folder.study()
            # A trial's verdict is saved with the start of the next, so the last one may still lack it.
            judged = study.trials[:-1] if study.is_live else study.trials
            for trial in judged[printed:]:
                printed += 1
                progress.clear()
                _print_trial(printed, trial)
            if not study.is_live:
                return
            progress.draw(_progress_words(folder.home, study))
            time.sleep(_POLL_SECONDS)


def _print_trial(number: int, trial: Trial) -> None:
    line = f"{number:2} {trial.purpose.label:11} {trial.point.label()}  {trial.verdict}  {trial.describe()}"
    say(line.rstrip(), status=trial.verdict or Status.PENDING, err=True)


def _progress_words(home: Home, study: Bisection) -> str:
    """Return how far the bisection is, and how far its last run is."""
    run = study.trials[-1].run if study.trials else None
    record = RunFolder(home, run).read() if run else None
    if record is None:
        return study.outcome()
    return f"{study.outcome()}; run {record.id}: {progress_line(record)}"
