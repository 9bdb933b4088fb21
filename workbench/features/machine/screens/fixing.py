"""Applying a check's fix for the user."""

from pathlib import Path

from workbench.base.checks import FETCH_TOOLS, first_fixable, problems_in
from workbench.base.errors import BadInput
from workbench.base.process import PlainConsole
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import override
from workbench.features.machine.service import examine, fetch_missing
from workbench.tui.pages.page import Page


def fix(page: Page) -> None:
    check = first_fixable(page.checks())
    if check is None and problems_in(page.checks()):
        raise BadInput("No fix here is one that the workbench can apply.", "On Machine (6), y copies one to run.")
    if check is None:
        page.host.tell("There is nothing to fix.")
    elif check.change:
        _change_recipe(page, *check.change.split("=", 1))
    elif check.fix.startswith(FETCH_TOOLS):
        _fetch_tools(page)
    else:
        page.host.press_on_tab("wheels", "C")


def _change_recipe(page: Page, name: str, value: str) -> None:
    host = page.host
    recipe = host.recipe

    def change() -> Recipe:
        return override(recipe, {name: value}, Path.cwd()) if value else recipe.without(name)

    def use(changed: Recipe) -> None:
        host.use_recipe(changed)
        host.tell(f"{KEYS[name].label} is now {value or 'the default'}. u undoes that.")

    host.in_background(page, change, use, holds_keys=True)


def _fetch_tools(page: Page) -> None:
    host = page.host

    def fetch() -> None:
        host.show_progress("fetching tools…")
        downloads = examine(host.home, host.recipe, host.state.until).downloads
        if not downloads:
            raise BadInput("Nothing that can be fetched is missing.", "On Machine (6), y copies a fix to run.")
        fetch_missing(host.home, downloads, PlainConsole(host.tell))

    host.in_background(page, fetch, lambda _none: page.reload())
