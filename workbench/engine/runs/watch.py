"""Running a recipe again whenever its working trees change."""

import time

from workbench.adapters.sources.remotes import locate
from workbench.adapters.sources.spec import parse_source
from workbench.adapters.sources.vault import Vault
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.engine.features import workload_of
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import SOURCE_KEYS, Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.runs.launch import request_cancel, start_run

POLL_SECONDS = 0.3
# An editor that saves several files does so within this time.
_SETTLE_SECONDS = 0.1


class Watch:
    """Compares snapshots on each `poll`, so ignored files and a save that changes nothing start no run."""

    def __init__(self, home: Home, recipe: Recipe, until: StageName = StageName.TEST) -> None:
        self.home = home
        self.recipe = recipe
        self.until = until
        self.run: RunFolder | None = None
        self.first_run: RunFolder | None = None
        specs = [parse_source(recipe.value(key)) for key in (*SOURCE_KEYS, *workload_of(recipe).source_keys)]
        self.checkouts = [locate(home, spec.repo) for spec in specs if spec.ref is None]
        if not self.checkouts:
            raise BadInput(
                "There is nothing to watch: every source is a commit.", "Give --xla or --jax a checkout's path."
            )
        self._vault = Vault(home)
        self._trees: list[str] = []

    def _snapshot(self) -> list[str]:
        return [self._vault.snapshot(checkout) for checkout in self.checkouts]

    def poll(self) -> RunFolder | None:
        """The run that was started, if there was a change. It replaces a run that is now out of date."""
        trees = self._snapshot()
        if trees == self._trees:
            return None
        if self._trees:
            time.sleep(_SETTLE_SECONDS)
            trees = self._snapshot()
        # Set first, so that an edit that can't be planned is reported once and not on every poll.
        self._trees = trees
        if self.run and self.run.record().is_live:
            request_cancel(self.run)
        self.run = start_run(self.home, make_plan(self.home, self.recipe, self.until))
        self.first_run = self.first_run or self.run
        return self.run
