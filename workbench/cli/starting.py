"""Starting a run from a command, and staying with it."""

import sys

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.cli.follow import follow_log, print_run
from workbench.cli.github import github_step, write_run_for_github
from workbench.cli.output import ProgressLine, print_json, say
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.launcher import launcher_for
from workbench.engine.records.plan import Plan
from workbench.engine.runs.launch import cancel_run, start_run


def plan_with_progress(home: Home, recipe: Recipe, until: StageName, *, reuse: bool = True) -> Plan:
    with ProgressLine() as progress:
        return make_plan(home, recipe, until, progress, reuse=reuse)


def start(
    recipe: Recipe,
    until: StageName,
    *,
    detach: bool = False,
    watch: bool = False,
    github: bool = False,
    as_json: bool = False,
) -> int:
    """Run a recipe as the flags of `workbench run` say, and return the command's exit code."""
    home = Home()
    if watch and detach:
        raise BadInput("--watch needs this terminal, so it can't go with --detach.", "Leave one out.")
    if watch:
        # Imported here, since the library that watches files would add 10 ms to every other run.
        from workbench.cli.watching import run_on_every_save

        return run_on_every_save(home, recipe, until, as_json=as_json)
    with github_step(github):
        with launcher_for(recipe).getting_ready(home, recipe):
            folder = start_run(home, plan_with_progress(home, recipe, until))
        exit_code = follow_until_done(folder, as_json=as_json, detach=detach)
        if github:
            write_run_for_github(folder)
        return exit_code


def follow_until_done(folder: RunFolder, *, as_json: bool, detach: bool) -> int:
    """Stay with a run that this command started, and return its exit code. Ctrl+C cancels it; a hang-up does not."""
    if detach:
        if as_json:
            print_json(folder.record())
        else:
            say(f"Run {folder.id} started. Follow it with: workbench logs {folder.id} -f")
        return 0
    say(f"Run {folder.id}. Ctrl+C cancels it. It goes on if this terminal closes.", err=True)
    try:
        record = follow_log(folder, sys.stderr)
    except KeyboardInterrupt:
        say("\nCancelling…", err=True)
        record = cancel_run(folder)
    print_run(folder, record, as_json=as_json)
    return record.exit_code
