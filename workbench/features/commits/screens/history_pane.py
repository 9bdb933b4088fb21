"""One repository's history, as the Commits screen shows it twice."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.message import Message
from textual.widget import Widget

from workbench.adapters.sources import history
from workbench.adapters.sources.history import Commit
from workbench.adapters.sources.repository import Repository
from workbench.adapters.upstream.pins import Pin
from workbench.base.errors import WorkbenchError
from workbench.features.commits.service import PAGE, FirstPage, read_first_page
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.search_box import SearchBox

if TYPE_CHECKING:
    from workbench.tui.app import WorkbenchApp

WORKING_TREE = Commit("working tree", "", "", "as it stands, with its edits")
PINNED_ROW = Commit("pinned", "", "", "the commit that JAX names")
_FILTERED_AT_ONCE = 3000


class HistoryPane(Widget):
    app: "WorkbenchApp"

    class Fetched(Message):
        pass

    def __init__(self, side: str, draw: Callable[[Commit, int], Text]) -> None:
        super().__init__(id=side)
        self.side = side
        self.rows = Rows(draw, empty="Loading…")
        self.search = SearchBox(self.rows, "Subject, author, date or hash")
        self.repo = self.ref = self.head = ""
        self.repository: Repository | None = None
        self.commits: list[Commit] = []
        self.is_complete = self._is_fetching = False
        self._pins: dict[str, Pin | None] = {}
        self._asked_for: set[str] = set()
        self._special: list[Commit] = []

    def compose(self) -> ComposeResult:
        yield self.rows
        yield self.search

    def browse(self, repo: str, ref: str, *, may_fetch: bool = False) -> None:
        """Show the first page at once, and the rest as it arrives."""
        app = self.app
        if (repo, ref) != (self.repo, self.ref):
            self.repo, self.ref, self.head, self.repository, self.commits = repo, ref, "", None, []
            self.search.value, self.search.display = "", self.search.has_focus
            self.rows.show([], empty="Fetching…" if may_fetch else "Loading…")
            self.border_title = app.paint(f"{self.side.upper()}  {_short_name(repo)} @ {ref[:24]}")
            self.border_subtitle = ""
        ready, app.first_page = app.first_page, None
        if ready and (ready.repo, ready.ref) == (repo, ref):
            self._show_first_page(ready)
        elif may_fetch or not self._is_fetching:
            self._is_fetching = may_fetch
            app.in_background(
                self,
                lambda: read_first_page(app.home, repo, ref, app.show_progress if may_fetch else None),
                self._show_first_page,
                only_latest="first page",
                failed=self._show_failure,
            )

    def _show_failure(self, error: WorkbenchError) -> None:
        self._is_fetching = False
        if self.commits:
            self.app.report(error)
        else:
            why = " A build of the pinned commit does not need it." if self.side == "xla" else ""
            self.rows.show([], empty=self.app.paint(f"{error.message}{why}\n\n{error.fix}").plain)

    def _show_first_page(self, page: FirstPage) -> None:
        was_fetching, self._is_fetching = self._is_fetching, False
        if (page.repo, page.ref) != (self.repo, self.ref):
            self.browse(self.repo, self.ref)
        elif page.head != self.head:
            self.repository, self.head = page.repository, page.head
            self._special = [PINNED_ROW] * (self.side == "xla") + [WORKING_TREE] * page.has_work_tree
            self._show(page.head, page.commits, is_complete=len(page.commits) < PAGE)
            if not self.is_complete:
                # Let the first page be drawn before this takes a core.
                self.set_timer(0.2, lambda: self._load_the_rest(page))
            if was_fetching:
                self.post_message(self.Fetched())

    def _load_the_rest(self, page: FirstPage) -> None:
        def show(commits: list[Commit]) -> None:
            self._show(page.head, commits, is_complete=True)

        self.app.in_background(self, lambda: history.list_commits(page.repository, page.head), show)

    def _show(self, head: str, commits: list[Commit], *, is_complete: bool) -> None:
        if head == self.head:
            self.commits, self.is_complete = commits, is_complete
            self._filter(None)

    def on_input_changed(self) -> None:
        self._filter(0)

    def _filter(self, cursor: int | None) -> None:
        words, commits = self.search.words, self.commits
        total = f"{len(commits):,}{'' if self.is_complete else '+'}"

        def show_matches(matches: list[Commit]) -> None:
            if words == self.search.words and commits is self.commits:
                self.border_subtitle = f"{len(matches):,} of {total}"
                self.rows.show(matches, cursor, empty="No commit matches. Esc clears the search.")

        if words and len(commits) <= _FILTERED_AT_ONCE:
            show_matches([commit for commit in commits if commit.matches(words)])
        elif words:
            self.app.in_background(self, lambda: [commit for commit in commits if commit.matches(words)], show_matches)
        elif self.repository:
            self.border_subtitle = f"{total} commits"
            rows, current = [*self._special, *commits], self.rows.current
            # When a search ends, the cursor stays on the commit that it found.
            self.rows.show(rows, rows.index(current) if cursor == 0 and current and current in rows else cursor)

    def pin_of(self, commit: str) -> Pin | None:
        """Pins are read a page at a time, as their commits come into view."""
        if commit not in self._asked_for and (repository := self.repository):
            top = self.rows.scroll_offset.y
            nearby = [entry.commit for entry in self.rows.items[max(0, top - PAGE // 2) : top + PAGE] if entry.date]
            wanted = list({commit, *nearby} - self._asked_for)
            self._asked_for.update(wanted)
            self.app.in_background(self, lambda: history.pins_of(repository, wanted), self._take_pins)
        return self._pins.get(commit)

    def _take_pins(self, pins: dict[str, Pin | None]) -> None:
        self._pins |= pins
        self.rows.go_to(self.rows.cursor, reveal=False)


def _short_name(repo: str) -> str:
    return "/".join(repo.rstrip("/").split("/")[-2:])
