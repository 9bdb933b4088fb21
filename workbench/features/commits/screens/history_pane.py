"""One repository's history, as the Commits screen shows it twice."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.message import Message
from textual.widget import Widget

from workbench.adapters.sources import history
from workbench.adapters.sources.history import Commit
from workbench.adapters.sources.repository import Repository
from workbench.adapters.upstream.pins import Pin
from workbench.base.errors import WorkbenchError
from workbench.engine.records.labels import short_path
from workbench.features.commits.chosen import PINNED_ROW, WORKING_TREE, is_real_commit
from workbench.features.commits.service import PAGE, FirstPage, read_first_page
from workbench.tui.host import InWorkbench
from workbench.tui.widgets.search_box import SearchBox, holds_all
from workbench.tui.widgets.table_rows import Column, TableRows

# A longer history is searched in the background.
_FILTERED_AT_ONCE = 3000
# The first page is drawn before reading the rest takes a core.
_REST_DELAY_SECONDS = 0.2


class Side(StrEnum):
    """Each value is the recipe's key for that source."""

    JAX = "jax"
    XLA = "xla"


class HistoryPane(InWorkbench, Widget):
    class Fetched(Message):
        pass

    def __init__(self, side: Side, columns: Sequence[Column], cells: Callable[[Commit], list[Text]]) -> None:
        super().__init__(id=side.value, classes="box")
        self.side = side
        self.rows = TableRows(columns, cells, empty="Loading…")
        self.search = SearchBox(self.rows, "Subject, tag, author, date or hash")
        self.repo = ""
        self.ref = ""
        self.repository: Repository | None = None
        self._head = ""
        self._commits: list[Commit] = []
        self._has_all_commits = False
        # The tagged commits that are not in this history. Only a search shows them.
        self._tagged_elsewhere: list[Commit] = []
        # The start of the hash, or the name of the row, that the cursor has yet to go to.
        self._wanted = ""
        self._is_fetching = False
        self._rows_above_commits: list[Commit] = []
        self._pins: dict[str, Pin | None] = {}
        self._pins_asked_for: set[str] = set()

    def compose(self) -> ComposeResult:
        yield self.rows
        yield self.search

    def point_at(self, wanted: str) -> None:
        """Move the cursor to a row, now or once it is listed. `wanted` is its name, a hash's start, or the ref."""
        self._wanted = wanted
        self._go_to_wanted()

    def _go_to_wanted(self) -> None:
        wanted = self._head if self._wanted == self.ref else self._wanted
        if not wanted or self.search.words:
            return
        for index, row in enumerate(self.rows.items):
            if row.commit.startswith(wanted):
                self._wanted = ""
                self.rows.show(self.rows.items, index)
                return

    def browse(self, repo: str, ref: str, *, may_fetch: bool = False) -> None:
        """Show the first page at once, and the rest as it arrives."""
        host = self.host
        is_another = (repo, ref) != (self.repo, self.ref)
        if is_another:
            self._clear_for(repo, ref, "Fetching…" if may_fetch else "Loading…")
        if self._is_fetching and not may_fetch:
            return
        self._is_fetching = may_fetch
        host.in_background(
            self,
            partial(read_first_page, host.home, repo, ref, host.show_progress if may_fetch else None),
            self._show_first_page,
            failed=self._show_failure,
            only_latest="first page",
            # Keys that were typed while the app started are meant for these commits.
            holds_keys=is_another and not may_fetch and self.side == Side.JAX,
        )

    def _clear_for(self, repo: str, ref: str, message: str) -> None:
        self.repo = repo
        self.ref = ref
        self.repository = None
        self._head = ""
        self._commits = []
        self._tagged_elsewhere = []
        self.search.value = ""
        self.search.display = self.search.has_focus
        self.rows.show([], empty=message)
        self.border_title = self.host.paint(f"{self.side.upper()}  {_short_name(repo)} @ {ref[:24]}")
        self.border_subtitle = ""

    def _show_failure(self, error: WorkbenchError) -> None:
        self._is_fetching = False
        if self._commits:
            self.host.report(error)
            return
        message = error.message
        if self.side == Side.XLA:
            message += " A build of the pinned commit does not need it."
        self.rows.show([], empty=self.host.paint(f"{message}\n\n{error.fix}").plain)

    def _show_first_page(self, page: FirstPage) -> None:
        was_fetching = self._is_fetching
        self._is_fetching = False
        if (page.repo, page.ref) != (self.repo, self.ref):
            # The user chose another while this one was fetched.
            self.browse(self.repo, self.ref)
            return
        if page.head == self._head:
            return
        self.repository = page.repository
        self._head = page.head
        self._rows_above_commits = [PINNED_ROW] if self.side == Side.XLA else []
        if page.has_work_tree:
            self._rows_above_commits.append(WORKING_TREE)
        self._show_commits(page.head, page.commits, are_all=len(page.commits) < PAGE)
        self.set_timer(_REST_DELAY_SECONDS, lambda: self._load_the_rest(page))
        if was_fetching:
            self.post_message(self.Fetched())

    def _load_the_rest(self, page: FirstPage) -> None:
        def read() -> tuple[list[Commit], list[Commit]]:
            commits = page.commits if len(page.commits) < PAGE else history.list_commits(page.repository, page.head)
            listed = {commit.commit for commit in commits if commit.tags}
            return commits, [
                commit for commit in history.tagged_commits(page.repository) if commit.commit not in listed
            ]

        def show(found: tuple[list[Commit], list[Commit]]) -> None:
            if page.head == self._head:
                commits, self._tagged_elsewhere = found
                if self.rows.cursor:
                    # The user has gone somewhere meanwhile.
                    self._wanted = ""
                self._show_commits(page.head, commits, are_all=True)

        self.host.in_background(self, read, show)

    def _show_commits(self, head: str, commits: list[Commit], *, are_all: bool) -> None:
        if head == self._head:
            self._commits = commits
            self._has_all_commits = are_all
            self._list(has_search_changed=False)
            self._go_to_wanted()

    def on_input_changed(self) -> None:
        self._list(has_search_changed=True)

    def _total(self) -> str:
        return f"{len(self._commits):,}" if self._has_all_commits else f"{len(self._commits):,}+"

    def _list(self, *, has_search_changed: bool) -> None:
        cursor = 0 if has_search_changed else None
        if self.search.words:
            self._list_matches(cursor)
        elif self.repository:
            rows = [*self._rows_above_commits, *self._commits]
            current = self.rows.current
            if has_search_changed and current in rows:
                # When a search ends, the cursor stays on the commit that it found.
                cursor = rows.index(current)
            self.border_subtitle = f"{self._total()} commits"
            self.rows.show(rows, cursor)

    def _list_matches(self, cursor: int | None) -> None:
        words = self.search.words
        commits = self._commits
        tagged = self._tagged_elsewhere

        def find() -> list[Commit]:
            matches = [commit for commit in (*tagged, *commits) if commit.matches(words)]
            # Whoever types a tag's name wants that commit, and not the many whose subjects mention it.
            return sorted(matches, key=lambda commit: not holds_all(" ".join(commit.tags), words))

        def show(matches: list[Commit]) -> None:
            if words == self.search.words and commits is self._commits:
                self.border_subtitle = f"{len(matches):,} of {self._total()}"
                self.rows.show(matches, cursor, empty="No commit matches. Esc clears the search.")

        if len(commits) <= _FILTERED_AT_ONCE:
            show(find())
        else:
            self.host.in_background(self, find, show)

    def pin_of(self, commit: Commit) -> Pin | None:
        """Return a commit's pin once it is known. Pins are read a page at a time, as their commits come into view."""
        if is_real_commit(commit) and commit.commit not in self._pins_asked_for and self.repository:
            top = self.rows.visible_range.start
            nearby = filter(is_real_commit, self.rows.items[max(0, top - PAGE // 2) : top + PAGE])
            wanted = {other.commit for other in (commit, *nearby)} - self._pins_asked_for
            self._pins_asked_for |= wanted
            with_parents = [*wanted, *(f"{name}^" for name in wanted)]
            self.host.in_background(self, partial(history.pins_of, self.repository, with_parents), self._take_pins)
        return self._pins.get(commit.commit)

    def pin_before(self, commit: Commit) -> Pin | None:
        """Return the pin of a commit's first parent, if the commit moves it."""
        pin = self.pin_of(commit)
        earlier = self._pins.get(f"{commit.commit}^")
        return earlier if pin and earlier and earlier.commit != pin.commit else None

    def _take_pins(self, pins: dict[str, Pin | None]) -> None:
        self._pins |= pins
        self.rows.go_to(self.rows.cursor, reveal=False)


def _short_name(repo: str) -> str:
    """Return a path as the header has it, or the last two parts of a URL."""
    if repo.startswith("/"):
        return short_path(repo)
    return "/".join(repo.rstrip("/").split("/")[-2:])
