"""Dialogs: pick from a list, type a value, confirm, or read a text."""

import shlex
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.path_completion import Completion, complete_path
from workbench.base.reports.blocks import Report
from workbench.base.reports.markdown import render_markdown
from workbench.base.reports.sharing import redact_for_sharing
from workbench.base.typed_files import expand_path
from workbench.tui.drawing import Hint, key_hints
from workbench.tui.host import Host, Hosted
from workbench.tui.reports import DrawnReport
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.footer import Footer
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.search_box import ListInput, holds_all

T = TypeVar("T")
Value = TypeVar("Value")
_NAMES_OFFERED = 30
_LONGEST_DIFF_LINE = 1000
# The first of these that a line starts with gives it its role.
_DIFF_ROLES = {
    "diff ": "heading",
    "commit ": "heading",
    "--- ": "heading",
    "+++ ": "heading",
    "@@": "accent",
    "+": "success",
    "-": "error",
}


class Dialog(Hosted, ModalScreen[T]):
    BINDINGS = [Binding("escape", "dismiss", "Back")]
    # The keys that its border names.
    HINTS: ClassVar[list[Hint]] = []

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = self.host.paint(self._title)
            box.border_subtitle = key_hints(self.host, *self.HINTS, Hint("escape", "Back"))
            yield from self.body()
        yield Footer()


class TypingDialog(Dialog[T]):
    """A dialog with a field, in which Tab completes a path."""

    BINDINGS = [Binding("tab", "complete", "Complete a path", show=False)]

    def __init__(self, title: str, field: Input) -> None:
        super().__init__(title)
        self.field = field
        # A mistake, or the paths that fit. It takes no room while there is neither.
        self.note = ChangingText()
        self.note.display = False
        self._is_reading = False

    def _show_note(self, text: str, role: str) -> None:
        self.note.display = bool(text)
        self.note.update(self.host.paint((text, role)))

    def action_complete(self) -> None:
        def show(completion: Completion) -> None:
            self.field.value = completion.text
            self.field.cursor_position = len(completion.text)
            self._show_note("  ".join(completion.names[:_NAMES_OFFERED]), "muted")

        self.host.in_background(self, partial(complete_path, self.field.value), show, holds_keys=True)

    def read_and_close(self, read: Callable[[], Value], use: Callable[[Value], object]) -> None:
        """Call `read` in the background, and give its value to `use`. If it raises, the mistake is shown instead."""

        def accept(value: Value) -> None:
            self.dismiss()
            use(value)

        def refuse(error: WorkbenchError) -> None:
            self._is_reading = False
            self._show_note(str(error), "error")

        if not self._is_reading:
            self._is_reading = True
            self.host.in_background(self, read, accept, failed=refuse, holds_keys=True)


class Choice(NamedTuple):
    value: str
    label: str
    note: str = ""


class _PickerInput(ListInput):
    """Binds Enter on the input itself, so that it is handled after any pasted text that is still queued."""

    BINDINGS = [Binding("enter", "submit", "Choose")]


class Picker(TypingDialog[str]):
    """A list that typing narrows. With a `typed_note`, what is typed is a choice too."""

    BINDINGS = [
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("pageup", "move(-10)", show=False),
    ]
    HINTS = [Hint("down", "Move"), Hint("enter", "Choose")]

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice],
        *,
        intro: str = "",
        hint: str = "Type to search",
        typed_note: str = "",
        tick: Callable[[], object] | None = None,
        cursor: int = 0,
    ) -> None:
        super().__init__(title, _PickerInput(placeholder=hint, tick=tick))
        self.choices = choices
        self.rows = Rows(self.draw_choice, empty="Nothing matches.")
        self.rows.can_focus = False
        self.rows.cursor = cursor
        self._longest_label = 0
        self._intro = intro
        self._typed_note = typed_note
        # The text that the rows were last narrowed by.
        self._listed_for = ""

    def body(self) -> ComposeResult:
        if self._intro:
            yield Static(self.host.paint(self._intro), classes="intro")
        yield self.field
        yield self.rows
        yield self.note

    def on_mount(self) -> None:
        self.offer(self.choices)

    @property
    def typed(self) -> str:
        return self.field.value.strip()

    def offer(self, choices: Sequence[Choice]) -> None:
        self.choices = choices
        self._longest_label = max((len(choice.label) for choice in choices), default=0)
        wanted_height = len(choices) + 1 if self._typed_note else max(len(choices), 1)
        self.rows.styles.height = min(wanted_height, max(self.app.size.height - 12, 3))
        cursor = self.rows.cursor if self.typed == self._listed_for else 0
        self._listed_for = self.typed
        self.rows.show(self.matching_choices(), cursor)

    def matching_choices(self) -> list[Choice]:
        """Return the choices that hold every typed word, with an exact match first."""
        typed = self.typed
        words = typed.lower().split()
        matching = [choice for choice in self.choices if holds_all(f"{choice.label} {choice.note}", words)]
        if typed:
            matching.sort(key=lambda choice: choice.value != typed)
        if typed and self._typed_note and not any(choice.value == typed for choice in matching):
            matching.append(Choice(typed, typed, self._typed_note))
        return matching

    def current_choice(self) -> Choice | None:
        # A key can overtake the news of what was typed just before it.
        self.offer(self.choices)
        return self.rows.current

    def draw_choice(self, choice: Choice, width: int) -> Text:
        return self.host.paint(f" {choice.label:{min(self._longest_label, width // 2)}}  ", (choice.note, "muted"))

    def on_input_changed(self) -> None:
        self.offer(self.choices)

    def action_move(self, count: int) -> None:
        self.rows.action_move(count)

    def on_input_submitted(self) -> None:
        if choice := self.current_choice():
            self.choose(choice)

    def choose(self, choice: Choice) -> None:
        self.dismiss(choice.value)


class Prompt(TypingDialog[None], Generic[T]):
    """Asks for a line of text. `read` makes a value of it in the background, and `use` gets that value.

    If `read` raises, the mistake is shown and the typing is kept.
    """

    HINTS = [Hint("enter", "Done"), Hint("tab", "Complete a path")]

    def __init__(
        self, title: str, explanation: str, text: str, read: Callable[[str], T], use: Callable[[T], object]
    ) -> None:
        super().__init__(title, Input(text, compact=True))
        self._explanation = explanation
        self._read = read
        self._use = use

    def body(self) -> ComposeResult:
        yield Static(self.host.paint(self._explanation), classes="intro")
        yield self.field
        yield self.note

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.read_and_close(partial(self._read, event.value), self._use)


def path_of(text: str) -> Path:
    return Path(expand_path(text.strip(), Path.cwd()))


def words_of(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BadInput(f"{error}.", "Close the quote.") from None


def ask_to_save(host: Host, title: str, name: str, write: Callable[[Path], object]) -> None:
    """Ask for the name of a file that does not exist yet, and call `write` with it in the background."""

    def save(text: str) -> Path:
        path = path_of(text)
        if path.exists():
            raise BadInput(f"{path} already exists.", "Give another name.")
        write(path)
        return path

    host.show(Prompt(title, "The name of a new file.", name, save, lambda path: host.tell(f"Saved {path}.")))


class Confirm(Dialog[None]):
    BINDINGS = [Binding("y", "yes", "Yes"), Binding("n", "dismiss", "No")]

    def __init__(self, title: str, question: str, action: Callable[[], object]) -> None:
        super().__init__(title)
        self._question = question
        self._action = action

    def body(self) -> ComposeResult:
        yield Pane(self.host.paint(self._question, "\n\n", ("y", "heading"), " yes   ", ("n", "heading"), " no"))

    def action_yes(self) -> None:
        self.dismiss()
        self._action()


class TextDialog(Dialog[None]):
    BINDINGS = [Binding("y", "copy", "Copy"), Binding("q,question_mark", "dismiss", show=False)]

    def __init__(self, title: str, text: Text) -> None:
        super().__init__(title)
        self._text = text

    def body(self) -> ComposeResult:
        yield Pane(self._text)

    def action_copy(self) -> None:
        self.host.copy(self._text.plain, "the text")


class ReportDialog(Dialog[None]):
    BINDINGS = [Binding("y", "copy", "Copy"), Binding("q,question_mark", "dismiss", show=False)]

    HINTS = [Hint("y", "Copy as Markdown")]

    def __init__(self, title: str, report: Report) -> None:
        super().__init__(title)
        self._report = report

    def body(self) -> ComposeResult:
        yield Pane(DrawnReport(self.host, self._report))

    def action_copy(self) -> None:
        self.host.copy(render_markdown(self._report, redact_for_sharing), "it as Markdown")


class DiffDialog(Dialog[None]):
    BINDINGS = [Binding("y", "copy", "Copy"), Binding("q", "dismiss", show=False)]

    def __init__(self, title: str, diff: str) -> None:
        super().__init__(title)
        self._lines = diff.split("\n")

    def body(self) -> ComposeResult:
        yield Rows(self._draw)

    def on_mount(self) -> None:
        self.query_one(Rows).show(self._lines)

    def action_copy(self) -> None:
        self.host.copy("\n".join(self._lines), "the text")

    def _draw(self, line: str, _width: int) -> Text:
        role = next((role for start, role in _DIFF_ROLES.items() if line.startswith(start)), "")
        return self.host.paint((line[:_LONGEST_DIFF_LINE], role))
