"""What the app remembers between starts."""

import copy
import threading
from contextlib import suppress

from workbench.base.settings import Home
from workbench.base.storage import NewerFormat, Stored, load, load_to_change, save
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.model import Recipe

DEFAULT_THEME = "dark"
_UNDO_DEPTH = 30


class AppState(Stored, kw_only=True):
    # None until the user has chosen what to work on.
    recipe: Recipe | None = None
    # The recipes before it, oldest first, for undo.
    earlier_recipes: list[Recipe] = []
    until: StageName = StageName.TEST
    # The id of the current tab. Empty means the first.
    screen: str = ""
    open_run: int | None = None
    # The number of the study that is open in that tab.
    open_study: int | None = None
    # The walkthrough's file, which is empty for the tour.
    tour: str = ""
    is_touring: bool = False
    # The user's own, for as long as a walkthrough's is in its place.
    recipe_before_tour: Recipe | None = None
    theme: str = DEFAULT_THEME
    # By repository, the branch or tag whose history is shown.
    browsing: dict[str, str] = {}

    def open_on(self, recipe: Recipe) -> None:
        """Have the app open on its first tab with this recipe, whatever it showed last."""
        self.change_recipe(recipe)
        self.screen = ""
        self.open_run = None
        self.open_study = None
        self.is_touring = False
        self.recipe_before_tour = None

    def change_recipe(self, recipe: Recipe) -> None:
        """Replace the recipe, and keep the one before for undo."""
        if self.recipe is not None and self.recipe != recipe:
            self.earlier_recipes = [*self.earlier_recipes, self.recipe][-_UNDO_DEPTH:]
        self.recipe = recipe


def load_state(home: Home) -> AppState:
    return load(home.data / "app.json", AppState) or AppState()


def save_state(home: Home, state: AppState) -> None:
    # A home that can't be written is reported where it matters, when a run starts.
    with suppress(OSError, NewerFormat):
        load_to_change(home.data / "app.json", AppState)
        save(home.data / "app.json", state)


class StateSaver:
    """Saves the state of one app whenever it is asked to and the state has changed. Any thread may ask."""

    def __init__(self, home: Home, state: AppState) -> None:
        self._home = home
        self._state = state
        self._saved = load_state(home)
        self._lock = threading.Lock()

    def save_changes(self) -> None:
        with self._lock:
            current = copy.copy(self._state)
            if current != self._saved:
                save_state(self._home, current)
                self._saved = current
