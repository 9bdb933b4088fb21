"""Noticing that the files of some checkouts have changed, at little cost while they have not."""

import math
import resource
import time
from collections.abc import Sequence

from workbench.adapters.sources.file_events import FileEvents
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.vault import Vault
from workbench.base.settings import is_on_network

# An editor that saves several files leaves less time than this between two of them. A flood is not waited out.
_SETTLE_SECONDS = 0.03
_MOST_SETTLINGS = 10
# The kernel drops events in a flood, and ignore rules can change outside a checkout, so all is checked this often.
_RECHECK_SECONDS = 120.0
# Where events can't be relied on, snapshots are spaced to take this share of a core, but never further apart than this.
_POLLING_SHARE_OF_CORE = 0.01
_LONGEST_POLLING_SECONDS = 15.0


class CheckoutWatcher:
    """File events say when to take a snapshot, and the snapshot says whether anything has changed."""

    def __init__(self, vault: Vault, checkouts: Sequence[Repository]) -> None:
        self._vault = vault
        self._checkouts = checkouts
        self._events = FileEvents(checkouts)
        # On a network filesystem, the kernel reports only what was saved on this machine.
        self._is_on_network = any(is_on_network(checkout.path) for checkout in checkouts)
        self._trees: list[str] = []
        self._needs_snapshot = False
        self._last_recheck = -math.inf
        self._last_snapshot = -math.inf
        self._snapshot_cpu_seconds = math.inf

    def has_changed(self) -> bool:
        """Return whether the files differ from those at the last call. The first call returns True."""
        if time.monotonic() - self._last_recheck > _RECHECK_SECONDS:
            self._events.restart()
            self._last_recheck = time.monotonic()
            self._needs_snapshot = True
        elif self._events.consume_changes() or self._is_time_to_poll():
            self._needs_snapshot = True
        if not self._needs_snapshot:
            return False
        if self._trees:
            self._wait_for_quiet()
        previous = self._trees
        self._trees = self._snapshot()
        # A snapshot that raises is taken again by the next call.
        self._needs_snapshot = False
        return self._trees != previous

    def _wait_for_quiet(self) -> None:
        for _ in range(_MOST_SETTLINGS):
            time.sleep(_SETTLE_SECONDS)
            if not self._events.consume_changes():
                return

    def _is_time_to_poll(self) -> bool:
        if self._events.is_watching and not self._is_on_network:
            return False
        interval = min(self._snapshot_cpu_seconds / _POLLING_SHARE_OF_CORE, _LONGEST_POLLING_SECONDS)
        return time.monotonic() - self._last_snapshot > interval

    def _snapshot(self) -> list[str]:
        cpu_before = _cpu_seconds()
        trees = [self._vault.snapshot(checkout) for checkout in self._checkouts]
        # The cheapest snapshot so far is one of an idle checkout, in which no file had to be hashed.
        self._snapshot_cpu_seconds = min(self._snapshot_cpu_seconds, _cpu_seconds() - cpu_before)
        self._last_snapshot = time.monotonic()
        return trees


def _cpu_seconds() -> float:
    """Return the CPU time of this thread, and of the child processes that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.thread_time() + children.ru_utime + children.ru_stime
