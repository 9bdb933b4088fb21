"""A log view with its search, its position, and the jump to the first error."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input, Static

from workbench.tui.widgets.log_view import LogView
from workbench.tui.widgets.search_box import SearchBox

if TYPE_CHECKING:
    from workbench.tui.base import BaseApp


class LogPanel(Widget):
    app: "BaseApp"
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
        self._status.update(
            self.app.paint((f"{self.view.position()}  ", "muted"), (self._note, "warning")), layout=False
        )

    def _say(self, note: str) -> None:
        self._note = note
        self.on_log_view_moved()

    def action_search(self) -> None:
        self._search.open()

    def on_input_changed(self, event: Input.Changed) -> None:
        if not event.value:
            self.view.highlight = ""
            self.view.refresh()
            self._say("")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.view.highlight = event.value
        self._search.display = False
        if event.value:
            # From the end of a followed log, the nearest match is above.
            following = self.view.following
            self._find(self.view.file.size if following else self.view.cursor, backwards=following)

    def action_next_match(self, backwards: bool) -> None:
        if not self.view.highlight:
            self._say("Press / to search first.")
            return
        line = self.view.file.line_at(self.view.cursor)
        self._find(self.view.cursor if backwards or line is None else line.end, backwards=backwards)

    def _find(self, start: int, *, backwards: bool) -> None:
        view, text = self.view, self.view.highlight

        def arrive(found: int | None) -> None:
            self._say(f"No line holds '{text}'." if found is None else f"'{text}': n next, N previous")
            if found is None:
                view.refresh()
            else:
                view.go_to(found)

        self._say("Searching…")
        self.app.in_background(
            self,
            lambda: view.file.search(text, start, backwards=backwards, keep_going=lambda: view.highlight == text),
            arrive,
            only_latest="search",
        )

    def action_first_error(self) -> None:
        from workbench.adapters.logs.diagnosis import Finding, diagnose

        def arrive(findings: list[Finding]) -> None:
            self._say(findings[0].cause if findings else "This log shows no error.")
            if findings and findings[0].line:
                self.view.go_to_line(findings[0].line)

        if line := self._known_error_line():
            self.view.go_to_line(line)
            return
        self._say("Looking for the first error…")
        self.app.in_background(self, lambda: diagnose(self.view.file.path), arrive, only_latest="search")
