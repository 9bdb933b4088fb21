"""One repository's history, as the Commits screen shows it twice."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from workbench.errors import WorkbenchError
from workbench.sources import history, remotes
from workbench.sources.history import Commit
from workbench.sources.repository import Repository
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.search_box import SearchBox
from workbench.upstream.pins import Pin

if TYPE_CHECKING:
    from workbench.tui.app import WorkbenchApp

WORKING_TREE = Commit("working tree", "", "", "as it stands, with its edits")
PINNED_ROW = Commit("pinned", "", "", "the commit that JAX names")
_PAGE = 100


class HistoryPane(Widget):
    app: "WorkbenchApp"

    def __init__(self, side: str, draw: Callable[[Commit, int], Text]) -> None:
        super().__init__(id=side)
        self.side = side
        self.rows = Rows(draw, empty="Loading…")
        self.search = SearchBox(self.rows, "Subject, author, date or hash")
        self.repo = self.ref = self.head = ""
        self.repository: Repository | None = None
        self.commits: list[Commit] = []
        self.is_complete = False
        self._pins: dict[str, Pin | None] = {}
        self._asked_for: set[str] = set()
        self._special: list[Commit] = []

    def compose(self) -> ComposeResult:
        yield self.rows
        yield self.search

    def browse(self, repo: str, ref: str, *, may_fetch: bool = False, again: bool = False) -> None:
        """Show the first page at once, and the rest as it arrives. Without `may_fetch`, the network is not used."""
        if (repo, ref) == (self.repo, self.ref) and not again and not may_fetch:
            return
        home, progress = self.app.home, self.app.show_progress
        if (repo, ref) != (self.repo, self.ref):
            self.repo, self.ref, self.head, self.repository, self.commits = repo, ref, "", None, []
            self.rows.show([], empty="Loading…")
        self.border_title = self.app.paint(f"{self.side.upper()}  {_short_name(repo)} @ {ref[:24]}")

        def first_page() -> tuple[Repository, str, list[Commit], bool]:
            repository = remotes.locate(home, repo)
            head = None if may_fetch or not repository.path.is_dir() else repository.find_commit(ref)
            if head is None and isinstance(repository, remotes.Clone) and not may_fetch:
                why = "A build of the pinned commit does not need it. " if self.side == "xla" else ""
                raise WorkbenchError(
                    f"{repository.name} is not fetched yet.", f"{why}Press f to fetch it, or o to open another."
                )
            if head is None:
                try:
                    repository, head = remotes.find_revision(home, repo, ref, progress)
                finally:
                    progress("")
            return repository, head, history.list_commits(repository, head, _PAGE), repository.work_tree is not None

        self.app.in_background(
            self, first_page, self._show_first_page, only_latest="history", failed=self._show_failure
        )

    def _show_failure(self, error: WorkbenchError) -> None:
        if self.commits:
            self.app.report(error)
        else:
            self.rows.show([], empty=self.app.paint(f"{error.message}\n\n{error.fix}").plain)

    def _show_first_page(self, loaded: tuple[Repository, str, list[Commit], bool]) -> None:
        repository, head, commits, has_work_tree = loaded
        if head == self.head:
            return
        self.repository, self.head = repository, head
        self._special = [PINNED_ROW] * (self.side == "xla") + [WORKING_TREE] * has_work_tree
        self._show(commits, is_complete=len(commits) < _PAGE)

        def the_rest() -> list[Commit]:
            # Let the first page be drawn before this takes a core.
            time.sleep(0.05)
            return history.list_commits(repository, head)

        if not self.is_complete:
            self.app.in_background(
                self, the_rest, lambda every: self._show(every, is_complete=True), only_latest="history"
            )

    def _show(self, commits: list[Commit], *, is_complete: bool) -> None:
        self.commits, self.is_complete = commits, is_complete
        self._filter(None)

    def on_input_changed(self) -> None:
        self._filter(0)

    def _filter(self, cursor: int | None) -> None:
        words, commits = self.search.words, self.commits
        if not self.repository:
            return

        def show(shown: list[Commit]) -> None:
            total = f"{len(commits):,}{'' if self.is_complete else '+'}"
            self.border_subtitle = f"{len(shown):,} of {total}" if words else f"{total} commits"
            self.rows.show(
                shown if words else [*self._special, *shown], cursor, empty="No commit matches. Esc clears the search."
            )

        self.app.in_background(
            self, lambda: [c for c in commits if c.matches(words)] if words else commits, show, only_latest="filter"
        )

    def pin_of(self, commit: str) -> Pin | None:
        """Pins are read a page at a time, as their commits come into view."""
        if commit not in self._asked_for and (repository := self.repository):
            top = self.rows.scroll_offset.y
            nearby = [entry.commit for entry in self.rows.items[max(0, top - _PAGE // 2) : top + _PAGE] if entry.date]
            wanted = list({commit, *nearby} - self._asked_for)
            self._asked_for.update(wanted)
            self.app.in_background(self, lambda: history.pins_of(repository, wanted), self._take_pins)
        return self._pins.get(commit)

    def _take_pins(self, pins: dict[str, Pin | None]) -> None:
        self._pins |= pins
        self.rows.go_to(self.rows.cursor, reveal=False)


def _short_name(repo: str) -> str:
    return "/".join(repo.rstrip("/").split("/")[-2:])
