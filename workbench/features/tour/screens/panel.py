"""The walkthrough's current step, below whatever screen the user is on."""

from typing import TYPE_CHECKING

from workbench.tui.widgets.changing_text import ChangingText

if TYPE_CHECKING:
    from workbench.tui.app import WorkbenchApp


class TourPanel(ChangingText):
    app: "WorkbenchApp"

    def on_mount(self) -> None:
        self.show_step()

    def show_step(self) -> None:
        paint, tour = self.app.paint, self.app.guide.tour if self.app.guide else None
        self.display = bool(tour and tour.lesson)
        if tour and (lesson := tour.lesson):
            walkthrough = tour.walkthrough
            self.border_title = paint(
                f"{walkthrough.title} {tour.place.step + 1}/{len(walkthrough.steps)}: {lesson.title}"
            )
            self.border_subtitle = paint("Ctrl+N next step · T leave")
            self.update(paint(lesson.text.strip(), (f"\n$ {lesson.command}" * bool(lesson.command), "muted")))
