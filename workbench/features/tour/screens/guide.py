"""The walkthrough inside the app: watching what the user does, and moving on with them."""

from typing import TYPE_CHECKING

from workbench.base.errors import WorkbenchError
from workbench.features.tour.service import Tour

if TYPE_CHECKING:
    from workbench.tui.app import WorkbenchApp

_POLL_SECONDS = 0.2


class Guide:
    def __init__(self, app: "WorkbenchApp", tour: Tour) -> None:
        self.app, self.tour = app, tour
        self._timer = app.set_interval(_POLL_SECONDS, self._look)
        self._is_looking = False

    def _look(self) -> None:
        app, step = self.app, self.tour.place.step
        if self._is_looking or app.page is None:
            return
        self._is_looking = True
        seen = (app.page.place, set(app.actions_taken), app.recipe)

        def looked(outcome: bool | WorkbenchError) -> None:
            self._is_looking = False
            if outcome is True and app.guide is self and step == self.tour.place.step:
                self.move_on()

        app.in_background(app, lambda: self.tour.is_done(*seen), looked, failed=looked)

    def move_on(self) -> None:
        app = self.app
        app.actions_taken.clear()
        self.tour.move_on(app.recipe)
        if self.tour.lesson is None:
            self.leave()
            app.tell("That was the last step. ? lists the keys of any screen, and Ctrl+P finds any action.")
        elif self.tour.recipe != app.recipe:
            app.use_recipe(self.tour.recipe)
        app.refresh_frame()

    def leave(self) -> None:
        self._timer.stop()
        self.app.guide = None
        self.app.remember(is_touring=False)
        self.app.refresh_frame()
        self.tour.remember(self.app.recipe)
