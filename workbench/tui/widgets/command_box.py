"""What a screen would do, as a command."""

from workbench.tui.colouring import paint_command
from workbench.tui.drawing import Hint, key_hints
from workbench.tui.host import Hosted
from workbench.tui.widgets.changing_text import ChangingText


class CommandBox(Hosted, ChangingText):
    def __init__(self, title: str) -> None:
        super().__init__(classes="box")
        self.border_title = title
        self._command = ""

    def show_command(self, command: str) -> None:
        self._command = command
        self.border_subtitle = key_hints(self.host, Hint("y", "Copy"))
        self.update(self.host.paint(("$ ", "muted")) + paint_command(self.host, command))

    def copy(self) -> None:
        self.host.copy(self._command, "the command")
