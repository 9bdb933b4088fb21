"""The Tests screen: the chosen commit's test files as a tree."""

from pathlib import Path
from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from workbench.adapters.sources.tree import Tree
from workbench.adapters.sources.vault import Vault
from workbench.adapters.testing.results import file_of
from workbench.adapters.testing.selection import files_under, names_in
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.text import counted
from workbench.base.vocabulary import StageName
from workbench.engine.features import runs_command, selected_workloads
from workbench.engine.planning.resolve import jax_alone
from workbench.engine.recipe.keys import KEYS
from workbench.engine.records.labels import work_label
from workbench.features.jax_tests.options import JaxTestOptions, is_xla_test
from workbench.features.jax_tests.outline import Outline, ancestors_of, is_file, is_folder, parent_of
from workbench.features.jax_tests.service import selected_tests, suggest_suites
from workbench.features.wheels.choice import source_needs
from workbench.tui.dialogs import Choice, Picker, Prompt
from workbench.tui.drawing import Hint, key_hints
from workbench.tui.pages.page import Page, make_page
from workbench.tui.painter import Part
from workbench.tui.poller import PreviewPoller
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.columns import TwoColumns
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.search_box import SearchBox, holds_all

_SEARCH_HINT = "Type part of a name. Space ticks it, and Enter ends the search"
# The cells of a row's indent, arrow and box.
_INDENT = 2
_ARROW = 3
_BOX = 3


class _Commit(NamedTuple):
    tree: Tree
    title: str
    files: list[str]


class _Selection(NamedTuple):
    names: list[str]
    # What is wrong with the recipe's choice of tests.
    mistake: str = ""


def _best_match(names: list[str], words: list[str], current: str | None) -> int:
    """Return the index of the name that a search means: lax is lax_test.py, not lax_numpy_test.py."""
    if not words:
        return names.index(current) if current in names else 0
    matches = [name for name in names if holds_all(name, words)]
    return names.index(min(matches, key=lambda name: (is_folder(name), len(name)))) if matches else 0


class TestsScreen(Page):
    BINDINGS = [
        Binding("space", "choose", "Tick", tooltip="Add this to the tests, or take it out"),
        Binding("enter", "fold", "Open", tooltip="Show or hide what is inside"),
        Binding("right,l", "expand(True)", "Open", show=False),
        Binding("left,h", "expand(False)", "Close", show=False),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the test files"),
        Binding("asterisk", "pick_suite", "Suite", tooltip="Use a suite"),
        Binding("s", "save_suite", "Save suite", show=False, tooltip="Keep the chosen tests as a suite in this recipe"),
        Binding("full_stop", "only", "Only this", tooltip="Choose this and nothing else"),
        Binding("escape", "clear_search", "Clear the search", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._rows = Rows(self._draw, empty="Reading the commit…")
        self._search = SearchBox(self._rows, _SEARCH_HINT, tick=self._tick_match)
        self._box = Vertical(self._rows, self._search, id="test-tree", classes="box")
        self._summary = ChangingText(classes="one-line")
        self._chosen_pane = Pane(id="chosen-tests")
        self._is_loading = True
        self._was_covered = False
        self._held_keys: list[events.Key] = []
        # The search that the rows were last listed for.
        self._listed_for: list[str] = []
        self._tree: Tree | None = None
        self._outline = Outline()
        self._open_nodes = {"tests"}
        self._commit = PreviewPoller(self, self._read_commit, self._show_commit, self._show_failure)

    def body(self) -> ComposeResult:
        self._chosen_pane.border_title = "Chosen"
        self._box.border_subtitle = key_hints(self.host, Hint("slash", "Search"), Hint("space", "Tick"))
        yield TwoColumns(self._box, self._chosen_pane)
        yield self._summary

    def on_screen_suspend(self) -> None:
        self._was_covered = self.host.current_mode == self.page_id

    def holds_key(self, key: events.Key) -> bool:
        """Keep the keys that are meant for the tests until those are listed. Esc drops them."""
        if key.key == "escape":
            self._held_keys = []
        if not self._is_loading or key.key in ("escape", "ctrl+q"):
            return False
        active = self.active_bindings.get(key.key)
        leads_elsewhere = active is not None and active.node is self.app and active.binding.action != "run"
        if leads_elsewhere and not self._held_keys:
            return False
        self._held_keys.append(key)
        return True

    def _end_loading(self) -> None:
        self._is_loading = False
        for key in self._held_keys:
            self.app.post_message(events.Key(key.key, key.character))
        self._held_keys = []

    def reload(self) -> None:
        own_page = selected_workloads(self.host.recipe)[0].page
        # Coming back from that page, the user wants JAX's tests.
        if own_page and not self._was_covered:
            self._was_covered = True
            self.host.show(make_page(own_page))
        if not self.is_active:
            # Reading JAX's tests may fetch JAX, which XLA's tests do without.
            return
        self._read_selection()
        self._commit.restart()

    def _read_commit(self) -> _Commit:
        host = self.host
        recipe = host.recipe
        jax = jax_alone(host.home, recipe, source_needs(recipe), host.show_progress)
        if jax is None or jax.tree is None:
            raise WorkbenchError("The JAX source could not be fetched.", "Choose one on the Commits screen.")
        tree = Vault(host.home).tree(jax)
        files = files_under(tree)
        return _Commit(tree, f"{counted(len(files), 'test file')} at {jax.label()}", files)

    def _show_failure(self, error: WorkbenchError) -> None:
        self._rows.show([], empty=self.host.paint(str(error)).plain)
        self._held_keys = []
        self._end_loading()

    def _show_commit(self, commit: _Commit) -> None:
        self._box.border_title = self.host.paint(commit.title)
        if self._tree is None or self._tree.id != commit.tree.id:
            self._tree = commit.tree
            self._outline = Outline(commit.files)
            self._open_nodes = {"tests", *filter(is_folder, self._open_nodes)}
            self._read_selection()
        self._list()

    def _read_selection(self) -> None:
        host = self.host
        recipe = host.recipe
        tree = None if selected_workloads(recipe)[0].page else self._tree

        def read() -> _Selection:
            try:
                return _Selection(selected_tests(recipe, host.home.settings, tree).arguments() if tree else [])
            except BadInput as error:
                return _Selection([], error.message)

        # The next Space changes this selection, so it waits for it.
        host.in_background(self, read, self._show_selection, only_latest="selection", holds_keys=True)

    def _show_selection(self, selection: _Selection) -> None:
        self._outline.set_chosen(selection.names)
        self._chosen_pane.update(self.host.paint("\n".join(selection.names)))
        if self._tree:
            self._end_loading()
        self._rows.refresh()
        mistake = f"  {selection.mistake}" if selection.mistake else ""
        chosen = (self._describe_choice(), "accent")
        self._summary.update(
            self.host.paint((" Chosen ", "muted"), chosen, (mistake, "error"), ("   r runs it", "muted"))
        )

    def _describe_choice(self) -> str:
        if selected_workloads(self.host.recipe)[0].page:
            return f"{work_label(self.host.recipe, StageName.TEST)} of XLA's, which Ctrl+X lists"
        if runs_command(self.host.recipe):
            return f"{work_label(self.host.recipe, StageName.TEST)}, in place of tests"
        options = self.host.recipe[JaxTestOptions]
        files = counted(len({file_of(name) for name in self._outline.chosen}), "file")
        if options.test and not options.suite:
            return ", ".join(name.rpartition("/")[2] for name in options.test)
        return f"suite {', '.join(options.suite or ['smoke'])}: {files}, marked [·]"

    def _visible_nodes(self, parent: str, words: list[str]) -> list[str]:
        """Return the rows under a node, with folders before files. A search looks into every folder."""
        names = []
        for name in sorted(self._outline.children_of(parent), key=is_file):
            is_open = name in self._open_nodes or (bool(words) and is_folder(name))
            below = self._visible_nodes(name, words) if is_open else []
            if below or holds_all(name, words):
                names += [name, *below]
        return names

    def _list(self) -> None:
        words = self._search.words
        names = self._visible_nodes("", words)
        cursor = None
        if words != self._listed_for:
            self._listed_for = words
            cursor = _best_match(names, words, self._rows.current)
        self._rows.show(names, cursor, empty="No test file matches. Esc clears the search.")

    def _draw(self, name: str, _width: int) -> Text:
        indent = "  " * len(ancestors_of(name))
        label = name.removeprefix(parent_of(name)).lstrip("/:")
        if is_folder(name):
            label += "/"
        return self.host.paint((f" {indent}{self._arrow_of(name)} ", "muted"), self._box_of(name), f" {label}")

    def _arrow_of(self, name: str) -> str:
        if name in self._open_nodes:
            return "▾"
        return "▸" if is_file(name) or self._outline.children_of(name) else " "

    def _box_of(self, name: str) -> Part:
        if self._is_suite:
            return ("[·]" if self._outline.is_chosen(name) else "[ ]", "muted")
        if self._outline.is_chosen(name):
            return ("[x]", "accent")
        if self._outline.holds_chosen(name):
            return ("[-]", "accent")
        return ("[ ]", "muted")

    @property
    def _is_suite(self) -> bool:
        """Whether the chosen tests are those of a suite, which the first tick replaces."""
        tests = self.host.recipe[JaxTestOptions].test
        return not tests or any(map(is_xla_test, tests))

    def on_rows_clicked(self, event: Rows.Clicked) -> None:
        column = event.column - _INDENT * len(ancestors_of(self._rows.current or ""))
        if _ARROW <= column < _ARROW + _BOX:
            self.action_choose()
        elif 0 <= column < _ARROW:
            self.action_fold()

    def _tick_match(self) -> None:
        if self._search.words:
            self._list()
        self.action_choose()

    def on_input_changed(self) -> None:
        self._list()

    def action_search(self) -> None:
        self._search.open()

    def action_clear_search(self) -> None:
        self._search.action_dismiss()

    def action_fold(self) -> None:
        self.action_expand(self._rows.current not in self._open_nodes)

    def action_expand(self, wanted: bool) -> None:
        name = self._rows.current
        if name is None:
            return
        if wanted:
            self._expand(name)
        elif name in self._open_nodes:
            self._open_nodes.remove(name)
            self._list()
        elif parent_of(name) in self._rows.items:
            self._rows.go_to(self._rows.items.index(parent_of(name)))

    def _expand(self, name: str) -> None:
        """Open a node. A file's classes and tests are read when it is first opened."""
        tree = self._tree

        def show(new_children: list[str]) -> None:
            for child in new_children:
                self._outline.add(f"{name}::{child}")
            if self._outline.children_of(name):
                self._open_nodes.add(name)
            self._list()

        if tree and is_file(name) and not self._outline.children_of(name):
            self.host.in_background(self, lambda: names_in(tree.read(name) or ""), show, holds_keys=True)
        else:
            show([])

    def action_choose(self) -> None:
        if (name := self._rows.current) is None:
            return
        chosen = [name] if self._is_suite else self._outline.toggled(name)
        if not chosen:
            self.host.tell("With nothing chosen, the smoke suite runs.")
        self._choose(chosen)

    def action_only(self) -> None:
        if name := self._rows.current:
            self._choose([name])

    def _choose(self, names: list[str]) -> None:
        self._outline.set_chosen(names)
        self._use(names, self.host.recipe[JaxTestOptions].suites_beside_named_tests)

    def _use(self, tests: list[str], suites: list[str]) -> None:
        recipe = self.host.recipe.without(*(name for name, key in KEYS.items() if key.selects_workload))
        self.host.use_recipe(recipe.replace(test=tests, suite=suites))

    def action_pick_suite(self) -> None:
        choices = [Choice(name, name, note) for name, note in suggest_suites(self.host.home, self.host.recipe)]
        self.host.show(Picker("Suites", choices), lambda name: self._use([], [name]))

    def action_save_suite(self) -> None:
        def read_name(text: str) -> str:
            names: list[str] = KEYS["suite"].parse(text, Path())
            if len(names) != 1:
                raise BadInput("A suite's name is one word.", "Try again.")
            return names[0]

        def save(name: str) -> None:
            recipe = self.host.recipe
            suites = recipe[JaxTestOptions].suites | {name: self._outline.chosen}
            self.host.use_recipe(recipe.replace(suites=suites, suite=[name], test=[]))

        self.host.show(Prompt("Keep as a suite", "A name for the chosen tests.", "", read_name, save))
