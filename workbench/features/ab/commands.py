"""The commands that start an experiment, and that show or steer one."""

import time
from typing import Any

import click

from workbench.base.errors import BadInput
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
from workbench.engine.studies.control import cancel_study
from workbench.features.ab.model import Experiment, ExperimentFolder, whole_answer
from workbench.features.ab.report import experiment_list, experiment_markdown, experiment_report, next_step
from workbench.features.ab.service import resume_experiment, start_experiment
from workbench.features.ab.words import doubts_about_the_metric, outcome, trial_words

_POLL_SECONDS = 0.2
_ACTIONS = ("wait", "resume", "cancel")

markdown_option = click.option("--markdown", is_flag=True, help="Print the report as Markdown, for a pull request.")


@click.command(cls=TakesCommand)
@key_options(keys_only_for("ab"))
@recipe_options
@until_option
@detach_option
@markdown_option
@github_option
@json_option
def ab(until: StageName, detach: bool, markdown: bool, github: bool, as_json: bool, **options: Any) -> int:
    """Without --a and --b, B is the recipe and A its base: your edits against HEAD, or a pull request against its
    merge base. It exits with 1 when B is slower or newly fails.
    """
    with github_step(github):
        with ProgressLine() as progress:
            folder = start_experiment(Home(), recipe_from(options), until, progress)
        if not detach:
            _follow_until_done(folder)
        study = folder.study()
        _show(folder, study, as_json=as_json, as_markdown=markdown)
        if github:
            write_for_github(_github_outputs(study), experiment_markdown(study, folder.explanation()))
    return 0 if detach else study.exit_code


@click.command()
@click.argument("name", metavar="[N]", required=False)
@click.argument("action", required=False, type=click.Choice(_ACTIONS))
@click.option("--pairs", type=click.IntRange(0), metavar="N", help="With resume: the most pairs from now on.")
@detach_option
@markdown_option
@json_option
def experiment(
    name: str | None, action: str | None, pairs: int | None, detach: bool, markdown: bool, as_json: bool
) -> int:
    """wait and resume follow it to its end, and exit as ab does."""
    home = Home()
    if pairs is not None and action != "resume":
        raise BadInput("--pairs goes with resume.", f"workbench experiment {name or 'last'} resume --pairs {pairs}")
    if name is None:
        _list_experiments(home, as_json=as_json)
        return 0
    if name in _ACTIONS:
        raise BadInput(f"Say which experiment to {name}.", f"workbench experiment last {name}")
    folder = ExperimentFolder.find(home, name)
    if action == "resume":
        resume_experiment(folder, pairs)
    elif action == "cancel":
        if not folder.study().is_live:
            say(f"Experiment {folder.id} has ended already.", err=True)
        cancel_study(folder)
    follows = action in ("wait", "resume") and not detach
    if follows:
        _follow_until_done(folder)
    study = folder.study()
    _show(folder, study, as_json=as_json, as_markdown=markdown)
    return study.exit_code if follows else 0


def _list_experiments(home: Home, *, as_json: bool) -> None:
    if as_json:
        warn_of_unreadable(ExperimentFolder.unreadable(home).values())
        print_json(
            [whole_answer(each, ExperimentFolder(home, each.id).explanation()) for each in ExperimentFolder.all(home)]
        )
    else:
        print_report(experiment_list(home))


def _show(folder: ExperimentFolder, study: Experiment, *, as_json: bool, as_markdown: bool) -> None:
    explanation = folder.explanation()
    if as_json:
        print_json(whole_answer(study, explanation))
    elif as_markdown:
        say(experiment_markdown(study, explanation))
    else:
        print_report(experiment_report(study, explanation))
    if hint := next_step(study):
        say(hint, err=True)


def _github_outputs(study: Experiment) -> dict[str, object]:
    outputs: dict[str, object] = {"experiment": study.id, "status": study.status, **executed_output(study)}
    return outputs | {"verdict": study.verdict or "", "ratio": study.ratio or ""}


def _follow_until_done(folder: ExperimentFolder) -> None:
    study = folder.study()
    say(f"Experiment {folder.id}. Ctrl+C cancels it. It goes on if this terminal closes.", err=True)
    for name, side in study.sides.items():
        say(f"{name.upper()}: {side.label}", err=True)
    for doubt in doubts_about_the_metric(study):
        say(f"warning: {doubt}", err=True)
    with cancelling_on_ctrl_c(folder):
        _print_trials_as_they_end(folder)


def _print_trials_as_they_end(folder: ExperimentFolder) -> None:
    printed = set()
    with ProgressLine() as progress:
        while True:
            study = folder.study()
            for trial in study.trials:
                if trial.is_done and trial.run not in printed:
                    printed.add(trial.run)
                    progress.clear()
                    line = f"run {trial.run:<4} {trial.side.upper()} {trial.purpose:7} {trial_words(study, trial)}"
                    say(line, status=Status.FAILED if trial.failed_stage else Status.PASSED, err=True)
            if not study.is_live:
                return
            progress.draw(_progress_words(folder.home, study))
            time.sleep(_POLL_SECONDS)


def _progress_words(home: Home, study: Experiment) -> str:
    record = RunFolder(home, study.trials[-1].run).read() if study.trials else None
    return f"{outcome(study)} Run {record.id}: {progress_line(record)}" if record and record.is_live else outcome(study)
