"""A log view with its search, its position, and the jump to the first error."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input, Static

from workbench.adapters.logs.diagnosis import Finding, diagnose
from workbench.adapters.logs.logfile import LogFile
from workbench.tui.host import Hosted
from workbench.tui.widgets.log_view import LogView
from workbench.tui.widgets.search_box import SearchBox


class LogPanel(Hosted, Widget):
    BINDINGS = [
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the log"),
        Binding("n", "next_match(False)", "Next match", show=False),
        Binding("N", "next_match(True)", "Previous match", show=False),
        Binding("e", "first_error", "Error", tooltip="Jump to the first error"),
    ]

    def __init__(self, path: Path, *, follow: bool, known_error_line: Callable[[], int | None] = lambda: None) -> None:
        super().__init__()
        self.view = LogView(path, follow=follow)
        self._search = SearchBox(self.view, "Search the log")
        self._status = Static(classes="log-status")
        self._note = ""
        self._known_error_line = known_error_line

    def compose(self) -> ComposeResult:
        yield self.view
        yield self._search
        yield self._status

    def on_log_view_moved(self) -> None:
        self._show_note(self._note)

    def _show_note(self, note: str) -> None:
        self._note = note
        status = self.host.paint((f"{self.view.frame.position}  ", "muted"), (note, "warning"))
        self._status.update(status, layout=False)

    def action_search(self) -> None:
        self._search.open()

    def on_input_changed(self, event: Input.Changed) -> None:
        if not event.value:
            self.view.highlight = ""
            self.view.refresh()
            self._show_note("")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.view.highlight = event.value
        self._search.display = False
        frame = self.view.frame
        if not event.value:
            return
        if frame.is_following and frame.lines:
            # From the end of a followed log, the nearest match is above.
            self._find(frame.lines[-1].end, backwards=True)
        else:
            self._find(frame.cursor, backwards=False)

    def action_next_match(self, backwards: bool) -> None:
        frame = self.view.frame
        if not self.view.highlight:
            self._show_note("Press / to search first.")
        elif backwards:
            self._find(frame.cursor, backwards=True)
        else:
            below_cursor = next((line.end for line in frame.lines if line.start == frame.cursor), frame.cursor)
            self._find(below_cursor, backwards=False)

    def _find(self, start: int, *, backwards: bool) -> None:
        text = self.view.highlight

        def search() -> int | None:
            with closing(LogFile(self.view.path)) as log:
                return log.search(text, start, backwards=backwards, keep_going=lambda: self.view.highlight == text)

        def show(found: int | None) -> None:
            self.view.refresh()
            if found is None:
                self._show_note(f"No line holds '{text}'.")
            else:
                self._show_note(f"'{text}': n next, N previous")
                self.view.go_to(found)

        self._show_note("Searching…")
        self.host.in_background(self, search, show, only_latest="search")

    def action_first_error(self) -> None:
        if line := self._known_error_line():
            self.view.go_to_line(line)
            return
        self._show_note("Looking for the first error…")
        self.host.in_background(self, lambda: diagnose(self.view.path), self._show_findings, only_latest="search")

    def _show_findings(self, findings: list[Finding]) -> None:
        if not findings:
            self._show_note("This log shows no error.")
            return
        self._show_note(findings[0].cause)
        if findings[0].line:
            self.view.go_to_line(findings[0].line)
