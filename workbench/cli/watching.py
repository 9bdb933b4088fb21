"""Running a recipe again on every save, from a command."""

import sys
import time

from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.cli.follow import follow_log, print_run
from workbench.cli.output import print_json, say
from workbench.engine.recipe.model import Recipe
from workbench.engine.runs.launch import cancel_run
from workbench.engine.runs.watch import POLL_SECONDS, Watch


class _Saves:
    """Polls a watch no more often than it asks for, however often it is asked itself."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._last_poll = time.monotonic()

    def has_started_run(self) -> bool:
        """Return whether a save has just started a new run. One that can't be planned only prints why."""
        if time.monotonic() - self._last_poll < POLL_SECONDS:
            return False
        try:
            return self._watch.poll() is not None
        except WorkbenchError as error:
            say(f"error: {error}", err=True)
            return False
        finally:
            self._last_poll = time.monotonic()


def run_on_every_save(home: Home, recipe: Recipe, until: StageName, *, as_json: bool) -> int:
    """Start and follow a run for each save, until Ctrl+C cancels the last. Only that one is printed as JSON."""
    watch = Watch(home, recipe, until)
    watch.poll()
    saves = _Saves(watch)
    paths = " and ".join(str(checkout.path) for checkout in watch.checkouts)
    try:
        while folder := watch.run:
            say(f"Run {folder.id}.", err=True)
            record = follow_log(folder, sys.stderr, keep_going=lambda: not saves.has_started_run())
            if record.is_live:
                say(f"A newer save replaces run {folder.id}.", err=True)
                continue
            if not as_json:
                print_run(folder, record, as_json=False)
            say(f"Watching {paths}. Ctrl+C stops.", err=True)
            while not saves.has_started_run():
                time.sleep(POLL_SECONDS)
    except KeyboardInterrupt:
        if watch.run:
            record = cancel_run(watch.run)
            if as_json:
                print_json(record)
    return Cancelled.exit_code
