"""How a feature takes part in the whole app, and not only in its own pages."""

from textual.widget import Widget

from workbench.engine.recipe.model import Recipe
from workbench.tui.host import Workbench


class AppExtension:
    """The app makes one of each that the manifests name. Every method is optional."""

    def __init__(self, host: Workbench) -> None:
        self.host = host

    def on_start(self) -> None:
        """Called once, when the first page is there."""

    def ask_for_recipe(self) -> None:
        """Called when the user wants a run before there is a recipe."""

    def adjust_recipe(self, _earlier: Recipe, recipe: Recipe) -> Recipe:
        """Return the recipe to use, when the user has changed the earlier one into `recipe`."""
        return recipe

    def panels(self) -> list[Widget]:
        """Return new widgets, to go below the body of one page."""
        return []

    def header_words(self, recipe: Recipe) -> list[str]:
        """Return what the header should say about the current recipe."""
        return []

    def unavailable_actions(self) -> set[str]:
        """Return the ids of the feature's actions whose keys do nothing just now."""
        return set()
