"""Reading something again and again, off the UI thread."""

from collections.abc import Callable
from typing import Generic, TypeVar, cast

from textual.message_pump import MessagePump
from textual.timer import Timer

from workbench.base.errors import WorkbenchError
from workbench.base.preview import Previews
from workbench.tui.host import Host

T = TypeVar("T")


class Poller(Generic[T]):
    """Calls `read` on a thread, one call at a time, and gives what it returns to `show` on the UI thread.

    A failed read goes to `failed`, or else becomes a notice, and the next read happens all the same. An unexpected
    error is also written to the debug log. The poller ends with its `owner`.
    """

    def __init__(
        self,
        owner: MessagePump,
        read: Callable[[], T],
        show: Callable[[T], object] = lambda _value: None,
        failed: Callable[[WorkbenchError], object] | None = None,
    ) -> None:
        self._owner = owner
        self._read = read
        self._show = show
        self._failed = failed
        self._timer: Timer | None = None
        self._is_reading = False
        self._must_read_again = False
        # Whether the result of the read that is going will be dropped.
        self._is_superseded = False

    @property
    def _host(self) -> Host:
        return cast(Host, self._owner.app)

    def repeat(self, seconds: float, only_while: Callable[[], bool] = lambda: True) -> None:
        """Read at this interval. A turn is left out while an earlier read is still going."""

        def take_turn() -> None:
            if not self._is_reading and only_while():
                self.refresh()

        self._timer = self._owner.set_interval(seconds, take_turn)

    def refresh(self) -> None:
        """Read now, or as soon as the read that is going has been shown."""
        if self._is_reading:
            self._must_read_again = True
            return
        self._is_reading = True
        self._must_read_again = False
        self._is_superseded = False
        self._host.in_background(
            self._owner,
            self._read,
            lambda value: self._finish(lambda: self._show(value)),
            failed=lambda error: self._finish(lambda: (self._failed or self._host.report)(error)),
        )

    def restart(self) -> None:
        """Read anew because the question has changed, and drop the answer of the read that is going."""
        self.drop_reading()
        self.refresh()

    def drop_reading(self) -> None:
        self._is_superseded = self._is_reading

    def stop(self) -> None:
        if self._timer:
            self._timer.stop()
        self._must_read_again = False
        self._is_superseded = True

    def _finish(self, deliver: Callable[[], object]) -> None:
        try:
            if not self._is_superseded:
                deliver()
        finally:
            self._is_reading = False
            if self._must_read_again:
                self.refresh()


class PreviewPoller(Poller[T]):
    """Reads as a preview: nothing is fetched or kept, and a read that is superseded stops at its next command."""

    def __init__(
        self,
        owner: MessagePump,
        read: Callable[[], T],
        show: Callable[[T], object],
        failed: Callable[[WorkbenchError], object],
    ) -> None:
        self._previews = Previews()
        super().__init__(owner, lambda: self._previews.run(read), show, failed)

    def drop_reading(self) -> None:
        self._previews.cancel()
        super().drop_reading()
