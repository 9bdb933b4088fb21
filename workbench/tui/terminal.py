"""The terminal itself, while the app has stepped aside for a shell, an editor or a debugger."""

import os
import shlex
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from workbench.adapters.logs.diagnosis import Location
from workbench.base.debug_log import explained
from workbench.base.errors import WorkbenchError
from workbench.base.process import Step, run_in_foreground
from workbench.base.redaction import printable, without_secrets
from workbench.base.reports.blocks import Report
from workbench.base.settings import Home
from workbench.base.text import plain
from workbench.base.vocabulary import StageName
from workbench.tui.painter import Painter
from workbench.tui.reports import DrawnReport

_EXIT_INTERRUPTED = 130
_EXITS_OF_NO_PROGRAM = (126, 127)


class Terminal:
    def __init__(self, home: Home, painter: Painter) -> None:
        self._home = home
        self._painter = painter

    def show(self, report: Report) -> None:
        Console(stderr=True).print(DrawnReport(self._painter, report))

    def say(self, text: str) -> None:
        print(without_secrets(plain(printable(text))), file=sys.stderr, flush=True)

    def confirm(self, question: str) -> bool:
        return self._ask(f"{question} [y/N] ").strip().lower() in ("y", "yes")

    def _ask(self, prompt: str) -> str:
        print(plain(prompt), end="", file=sys.stderr, flush=True)
        return sys.stdin.readline()

    def run(self, argv: list[str]) -> int:
        return run_in_foreground(Step(StageName.TEST, os.getcwd(), argv, self._home.variables()))

    def edit(self, location: Location) -> int:
        code = self.run(editor_command(location))
        if code in _EXITS_OF_NO_PROGRAM:
            raise WorkbenchError(f"The editor did not start for {location.path}:{location.line}.", "Set $EDITOR.")
        return code

    def lend(self, work: Callable[["Terminal"], int], *, pause: bool) -> None:
        """Call `work`, which returns an exit code. Nothing is raised, since that would leave the app suspended."""
        # asyncio's own handler would end the app on Ctrl+C.
        earlier_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        with suppress(KeyboardInterrupt, OSError):
            code = self._exit_code_of(work)
            if pause or code not in (0, _EXIT_INTERRUPTED):
                self._ask("\nPress Enter to go back. ")
        signal.signal(signal.SIGINT, earlier_handler)

    def _exit_code_of(self, work: Callable[["Terminal"], int]) -> int:
        try:
            return work(self)
        except KeyboardInterrupt:
            return _EXIT_INTERRUPTED
        except Exception as error:
            failure = explained(error)
            self.say(str(failure))
            return failure.exit_code


def editor_command(location: Location) -> list[str]:
    """Return the command that opens the user's editor at a line."""
    editor = shlex.split(os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi") or ["vi"]
    place = f"{location.path}:{location.line}:{location.column}"
    name = Path(editor[0]).name
    if name in ("code", "code-insiders", "codium", "cursor"):
        return [*editor, "--goto", place]
    if name in ("hx", "subl", "zed"):
        return [*editor, place]
    return [*editor, f"+{location.line}", location.path]
