"""Starting a run from a command, once or on every save."""

import sys
import time

from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.cli.follow import follow_log, print_run
from workbench.cli.github import github_step, write_run_for_github
from workbench.cli.output import ProgressLine, print_json, say
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan
from workbench.engine.runs.launch import cancel_run, start_run
from workbench.engine.runs.watch import POLL_SECONDS, Watch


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
        return _watch(home, recipe, until, as_json=as_json)
    with github_step(github):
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


def _watch(home: Home, recipe: Recipe, until: StageName, *, as_json: bool) -> int:

    watch = Watch(home, recipe, until)
    watch.poll()
    last_poll = time.monotonic()

    def is_unchanged() -> bool:
        nonlocal last_poll
        if time.monotonic() - last_poll < POLL_SECONDS:
            return True
        try:
            return watch.poll() is None
        except WorkbenchError as error:
            say(f"error: {error}", err=True)
            return True
        finally:
            last_poll = time.monotonic()

    try:
        while folder := watch.run:
            say(f"Run {folder.id}.", err=True)
            record = follow_log(folder, sys.stderr, is_unchanged)
            if record.is_live:
                say(f"A newer save replaces run {folder.id}.", err=True)
                continue
            if not as_json:
                print_run(folder, record, as_json=False)
            say(f"Watching {' and '.join(str(checkout.path) for checkout in watch.checkouts)}. Ctrl+C stops.", err=True)
            while is_unchanged():
                time.sleep(POLL_SECONDS / 3)
    except KeyboardInterrupt:
        if watch.run:
            record = cancel_run(watch.run)
            if as_json:
                print_json(record)
    return 130
