"""Starting the app and the viewer. Each is imported as it starts, since commands that need neither import this."""

import gc
import os
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.base.settings import Home
from workbench.engine.recipe.model import Recipe
from workbench.tui.state import AppState

if TYPE_CHECKING:
    from workbench.tui.base import BaseApp


def run_app(home: Home, recipe: Recipe | None = None, state: AppState | None = None) -> int:
    _prepare_process()
    from workbench.tui.app import WorkbenchApp

    return _run(WorkbenchApp(home, recipe, state))


def run_viewer(home: Home, path: Path) -> int:
    _prepare_process()
    from workbench.tui.viewer import ViewerApp

    # A file that can't be read is refused here, with an exit code.
    path.open("rb").close()
    return _run(ViewerApp(home, path))


def _prepare_process() -> None:
    # Nearly all that start-up allocates lives on, so collecting only slows it. BaseApp turns this back on.
    gc.disable()
    # Where a shell exports these, Textual would keep that size however the terminal is resized.
    for name in ("COLUMNS", "LINES"):
        os.environ.pop(name, None)


def _run(app: "BaseApp") -> int:
    app.run()
    if app.crash:
        raise app.crash
    return app.return_code or 0
