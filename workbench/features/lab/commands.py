"""The lab command, and its five tasks."""

import sys
from pathlib import Path
from typing import Any

import click

from workbench.base.settings import Home
from workbench.base.text import counted
from workbench.cli.follow import follow_log
from workbench.cli.output import ProgressLine, json_option, print_json, say
from workbench.cli.recipe_options import detach_option, key_options, recipe_from
from workbench.cli.reports import print_report
from workbench.cli.starting import follow_until_done
from workbench.engine.recipe.keys import keys_only_for
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.run_report import read_run_summary, run_title, what_went_wrong
from workbench.engine.runs.launch import cancel_run, start_run
from workbench.features.lab import service
from workbench.features.lab.model import read_findings
from workbench.features.lab.options import LabOptions, Task
from workbench.features.lab.report import findings_report
from workbench.features.wheels.last_recipe import recipe_of_environment

_KEYS_THAT_CHOOSE_WHEELS = ("jax", "xla", "build", "wheel", "prebuilt_version", "installed")
_FILE_HELP = """

FILE is an HLO or StableHLO module, a dump folder, or a run's number. A run brings its own build. Otherwise, without
a recipe or a choice of wheels, it takes the recipe of the environment that was changed last."""
_HELP = {
    Task.RUN: "Replay a module, and hold its result against a reference.",
    Task.SHRINK: "Cut a module down to the smallest that has the same fault.",
    Task.BLAME: "Find the passes and flags behind a fault, and ways round it.",
    Task.NAN: "Name the first instruction that makes a NaN or an infinity.",
    Task.TRIAGE: "Shrink, blame, try the last releases, and write a bug report.",
}


@click.group()
def lab() -> None:
    """Each task is a run, so it can be followed, cancelled and opened in the app."""


def _add_command(task: Task) -> None:
    @lab.command(task.value, help=_HELP[task] + _FILE_HELP, short_help=_HELP[task])
    @click.argument("file", type=click.Path(), metavar="FILE")
    @click.argument("recipe_file", required=False, type=click.Path(path_type=Path), metavar="[RECIPE]")
    @key_options(name for name in keys_only_for("") if name not in ("hlo", "lab"))
    @detach_option
    @json_option
    def command(file: str, detach: bool, as_json: bool, **options: Any) -> int:
        return _start(task, file, options, detach=detach, as_json=as_json)


for _task in Task:
    _add_command(_task)


def _start(task: Task, file: str, options: dict[str, Any], *, detach: bool, as_json: bool) -> int:
    home = Home()
    earlier = service.run_called(home, file)
    recipe = _recipe(home, file, earlier, options).replace(lab=task)
    with ProgressLine() as progress:
        plan = service.plan_lab(home, recipe, earlier, progress)
    if task == Task.TRIAGE and (releases := recipe[LabOptions].releases):
        last = f"the last {counted(releases, 'release')}"
        say(f"This downloads the wheels of {last}, unless they are stored. --releases 0 leaves that out.", err=True)
    folder = start_run(home, plan)
    if task == Task.RUN or detach:
        return follow_until_done(folder, as_json=as_json, detach=detach)
    return _follow(task, folder, as_json=as_json)


def _recipe(home: Home, file: str, earlier: RunFolder | None, options: dict[str, Any]) -> Recipe:
    base = service.recipe_for_run(earlier) if earlier else None
    module = base[LabOptions].hlo if base else file
    chooses_wheels = any(options[key] for key in _KEYS_THAT_CHOOSE_WHEELS)
    if (
        base is None
        and not chooses_wheels
        and (base := recipe_of_environment(home, options["env"] or "", options["into"] or ""))
    ):
        base = service.without_last_module(base)
    return recipe_from(options | {"hlo": module}, base)


def _follow(task: Task, folder: RunFolder, *, as_json: bool) -> int:
    say(
        f"Run {folder.id}. Ctrl+C cancels it, and keeps what it has found. It goes on if this terminal closes.",
        err=True,
    )
    try:
        record = follow_log(folder, sys.stderr)
    except KeyboardInterrupt:
        say("\nCancelling…", err=True)
        record = cancel_run(folder)
    findings = read_findings(folder)
    if as_json:
        print_json(service.answer_of(task, record, findings))
    else:
        trouble = what_went_wrong(read_run_summary(folder, record), findings_shown=0 if record.module else 1)
        print_report([run_title(record), *trouble, *findings_report(record, findings, with_module=True)])
    return record.exit_code
