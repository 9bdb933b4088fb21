"""Work that only looks, such as the plan beside a form that the user is still filling in.

Inside a preview nothing is fetched and nothing is kept in the home. One that a newer preview has superseded raises
`Cancelled` in place of its next command.
"""

import atexit
import shutil
import tempfile
import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from workbench.base.errors import Cancelled

T = TypeVar("T")
# The end of the message of a failure that only a preview has.
NEEDS_FETCH = "has to be fetched first."


@dataclass
class Preview:
    # A temporary folder for what the work can't do without writing.
    scratch: Path
    superseded: threading.Event = field(default_factory=threading.Event)


_current: ContextVar[Preview | None] = ContextVar("preview", default=None)


class Previews:
    """A series of previews, each of which supersedes the one before. They share a scratch folder until the exit."""

    def __init__(self) -> None:
        self._scratch: Path | None = None
        self._latest: Preview | None = None
        self._turn = threading.Lock()

    def run(self, work: Callable[[], T]) -> T:
        """Do `work` on this thread as the newest preview."""
        with self._turn:
            self.cancel()
            if self._scratch is None:
                # A TemporaryDirectory would be removed by the garbage collector, which may run on the UI thread.
                self._scratch = Path(tempfile.mkdtemp(prefix="workbench-preview-"))
                atexit.register(shutil.rmtree, self._scratch, ignore_errors=True)
            preview = Preview(self._scratch)
            self._latest = preview
        token = _current.set(preview)
        try:
            return work()
        finally:
            _current.reset(token)

    def cancel(self) -> None:
        if self._latest:
            self._latest.superseded.set()


def current_preview() -> Preview | None:
    return _current.get()


def stop_if_superseded() -> None:
    preview = current_preview()
    if preview and preview.superseded.is_set():
        raise Cancelled
