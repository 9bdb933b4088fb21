"""The walkthrough's current step, below whatever page the user is on."""

from typing import NamedTuple

from workbench.tui.host import Hosted
from workbench.tui.widgets.changing_text import ChangingText


class ShownStep(NamedTuple):
    title: str
    text: str
    command: str


class TourPanel(Hosted, ChangingText):
    def __init__(self, step: ShownStep | None) -> None:
        super().__init__(classes="app-panel")
        self.show_step(step)

    def show_step(self, step: ShownStep | None) -> None:
        self.display = step is not None
        if step is None:
            return
        paint = self.host.paint
        self.border_title = paint(step.title)
        self.border_subtitle = paint("Ctrl+N next step · T leave")
        text = paint(step.text)
        if step.command:
            text += paint((f"\n$ {step.command}", "muted"))
        self.update(text)
