"""The Tests screen: the chosen commit's test files as a tree."""

import posixpath
from contextlib import suppress
from pathlib import Path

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
from workbench.features.jax_tests.service import selected_tests
from workbench.features.wheels.choice import source_needs
from workbench.tui.dialogs import Choice, Picker, Prompt
from workbench.tui.pages.page import Page
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.search_box import SearchBox

_SUITE_NOTES = {
    "smoke": "four core files",
    "quick": "smoke, with one generated case each",
    "multi-gpu": "needs several GPUs",
}


def parent_of(name: str) -> str:
    """Nodes are named as pytest names them: tests, tests/a_test.py, tests/a_test.py::Case::test_one."""
    return name.rpartition("::")[0] if "::" in name else posixpath.dirname(name)


def ancestors_of(name: str) -> list[str]:
    parent = parent_of(name)
    return [parent, *ancestors_of(parent)] if parent else []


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
        self._summary = ChangingText(id="chosen")
        self._tree: Tree | None = None
        self._inside: dict[str, list[str]] = {}
        self._open = {"tests"}
        self._chosen: list[str] = []
        self._partly: set[str] = set()

    def body(self) -> ComposeResult:
        yield Vertical(self._rows, self._search, id="test-tree", classes="box")
        yield self._summary

    def reload(self) -> None:
        app, recipe = self.app, self.app.recipe

        def read() -> tuple[Tree, str]:
            jax = jax_alone(app.home, recipe, source_needs(recipe), app.show_progress)
            if jax is None or jax.tree is None:
                raise WorkbenchError("The JAX source could not be fetched.", "Choose one on the Commits screen.")
            tree = Vault(app.home).tree(jax)
            return tree, f"{counted(len(files_under(tree)), 'test file')} at {jax.label()}"

        self._note_choice()
        app.in_background(
            self, read, self._take_tree, only_latest="tree", failed=lambda error: self._rows.show([], empty=str(error))
        )

    def _take_tree(self, found: tuple[Tree, str]) -> None:
        tree, self.query_one("#test-tree").border_title = found
        if self._tree is None or self._tree.id != tree.id:
            self._tree, self._inside, self._open = (
                tree,
                {},
                {name for name in self._open if ".py" not in name} | {"tests"},
            )
            for file in files_under(tree):
                self._add(file)
        self._note_choice()
        self._list()

    def _add(self, name: str) -> None:
        for child in [name, *ancestors_of(name)]:
            if child in (siblings := self._inside.setdefault(parent_of(child), [])):
                break
            siblings.append(child)

    def _note_choice(self) -> None:
        recipe, mistake = self.app.recipe, ""
        self._chosen = []
        if self._tree:
            try:
                self._chosen = selected_tests(recipe, self.app.home.settings, self._tree).arguments()
            except BadInput as error:
                mistake = f"  {error.message}"
        self._partly = {ancestor for name in self._chosen for ancestor in ancestors_of(name)}
        suites = recipe[JaxTestOptions].suite or ([] if recipe[JaxTestOptions].test else ["smoke"])
        files = counted(len(set(map(file_of, self._chosen))), "file")
        summary = f"suite {', '.join(suites)}: {files}" if suites else f"tests in {files}"
        summary = "a command, in place of tests" if runs_command(recipe) else summary
        self._summary.update(
            self.app.paint((" Chosen ", "muted"), (summary, "accent"), (mistake, "error"), ("   r runs it", "muted"))
        )
        self._rows.refresh()

    def _list(self, cursor: int | None = None) -> None:
        words = self._search.words

        def visible(parent: str) -> list[str]:
            names = []
            for name in sorted(self._inside.get(parent, []), key=lambda name: name.endswith(".py")):
                matches = all(word in name.lower() for word in words)
                below = visible(name) if name in self._open or (words and ".py" not in name) else []
                names += [name, *below] if matches or below else []
            return names

        names = visible("")
        if cursor is not None and words:
            cursor = next((index for index, name in enumerate(names) if all(word in name.lower() for word in words)), 0)
        self._rows.show(names, cursor, empty="No test file matches. Esc clears the search.")

    def _is_chosen(self, name: str) -> bool:
        if any(whole in self._chosen for whole in [name, *ancestors_of(name)]):
            return True
        return name in self._partly and ".py" not in name and all(map(self._is_chosen, self._inside.get(name, [])))

    def _draw(self, name: str, _width: int) -> Text:
        box = "[x]" if self._is_chosen(name) else "[-]" if name in self._partly else "[ ]"
        arrow = "▾" if name in self._open else "▸" if name in self._inside or name.endswith(".py") else " "
        label = name.removeprefix(parent_of(name)).lstrip("/:") + ("" if ".py" in name else "/")
        indent = "  " * len(ancestors_of(name))
        return self.app.paint(
            (f" {indent}{arrow} ", "muted"), (box, "muted" if box == "[ ]" else "accent"), f" {label}"
        )

    def on_input_changed(self) -> None:
        self._list(0)

    def action_search(self) -> None:
        self._search.open()

    def action_clear_search(self) -> None:
        self._search.action_dismiss()

    def action_fold(self) -> None:
        self.action_expand(self._rows.current not in self._open)

    def action_expand(self, wanted: bool) -> None:
        name, tree = self._rows.current, self._tree
        if name is None or tree is None:
            return

        def show(inner_names: list[str]) -> None:
            for inner in inner_names:
                self._add(f"{name}::{inner}")
            self._open |= {name} if name in self._inside else set()
            self._list()

        if wanted and name.endswith(".py") and name not in self._inside:
            self.app.in_background(self, lambda: names_in(tree.read(name) or ""), show)
        elif wanted:
            show([])
        elif name in self._open:
            self._open.remove(name)
            self._list()
        else:
            with suppress(ValueError):
                self._rows.go_to(list(self._rows.items).index(parent_of(name)))

    def action_choose(self) -> None:
        if (name := self._rows.current) is None:
            return
        lineage = [name, *ancestors_of(name)]
        chosen = [other for other in self._chosen if other != name and name not in ancestors_of(other)]
        if not self._is_chosen(name):
            chosen.append(name)
        elif whole := next((ancestor for ancestor in lineage[1:] if ancestor in chosen), None):
            # One test leaves a file that was chosen whole, so all the others are named.
            chosen.remove(whole)
            path = lineage[: lineage.index(whole)]
            chosen += [other for step in path for other in self._inside[parent_of(step)] if other != step]
        if not chosen:
            self.app.tell("With nothing chosen, the smoke suite runs.")
        self._choose(chosen)

    def action_only(self) -> None:
        if name := self._rows.current:
            self._choose([name])

    def _choose(self, names: list[str]) -> None:
        self._use(names, [suite for suite in self.app.recipe[JaxTestOptions].suite if suite == "quick"])

    def _use(self, tests: list[str], suites: list[str]) -> None:
        self.app.change_recipe(test=tests, suite=suites, command=[], maxtext="")

    def action_pick_suite(self) -> None:
        saved = self.app.recipe[JaxTestOptions].saved_suites(self.app.home.settings)
        notes = _SUITE_NOTES | {name: ", ".join(tests) for name, tests in saved.items()}
        picker = Picker(
            "Suites", [Choice(name, name, notes[name]) for name in dict.fromkeys([*BUILT_IN_SUITES, *saved])]
        )
        self.app.push_screen(picker, lambda name: self._use([], [name]) if name else None)

    def action_save_suite(self) -> None:
        def save(text: str) -> None:
            names = KEYS["suite"].parse(text, Path())
            if len(names) != 1:
                raise BadInput("A suite's name is one word.", "Try again.")
            self.app.change_recipe(
                suites=self.app.recipe[JaxTestOptions].suites | {names[0]: self._chosen}, suite=names, test=[]
            )

        self.app.push_screen(Prompt("Keep as a suite", "A name for the chosen tests.", "", save))
