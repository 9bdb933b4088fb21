"""The Tests screen: the chosen commit's test files as a tree."""

from pathlib import Path
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from workbench.adapters.sources.tree import Tree
from workbench.adapters.sources.vault import Vault
from workbench.adapters.testing.results import file_of
from workbench.adapters.testing.selection import BUILT_IN_SUITES, files_under, names_in
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.text import counted
from workbench.engine.features import runs_command
from workbench.engine.planning.resolve import jax_alone
from workbench.engine.recipe.keys import KEYS
from workbench.features.jax_tests.options import JaxTestOptions
from workbench.features.jax_tests.outline import Outline, ancestors_of, is_file, is_folder, parent_of
from workbench.features.jax_tests.service import selected_tests
from workbench.features.wheels.choice import source_needs
from workbench.tui.dialogs import Choice, Picker, Prompt
from workbench.tui.host import Part
from workbench.tui.pages.page import Page
from workbench.tui.poller import PreviewPoller
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.search_box import SearchBox, holds_all

_SUITE_NOTES = {
    "smoke": "four core files",
    "quick": "smoke, with one generated case each",
    "multi-gpu": "needs several GPUs",
}


class _Commit(NamedTuple):
    tree: Tree
    title: str
    files: list[str]


class _Selection(NamedTuple):
    names: list[str]
    # What is wrong with the recipe's choice of tests.
    mistake: str = ""


class TestsScreen(Page):
    BINDINGS = [
        Binding("space", "choose", "Choose", tooltip="Add this to the tests, or take it out"),
        Binding("enter", "fold", "Open", tooltip="Show or hide what is inside"),
        Binding("right,l", "expand(True)", "Open", show=False),
        Binding("left,h", "expand(False)", "Close", show=False),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the test files"),
        Binding("s", "pick_suite", "Suite", tooltip="Use a suite"),
        Binding("S", "save_suite", show=False, tooltip="Keep the chosen tests as a suite in this recipe"),
        Binding("o", "only", "Only this", tooltip="Choose this and nothing else"),
        Binding("escape", "clear_search", "Clear the search", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._rows = Rows(self._draw, empty="Reading the commit…")
        self._search = SearchBox(self._rows, "Part of a file's or an opened test's name")
        self._box = Vertical(self._rows, self._search, id="test-tree", classes="box")
        self._summary = ChangingText(id="chosen")
        self._tree: Tree | None = None
        self._outline = Outline()
        self._open_nodes = {"tests"}
        self._commit = PreviewPoller(self, self._read_commit, self._show_commit, self._show_failure)

    def body(self) -> ComposeResult:
        yield self._box
        yield self._summary

    def reload(self) -> None:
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
        tree = self._tree

        def read() -> _Selection:
            try:
                return _Selection(selected_tests(recipe, host.home.settings, tree).arguments() if tree else [])
            except BadInput as error:
                return _Selection([], error.message)

        # The next Space changes this selection, so it waits for it.
        host.in_background(self, read, self._show_selection, only_latest="selection", holds_keys=True)

    def _show_selection(self, selection: _Selection) -> None:
        self._outline.set_chosen(selection.names)
        self._rows.refresh()
        mistake = f"  {selection.mistake}" if selection.mistake else ""
        chosen = (self._describe_choice(), "accent")
        self._summary.update(
            self.host.paint((" Chosen ", "muted"), chosen, (mistake, "error"), ("   r runs it", "muted"))
        )

    def _describe_choice(self) -> str:
        if runs_command(self.host.recipe):
            return "a command, in place of tests"
        options = self.host.recipe[JaxTestOptions]
        files = counted(len({file_of(name) for name in self._outline.chosen}), "file")
        if options.test and not options.suite:
            return f"tests in {files}"
        return f"suite {', '.join(options.suite or ['smoke'])}: {files}"

    def _visible_nodes(self, parent: str, words: list[str]) -> list[str]:
        """Return the rows under a node, with folders before files. A search looks into every folder."""
        names = []
        for name in sorted(self._outline.children_of(parent), key=is_file):
            is_open = name in self._open_nodes or (bool(words) and is_folder(name))
            below = self._visible_nodes(name, words) if is_open else []
            if below or holds_all(name, words):
                names += [name, *below]
        return names

    def _list(self, *, to_first_match: bool = False) -> None:
        words = self._search.words
        names = self._visible_nodes("", words)
        cursor = None
        if to_first_match:
            cursor = next((index for index, name in enumerate(names) if holds_all(name, words)), 0)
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
        if self._outline.is_chosen(name):
            return ("[x]", "accent")
        if self._outline.holds_chosen(name):
            return ("[-]", "accent")
        return ("[ ]", "muted")

    def on_input_changed(self) -> None:
        self._list(to_first_match=True)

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
        chosen = self._outline.toggled(name)
        if not chosen:
            self.host.tell("With nothing chosen, the smoke suite runs.")
        self._choose(chosen)

    def action_only(self) -> None:
        if name := self._rows.current:
            self._choose([name])

    def _choose(self, names: list[str]) -> None:
        # "quick" also says how many generated cases run, so it stays.
        self._use(names, [suite for suite in self.host.recipe[JaxTestOptions].suite if suite == "quick"])

    def _use(self, tests: list[str], suites: list[str]) -> None:
        recipe = self.host.recipe.without("command", "maxtext")
        self.host.use_recipe(recipe.replace(test=tests, suite=suites))

    def action_pick_suite(self) -> None:
        saved = self.host.recipe[JaxTestOptions].saved_suites(self.host.home.settings)
        notes = _SUITE_NOTES | {name: ", ".join(tests) for name, tests in saved.items()}
        choices = [Choice(name, name, notes[name]) for name in dict.fromkeys([*BUILT_IN_SUITES, *saved])]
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
