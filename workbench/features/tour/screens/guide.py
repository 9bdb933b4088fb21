"""The walkthrough inside the app: watching what the user does, and moving on with them."""

from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakSet

from textual.widget import Widget

from workbench.adapters.logs.diagnosis import Location
from workbench.base.errors import WorkbenchError
from workbench.engine.recipe.model import Recipe
from workbench.features.tour.screens.panel import ShownStep, TourPanel
from workbench.tui.extension import AppExtension
from workbench.tui.host import Workbench
from workbench.tui.poller import Poller

if TYPE_CHECKING:
    from workbench.features.tour.service import Tour

_POLL_SECONDS = 0.2


class Guide(AppExtension):
    def __init__(self, host: Workbench) -> None:
        super().__init__(host)
        # None while the user is on no tour.
        self.tour: Tour | None = None
        self._is_moving_on = False
        self._panels: WeakSet[TourPanel] = WeakSet()
        self._checker: Poller[int | None] | None = None

    def on_start(self) -> None:
        if self.host.state.is_touring:
            self.begin()

    def panels(self) -> list[Widget]:
        panel = TourPanel(self._shown_step())
        self._panels.add(panel)
        return [panel]

    def unavailable_actions(self) -> set[str]:
        return set() if self.tour else {"tour_next", "tour_edit", "tour_make_edit"}

    def _shown_step(self) -> ShownStep | None:
        if self.tour is None or (lesson := self.tour.lesson) is None:
            return None
        walkthrough = self.tour.walkthrough
        title = f"{walkthrough.title} {self.tour.place.step + 1}/{len(walkthrough.steps)}: {lesson.title}"
        return ShownStep(title, lesson.text.strip(), lesson.command)

    def _update_panels(self) -> None:
        for panel in self._panels:
            if panel.is_attached:
                panel.show_step(self._shown_step())

    def begin(self) -> None:
        """Begin the walkthrough that the app's state names, or go on with it."""
        host = self.host

        def load() -> tuple["Tour", Recipe]:
            # It brings the planner, which the app's start-up does without.
            from workbench.features.tour.service import Tour

            tour = Tour(host.home, host.state.tour)
            return tour, tour.recipe

        host.in_background(host.tab, load, lambda loaded: self._follow(*loaded), only_latest="tour", holds_keys=True)

    def _follow(self, tour: "Tour", recipe: Recipe) -> None:
        if not self.host.state.is_touring:
            self.host.remember(recipe_before_tour=self.host.state.recipe)
        if tour.is_new or not self.host.state.is_touring:
            self.host.use_recipe(recipe)
        self.tour = tour
        self.host.remember(tour=tour.file, is_touring=True)
        self._update_panels()
        self._checker = Poller(self.host.tab, self._finished_step, self._move_on_from)
        self._checker.repeat(_POLL_SECONDS, only_while=lambda: not self._is_moving_on)

    def _finished_step(self) -> int | None:
        """Return the index of the current step if the user has done it."""
        tour = self.tour
        page_id = self.host.page_id
        if tour is None or page_id is None:
            return None
        step = tour.place.step
        return step if tour.is_done(page_id, set(self.host.actions_taken), self.host.recipe) else None

    def _move_on_from(self, step: int | None) -> None:
        if self.tour and step == self.tour.place.step:
            self.move_on()

    def move_on(self) -> None:
        tour = self.tour
        if tour is None or self._is_moving_on:
            return
        self._is_moving_on = True
        self.host.actions_taken.clear()

        def advance() -> Recipe:
            tour.move_on(self.host.recipe)
            return tour.recipe

        self.host.in_background(self.host.tab, advance, self._show_next_step, failed=self._give_up, holds_keys=True)

    def _show_next_step(self, recipe: Recipe) -> None:
        self._is_moving_on = False
        if self.tour is None:
            return
        if self.tour.lesson is None:
            self._finish()
        elif recipe != self.host.recipe:
            self.host.use_recipe(recipe)
        self._update_panels()

    def _give_up(self, error: WorkbenchError) -> None:
        self._is_moving_on = False
        self._update_panels()
        self.host.report(error)

    def _finish(self) -> None:
        """Keep the recipe that the last steps have made, with the user's earlier one an undo away."""
        made = self.host.recipe
        undo = " u brings back your earlier recipe." if self.host.state.recipe_before_tour else ""
        self.leave()
        self.host.use_recipe(made)
        self.host.tell(f"That was the last step. ? lists the keys of any screen, and Ctrl+P finds any action.{undo}")

    def leave(self) -> None:
        """Save the user's place, and give them their own recipe back."""
        if self._checker:
            self._checker.stop()
        if self.tour:
            save_recipe = partial(self.tour.remember, self.host.recipe)
            self.host.in_background(self.host.tab, save_recipe, lambda _none: None, holds_keys=True)
        self.tour = None
        if own := self.host.state.recipe_before_tour:
            self.host.use_recipe(own)
        self.host.remember(is_touring=False, recipe_before_tour=None)
        self._update_panels()


def begin_or_leave(host: Workbench) -> None:
    guide = host.extension(Guide)
    if guide.tour:
        guide.leave()
        host.tell("T or 'workbench tour' goes on from here.")
    else:
        guide.begin()


def next_step(host: Workbench) -> None:
    host.extension(Guide).move_on()


def open_edit(host: Workbench) -> None:
    def open_editor(location: Location) -> None:
        host.on_terminal(lambda terminal: terminal.edit(location))

    if tour := host.extension(Guide).tour:
        host.in_background(host.tab, tour.place_of_edit, open_editor)


def make_edit(host: Workbench) -> None:
    # To a walkthrough, E and A are one action.
    host.actions_taken.add("tour_edit")
    if tour := host.extension(Guide).tour:
        host.in_background(host.tab, tour.make_edit, lambda _none: host.tell("The edit is made."), holds_keys=True)
