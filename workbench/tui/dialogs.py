"""Dialogs: pick from a list, type a value, confirm, or read a text."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.typed_files import expand_path
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.footer import Footer
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.rows import Rows

if TYPE_CHECKING:
    from workbench.tui.base import BaseApp

T = TypeVar("T")


class Dialog(ModalScreen[T]):
    app: "BaseApp"
    BINDINGS = [Binding("escape", "dismiss", "Back")]

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = self.app.paint(self._title)
            yield from self.body()
        yield Footer()


class Choice(NamedTuple):
    value: str
    label: str
    note: str = ""


class _Typing(Input):
    """Enter waits its turn here, behind the keys of a pasted path."""

    BINDINGS = [Binding("enter", "submit", "Choose")]


class Picker(Dialog[str]):
    """Type to narrow the list. With `typed_note`, what is typed is a choice too."""

    BINDINGS = [
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("pageup", "move(-10)", show=False),
    ]

    def __init__(
        self, title: str, choices: Sequence[Choice], *, intro: str = "", hint: str = "", typed_note: str = ""
    ) -> None:
        super().__init__(title)
        self.choices = choices
        self._intro, self._typed_note = intro, typed_note
        self._input = _Typing(placeholder=hint or "Type to search", compact=True)
        self._rows = Rows(self._draw, empty="Nothing matches.")
        self._rows.can_focus = False

    def body(self) -> ComposeResult:
        if self._intro:
            yield Static(self.app.paint(self._intro), classes="intro")
        yield self._input
        yield self._rows

    def on_mount(self) -> None:
        self.offer(self.choices)

    def offer(self, choices: Sequence[Choice]) -> None:
        self.choices, typed = choices, self._input.value.strip()
        words = typed.lower().split()
        shown = [choice for choice in choices if all(word in f"{choice.label} {choice.note}".lower() for word in words)]
        shown.sort(key=lambda choice: choice.value != typed)
        if typed and self._typed_note and not (shown and shown[0].value == typed):
            shown.append(Choice(typed, typed, self._typed_note))
        self._rows.styles.height = min(max(len(choices) + bool(self._typed_note), 1), max(self.app.size.height - 10, 3))
        self._rows.show(shown)

    def _draw(self, choice: Choice, width: int) -> Text:
        return self.app.paint(f" {choice.label:{min(22, width // 2)}}  ", (choice.note, "muted"))

    def on_input_changed(self) -> None:
        self._rows.cursor = 0
        self.offer(self.choices)

    def action_move(self, count: int) -> None:
        self._rows.action_move(count)

    def on_input_submitted(self) -> None:
        # Enter can overtake the news of what was typed just before it.
        self.offer(self.choices)
        if choice := self._rows.current:
            self.dismiss(choice.value)


class Prompt(Dialog[None]):
    """`accept` uses the value, or raises to have its mistake shown while the typing is kept."""

    def __init__(self, title: str, explanation: str, value: str, accept: Callable[[str], object]) -> None:
        super().__init__(title)
        self._explanation, self._value, self._accept = explanation, value, accept
        self._mistake = ChangingText()

    def body(self) -> ComposeResult:
        yield Static(self.app.paint(self._explanation), classes="intro")
        yield Input(self._value, compact=True)
        yield self._mistake

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self._accept(event.value)
        except (WorkbenchError, OSError) as error:
            self._mistake.update(self.app.paint((str(error), "error")))
        else:
            self.dismiss()


def path_of(text: str) -> Path:
    return Path(expand_path(text.strip(), Path.cwd()))


def save_prompt(title: str, name: str, write: Callable[[Path], object]) -> Prompt:
    """Asks for a file that does not exist yet."""

    def save(text: str) -> None:
        if (path := path_of(text)).exists():
            raise BadInput(f"{path} already exists.", "Give another name.")
        write(path)
        prompt.app.tell(f"Saved {path}.")

    prompt = Prompt(title, "The name of a new file.", name, save)
    return prompt


def words_of(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BadInput(f"{error}.", "Close the quote.") from None


class Confirm(Dialog[None]):
    BINDINGS = [Binding("y", "yes", "Yes"), Binding("n", "dismiss", "No")]

    def __init__(self, title: str, question: str, action: Callable[[], object]) -> None:
        super().__init__(title)
        self._question, self._action = question, action

    def body(self) -> ComposeResult:
        yield Pane(self.app.paint(self._question, "\n\n", ("y", "heading"), " yes   ", ("n", "heading"), " no"))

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
        self.app.copy(self._text.plain, "the text")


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
        self.app.copy("\n".join(self._lines), "the text")

    def _draw(self, line: str, _width: int) -> Text:
        roles = {
            "diff ": "heading",
            "commit ": "heading",
            "--- ": "heading",
            "+++ ": "heading",
            "@@": "accent",
            "+": "success",
            "-": "error",
        }
        return self.app.paint(
            (line[:1000], next((role for start, role in roles.items() if line.startswith(start)), ""))
        )
