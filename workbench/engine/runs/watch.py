"""Running a recipe again whenever its working trees change."""

from contextlib import ExitStack

from workbench.adapters.sources.remotes import locate
from workbench.adapters.sources.spec import parse_source
from workbench.adapters.sources.vault import Vault
from workbench.adapters.sources.watcher import CheckoutWatcher
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.engine.features import workload_of
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import SOURCE_KEYS, Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.launcher import launcher_for
from workbench.engine.runs.launch import request_cancel, start_run

# How often a front end may call `Watch.poll`. While nothing changes, a call only asks the kernel for its events.
POLL_SECONDS = 0.04


class Watch:
    """Starts a run for each change to the working trees. Ignored files, and a save that changes nothing, start none."""

    def __init__(self, home: Home, recipe: Recipe, until: StageName = StageName.TEST) -> None:
        self.home = home
        self.recipe = recipe
        self.until = until
        self.run: RunFolder | None = None
        self.first_run: RunFolder | None = None
        source_keys = (*SOURCE_KEYS, *workload_of(recipe).source_keys)
        specs = [parse_source(recipe.value(key)) for key in source_keys]
        self.checkouts = [locate(home, spec.repo) for spec in specs if spec.ref is None]
        if not self.checkouts:
            message = "There is nothing to watch: every source is a commit."
            raise BadInput(message, "Give --xla or --jax a checkout's path.")
        self._watcher = CheckoutWatcher(Vault(home), self.checkouts)
        self._next_worker: ExitStack | None = None

    def poll(self) -> RunFolder | None:
        """Start and return a run if the files have changed, and cancel the run that is now out of date.

        The first call always starts one. An edit that can't be planned raises once, and not on every call.
        """
        if not self._watcher.has_changed():
            self._get_ready()
            return None
        if self.run and self.run.record().is_live:
            request_cancel(self.run)
        self.run = start_run(self.home, make_plan(self.home, self.recipe, self.until))
        if self._next_worker:
            self._next_worker.close()
            self._next_worker = None
        if self.first_run is None:
            self.first_run = self.run
        return self.run

    def _get_ready(self) -> None:
        """Once the last run has ended, have the next one's worker do its imports, so that a save need not wait."""
        record = self.run.read() if self.run and self._next_worker is None else None
        if record and not record.is_live:
            self._next_worker = ExitStack()
            self._next_worker.enter_context(launcher_for(self.recipe).getting_ready(self.home, self.recipe))
