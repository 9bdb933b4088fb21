"""Starting the app and the viewer. Importing Textual takes most of that time, so the first page is drawn before it."""

import gc
import os
import sys
import termios
import tty
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.adapters.sources.spec import parse_source
from workbench.base.errors import WorkbenchError
from workbench.base.settings import Home
from workbench.base.text import colours_only, one_line, plain
from workbench.engine.recipe.model import Recipe

if TYPE_CHECKING:
    from workbench.features.tour.service import Tour

ENTER_SCREEN, _LEAVE_SCREEN = "\x1b[?1049h", "\x1b[?7h\x1b[?25h\x1b[?1049l"


class EarlyScreen:
    """Holds the terminal until Textual takes it. Keys typed meanwhile wait in the terminal, unechoed."""

    def __init__(self) -> None:
        self._settings: list[Any] | None = None

    def draw(self, lines: Iterable[str]) -> None:
        self._settings = termios.tcgetattr(0)
        tty.setcbreak(0, termios.TCSANOW)
        waiting = termios.tcgetattr(0)
        waiting[tty.IFLAG] &= ~termios.ICRNL
        termios.tcsetattr(0, termios.TCSANOW, waiting)
        rows = "".join(f"\x1b[{row};1H{line}\x1b[0m" for row, line in enumerate(lines, 1))
        print(f"{ENTER_SCREEN}\x1b[?25l\x1b[?7l\x1b[2J{rows}", end="", flush=True)

    def hand_over(self) -> bool:
        """Put the terminal's settings back. True if the screen was drawn, and so is already entered."""
        settings, self._settings = self._settings, None
        if settings:
            termios.tcsetattr(0, termios.TCSANOW, settings)
        return settings is not None


@contextmanager
def _early_screen() -> Iterator[EarlyScreen]:
    # Nearly all that start-up allocates lives on, so collecting only slows it. BaseApp turns this back on.
    gc.disable()
    # Where a shell exports these, Textual would keep that size however the terminal is resized.
    for name in ("COLUMNS", "LINES"):
        os.environ.pop(name, None)
    screen = EarlyScreen()
    try:
        yield screen
    finally:
        if screen.hand_over():
            print(_LEAVE_SCREEN, end="", flush=True)


def _height() -> int:
    return os.get_terminal_size(sys.stdout.fileno()).lines or 24


def run_app(home: Home, recipe: Recipe | None, tour: "Tour | None" = None) -> int:
    with _early_screen() as screen:
        from workbench.features.commits.service import browsed_ref, read_first_page
        from workbench.tui.state import load_state

        state, page = load_state(home), None
        if shown := recipe or (state.recipe if state.screen == "commits" else None):
            spec = parse_source(shown.jax or "HEAD")
            # The app itself says what is wrong, and offers a way on.
            with suppress(WorkbenchError):
                spec = spec._replace(repo=spec.repo or home.settings.jax_repo)
                page = read_first_page(home, spec.repo, browsed_ref(state, spec))
        if page:
            rows = [f"   {commit.commit[:7]} {'':14} {one_line(commit.subject)[:200]}" for commit in page.commits]
            screen.draw(["\x1b[1m workbench", "", "   JAX", *[""] * page.has_work_tree, *rows][: _height() * 2 // 3])
        from workbench.tui.app import WorkbenchApp

        app = WorkbenchApp(home, recipe, page, screen, tour)
        app.run()
        return app.return_code or 0


def run_viewer(home: Home, path: Path) -> int:
    with _early_screen() as screen:
        from workbench.adapters.logs.logfile import LogFile

        log, clean = LogFile(path), plain if os.environ.get("NO_COLOR") else colours_only
        screen.draw(
            [
                f"\x1b[1m {one_line(str(path))}",
                *(f" {clean(line.text[:500])}" for line in log.lines_from(0, _height() - 3)),
            ]
        )
        log.close()
        from workbench.tui.viewer import ViewerApp

        app = ViewerApp(home, path, screen)
        app.run()
        return app.return_code or 0
