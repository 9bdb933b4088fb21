"""Running the current recipe again on every save, for as long as the user wants that."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.message_pump import MessagePump

from workbench.base.errors import WorkbenchError
from workbench.engine.records.folder import RunFolder
from workbench.tui.host import Workbench
from workbench.tui.poller import Poller

if TYPE_CHECKING:
    from workbench.engine.runs.watch import Watch

_POLL_SECONDS = 0.3


class Watcher:
    def __init__(
        self,
        host: Workbench,
        owner: MessagePump,
        on_run: Callable[[int, bool], object],
        on_refusal: Callable[[], object],
    ) -> None:
        """`on_run` gets each run's number and whether it is the first. `on_refusal` hears that nothing is watched."""
        self._host = host
        self._recipe = host.recipe
        self._until = host.state.until
        self._on_run = on_run
        self._on_refusal = on_refusal
        self._watch: Watch | None = None
        self._has_started_a_run = False
        self._poller = Poller(owner, self._poll, self._show, self._show_failure)
        self._poller.refresh()
        self._poller.repeat(_POLL_SECONDS)

    def stop(self) -> None:
        self._poller.stop()

    def _poll(self) -> RunFolder | None:
        # It brings the planner, which start-up does without.
        from workbench.engine.runs.watch import Watch

        if self._watch is None:
            self._watch = Watch(self._host.home, self._recipe, self._until)
        return self._watch.poll()

    def _show(self, started: RunFolder | None) -> None:
        if started:
            self._on_run(started.id, not self._has_started_a_run)
            self._has_started_a_run = True

    def _show_failure(self, error: WorkbenchError) -> None:
        self._host.report(error)
        if self._watch is None:
            self._on_refusal()
