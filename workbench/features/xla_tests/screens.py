"""The page on which XLA's tests are chosen, and the keys that take a second look at a failure."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from workbench.adapters.testing.results import Result
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.text import counted
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.keys import KEYS
from workbench.engine.records.labels import work_label
from workbench.features.jax_tests.options import AFFECTED, JaxTestOptions
from workbench.features.launch.service import plan_rerun
from workbench.features.xla_tests.clangd import DATABASE, Database, write_database
from workbench.features.xla_tests.model import Chosen
from workbench.features.xla_tests.options import XlaTestOptions, selects_xla_tests, wants_affected
from workbench.features.xla_tests.service import Listing, list_all, list_chosen
from workbench.tui.dialogs import Confirm, Prompt
from workbench.tui.drawing import Hint, key_hints
from workbench.tui.pages.page import Page, make_page
from workbench.tui.pages.run import RunPage
from workbench.tui.poller import PreviewPoller
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.columns import TwoColumns
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.search_box import SearchBox, holds_all

_SEARCH_HINT = "Type part of a label. Space ticks it, and Enter ends the search"
_MOST_EXPLAINED = 200


class XlaTestsScreen(Page):
    BINDINGS = [
        Binding("space", "choose", "Tick", tooltip="Add this to the tests, or take it out"),
        Binding("asterisk", "affected", "Suite affected", tooltip="Choose the tests that XLA's change touches"),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the labels"),
        Binding("full_stop", "only", "Only this", tooltip="Choose this and nothing else"),
        Binding("greater_than_sign", "widen(1)", "Wider", tooltip="Also take the tests of one more library up"),
        Binding("less_than_sign", "widen(-1)", "Narrower", show=False, tooltip="Take the tests of one library fewer"),
        Binding("ctrl+k", "clangd", "Clangd", tooltip=f"Write {DATABASE} into your XLA checkout"),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._rows = Rows(self._draw, empty="Reading XLA's BUILD files…")
        self._search = SearchBox(self._rows, _SEARCH_HINT, tick=self.action_choose)
        self._box = Vertical(self._rows, self._search, id="test-tree", classes="box")
        self._reasons = Pane(id="chosen-tests")
        self._summary = ChangingText(classes="one-line")
        self._chosen: dict[str, Chosen] = {}
        self._others: list[Chosen] = []
        # The order of the rows stays while the user ticks them.
        self._first: list[Chosen] = []
        self._choice = PreviewPoller(self, lambda: self._read(list_chosen), self._show_choice, self._show_failure)
        self._all = PreviewPoller(self, lambda: self._read(list_all), self._show_all, self._show_failure)

    def _read(self, lister: Callable[..., Any]) -> Any:
        return lister(self.host.home, self.host.recipe, self.host.show_progress)

    def body(self) -> ComposeResult:
        self._reasons.border_title = "Chosen"
        self._box.border_subtitle = key_hints(self.host, Hint("slash", "Search"), Hint("space", "Tick"))
        yield TwoColumns(self._box, self._reasons)
        yield self._summary

    def on_screen_suspend(self) -> None:
        # The recipe may have another XLA by the time that the user is back.
        self._others = []

    def reload(self) -> None:
        self._choice.restart()

    def _show_failure(self, error: WorkbenchError) -> None:
        self._rows.show([], empty=self.host.paint(str(error)).plain)

    def _show_choice(self, listing: Listing) -> None:
        recipe = self.host.recipe
        self._chosen = {chosen.test.label: chosen for chosen in listing.tests}
        self._box.border_title = self.host.paint(f"XLA's tests at {listing.label}")
        lines = list(listing.notes)
        for chosen in listing.tests[:_MOST_EXPLAINED]:
            lines += [chosen.test.label, *(f"  {detail}" for detail in (*chosen.cases, *chosen.reasons))]
        self._reasons.update(self.host.paint("\n".join(lines)))
        work = work_label(recipe, StageName.TEST)
        if selects_xla_tests(recipe):
            words = f"{work}: {counted(len(self._chosen), 'target')}"
        else:
            words = f"none of XLA's, but {work}"
        self._summary.update(self.host.paint((" Chosen ", "muted"), (words, "accent"), ("   r runs it", "muted")))
        if wants_affected(recipe) or not self._others:
            self._first = listing.tests
        self._list()
        if not self._others:
            # All of XLA takes longer to read than the few files that the choice needs.
            self._all.refresh()

    def _show_all(self, tests: list[Chosen]) -> None:
        self._others = tests
        self._list()

    def _list(self) -> None:
        by_label = {chosen.test.label: chosen for chosen in (*self._first, *self._others)}
        shown = [chosen for label, chosen in by_label.items() if holds_all(label, self._search.words)]
        self._rows.show(shown, empty="No test matches." if self._others else None)

    def _draw(self, row: Chosen, _width: int) -> Text:
        box = ("[ ]", "muted")
        if row.test.label in self._chosen:
            box = ("[·]" if wants_affected(self.host.recipe) else "[x]", "accent")
        return self.host.paint(" ", box, f" {row.test.label}", ("  GPU" if row.test.needs_gpu else "", "muted"))

    def on_input_changed(self) -> None:
        self._list()
        self._rows.go_to(0)

    def action_search(self) -> None:
        self._search.open()

    def action_back(self) -> None:
        if self._search.words:
            self._search.action_dismiss()
        else:
            self.dismiss()

    def action_choose(self) -> None:
        if (row := self._rows.current) is None:
            return
        recipe, label = self.host.recipe, row.test.label
        names = recipe[JaxTestOptions].test if selects_xla_tests(recipe) else []
        if names and label in self._chosen and label not in names:
            # It was chosen by a pattern, a file or a case, so all the others are now named.
            names = list(self._chosen)
        self._use([name for name in names if name != label] if label in names else [*names, label])

    def action_only(self) -> None:
        if row := self._rows.current:
            self._use([row.test.label])

    def action_affected(self) -> None:
        self._use([])

    def action_widen(self, step: int) -> None:
        depth = self.host.recipe[XlaTestOptions].affected_depth + step
        if depth < 1:
            raise BadInput("These are the nearest tests already.")
        self.host.tell(f"The affected tests, at depth {depth}.")
        self._use([], affected_depth=depth)

    def _use(self, tests: list[str], **changes: int) -> None:
        """With no tests named, the affected ones are chosen."""
        recipe = self.host.recipe.without(*(name for name, key in KEYS.items() if key.selects_workload))
        self.host.use_recipe(recipe.replace(test=tests, suite=[] if tests else [AFFECTED], **changes))

    def action_clangd(self) -> None:
        host, recipe = self.host, self.host.recipe

        def tell(database: Database) -> None:
            host.tell(
                " ".join([f"Wrote {database.file}, for {counted(database.entries, 'file')}.", *database.warnings])
            )

        def write() -> None:
            host.in_background(host.tab, lambda: write_database(host.home, recipe, host.show_progress), tell)

        host.show(
            Confirm(f"Write {DATABASE}?", "It goes into your XLA checkout, and nothing else there changes.", write)
        )


def show_xla_tests(page: Page) -> None:
    page.host.show(make_page("xla_tests"))


def again_with_logs(page: RunPage) -> None:
    def usual(test: Result) -> str:
        stem = re.sub(r"_test.*", "", re.split("[:/]", test.file)[-1])
        return ",".join(page.record.recipe.xla_log) or (
            f"{stem}=3,{stem}_test=3" if test.file.startswith("//") else "all=1"
        )

    explanation = "Source files and their levels, as in gemm_rewriter=3, or all=1."
    _again(page, "This test again, with XLA's logs", explanation, usual, "xla_log")


def again_with_flags(page: RunPage) -> None:
    def usual(_test: Result) -> str:
        return shlex.join(page.record.recipe.xla_flag)

    explanation = "Flags on top of XLA_FLAGS, as in --xla_gpu_autotune_level=0."
    _again(page, "This test again, with other flags", explanation, usual, "xla_flag")


def _again(page: RunPage, title: str, explanation: str, usual: Callable[[Result], str], key: str) -> None:
    """Ask for a value of the recipe's `key`, and run the selected test again with it."""
    host, folder = page.host, page.folder

    def read(text: str) -> dict[str, Any]:
        return {key: KEYS[key].parse(text, Path())}

    def ask(test: Result | None) -> None:
        if test is None:
            raise BadInput(f"Run {folder.id} has no failed test.", "Press t, and move to the test that you want.")

        def start(flags: dict[str, Any]) -> None:
            host.start_run(lambda: plan_rerun(host.home, folder, only_test=test.pytest_id, flags=flags))

        host.show(Prompt(title, explanation, usual(test), read, start))

    host.in_background(page, page.find_test, ask)
