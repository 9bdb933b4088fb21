"""A log view with its search, its position, and the jump to the first error."""

from collections.abc import Callable
from contextlib import closing

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input

from workbench.adapters.logs.diagnosis import Finding, diagnose
from workbench.adapters.logs.logfile import LogFile
from workbench.tui.drawing import Hint, keep_end, key_hints
from workbench.tui.host import Hosted
from workbench.tui.widgets.log_view import LogView
from workbench.tui.widgets.search_box import SearchBox

_HINTS = (Hint("slash", "Search"), Hint("ampersand", "Filter"), Hint("w", "Wrap"), Hint("e", "Error"))
# Only after this long does the panel show that a search is going. Redrawing it would delay a quicker one.
_SLOW_SECONDS = 0.25


class LogPanel(Hosted, Widget):
    BINDINGS = [
        Binding("slash", "search", "Search", show=False, key_display="/", tooltip="Search the log"),
        Binding("escape", "clear_search", "Clear the search"),
        Binding("n", "next_match(False)", "Next match", show=False),
        Binding("N", "next_match(True)", "Previous match", show=False),
        Binding(
            "ampersand",
            "filter",
            "Filter",
            show=False,
            tooltip="Show only the lines that hold some text",
        ),
        Binding("e", "first_error", "Error", show=False, tooltip="Jump to the first error"),
    ]

    def __init__(self, title: str, view: LogView, known_error_line: Callable[[], int | None] = lambda: None) -> None:
        super().__init__(classes="box")
        self.view = view
        self._title = title
        self._search = SearchBox(self.view, "Search the log")
        self._note = ""
        self._known_error_line = known_error_line
        self._must_filter = False
        self._running_search: object = None

    def compose(self) -> ComposeResult:
        yield self.view
        yield self._search

    def on_log_view_moved(self) -> None:
        self._show_note(self._note)

    def _show_note(self, note: str) -> None:
        self._note = note
        self.border_title = self.host.paint(f"{keep_end(self._title, max(self.size.width - 46, 12))}  ") + key_hints(
            self.host, *_HINTS
        )
        frame = self.view.frame
        search = ""
        if frame.matches:
            search = f"{'only ' if frame.is_filtered else ''}'{self.view.highlight}': {frame.matches} · "
        unwrapped = "" if self.view.wraps else " · not wrapped"
        self.border_subtitle = self.host.paint(
            (f"{note} · " if note else "", "warning"), search, frame.position, unwrapped
        )

    def check_action(self, action: str, _parameters: tuple[object, ...]) -> bool:
        # Without a search, Esc is the page's.
        return action != "clear_search" or bool(self.view.highlight)

    def action_search(self) -> None:
        self._ask("Search the log", must_filter=False)

    def action_filter(self) -> None:
        self._ask("Show only the lines that hold this", must_filter=True)

    def _ask(self, question: str, *, must_filter: bool) -> None:
        self._must_filter = must_filter
        self._search.placeholder = question
        self._search.open()

    def action_clear_search(self) -> None:
        self._search.action_dismiss()

    def on_input_changed(self, event: Input.Changed) -> None:
        if not event.value:
            self.view.highlight = ""
            self.view.count_matches()
            self._show_note("")
            self.refresh_bindings()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.view.highlight = event.value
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
            self._end_search()
            # Counting comes second, so that it does not slow the search.
            if found is None:
                self.view.count_matches()
                self._show_note(f"No line holds '{text}'.")
            else:
                self.view.show_match(found, only_matches=self._must_filter)
                self._must_filter = False
                self._show_note("n next, N previous")

        def tell_if_slow() -> None:
            if self._running_search is search and self.view.highlight == text:
                self._put_search_box_away()
                self._show_note("Searching…")

        self._running_search = search
        self.set_timer(_SLOW_SECONDS, tell_if_slow)
        self.host.in_background(self, search, show, only_latest="search")

    def _put_search_box_away(self) -> None:
        # The user may be typing the next search already.
        self._search.display = self._search.has_focus

    def _end_search(self) -> None:
        self._running_search = None
        self._put_search_box_away()

    def action_first_error(self) -> None:
        self._end_search()
        if line := self._known_error_line():
            self.view.go_to_line(line)
            return
        self._show_note("Looking for the first error…")
        self.host.in_background(self, lambda: diagnose(self.view.path), self._show_findings, only_latest="search")

    def _show_findings(self, findings: list[Finding]) -> None:
        if not findings:
            self._show_note("This log shows no error.")
            return
        self._show_note("")
        self.host.tell(findings[0].cause)
        if findings[0].line:
            self.view.go_to_line(findings[0].line)
