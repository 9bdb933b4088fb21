"""Starting a run from a command, once or on every save."""

import sys
import time

from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.cli.github import github_step
from workbench.cli.output import ProgressLine, print_json, say
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan


def plan_with_progress(home: Home, recipe: Recipe, until: StageName, *, reuse: bool = True) -> "Plan":
    from workbench.engine.planning.planner import make_plan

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
    from workbench.cli.follow import follow_until_done
    from workbench.engine.runs.launch import start_run

    home = Home()
    if watch and detach:
        raise BadInput("--watch needs this terminal, so it can't go with --detach.", "Leave one out.")
    if watch:
        return _watch(home, recipe, until, as_json=as_json)
    with github_step(github):
        return follow_until_done(
            home,
            start_run(home, plan_with_progress(home, recipe, until)),
            as_json=as_json,
            detach=detach,
            github=github,
        )


def _watch(home: Home, recipe: Recipe, until: StageName, *, as_json: bool) -> int:
    from workbench.cli.follow import follow_log, print_record
    from workbench.engine.runs.launch import cancel_run
    from workbench.engine.runs.watch import POLL_SECONDS, Watch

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
                print_record(home, record, as_json=False)
            say(f"Watching {' and '.join(str(checkout.path) for checkout in watch.checkouts)}. Ctrl+C stops.", err=True)
            while is_unchanged():
                time.sleep(POLL_SECONDS / 3)
    except KeyboardInterrupt:
        if watch.run:
            record = cancel_run(watch.run)
            if as_json:
                print_json(record)
    return 130
