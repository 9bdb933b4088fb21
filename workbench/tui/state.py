"""What the app remembers between starts."""

from contextlib import suppress

from workbench.base.settings import Home
from workbench.base.storage import NewerFormat, Stored, load, load_to_change, save
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.model import Recipe

DEFAULT_THEME = "dark"


class AppState(Stored, kw_only=True):
    # None until the user has chosen what to work on.
    recipe: Recipe | None = None
    until: StageName = StageName.TEST
    screen: str = "commits"
    open_run: int | None = None
    # The open bisection or matrix, as `screen` says.
    open_study: int | None = None
    # The walkthrough's file, which is empty for the tour.
    tour: str = ""
    is_touring: bool = False
    theme: str = DEFAULT_THEME
    # By repository, the branch or tag whose history is shown.
    browsing: dict[str, str] = {}


def load_state(home: Home) -> AppState:
    return load(home.data / "app.json", AppState) or AppState()


def save_state(home: Home, state: AppState) -> None:
    # A home that can't be written is reported where it matters, when a run starts.
    with suppress(OSError, NewerFormat):
        load_to_change(home.data / "app.json", AppState)
        save(home.data / "app.json", state)
