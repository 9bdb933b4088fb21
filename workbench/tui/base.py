"""What the workbench and the log viewer share: themes, help, copying, and work that must not block the screen."""

import asyncio
import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import App, SuspendNotSupported, SystemCommand
from textual.binding import Binding
from textual.driver import Driver
from textual.drivers.linux_driver import LinuxDriver
from textual.message_pump import MessagePump
from textual.screen import Screen
from textual.widgets import Input

from workbench.base.debug_log import explained
from workbench.base.errors import WorkbenchError
from workbench.base.process import Step, run_in_foreground
from workbench.base.redaction import printable, without_secrets
from workbench.base.settings import Home
from workbench.base.text import MARKS, plain
from workbench.base.vocabulary import StageName
from workbench.tui.start import ENTER_SCREEN, EarlyScreen
from workbench.tui.state import DEFAULT_THEME, load_state, save_state
from workbench.tui.themes import load_themes

if TYPE_CHECKING:
    from workbench.adapters.logs.diagnosis import Location

T = TypeVar("T")
# A screen that has only just opened gets half a second to focus something.
_FOCUS_WAITS = 50
_ERROR_SECONDS = 10
_ROLE_OF_MARK = {"✓": "success", "✗": "error", "!": "warning", "●": "primary"}


def _resume_collecting() -> None:
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


def _taking_over(early: EarlyScreen) -> type[Driver]:
    class TakingOver(LinuxDriver):
        _is_entered = False

        def start_application_mode(self) -> None:
            self._is_entered = early.hand_over()
            super().start_application_mode()  # type: ignore[no-untyped-call]

        def write(self, data: str) -> None:
            # Entering the screen a second time would blank what is already drawn.
            if data == ENTER_SCREEN and self._is_entered:
                self._is_entered = False
            else:
                super().write(data)

    return TakingOver


class BaseApp(App[None]):
    CSS_PATH = "workbench.tcss"
    BINDINGS = [
        Binding("question_mark", "help", "Help", key_display="?", tooltip="List the keys that work here"),
        Binding("q", "quit", "Quit", tooltip="Quit. Runs go on without the app"),
    ]

    def __init__(self, home: Home, early: EarlyScreen | None = None) -> None:
        super().__init__(driver_class=_taking_over(early) if early else None)
        self.home = home
        self.state = load_state(home)
        self.animation_level = "none"
        self.actions_taken: set[str] = set()
        self._latest: dict[object, object] = {}
        self._reported: dict[str, float] = {}
        themes, self._theme_problems = load_themes(home)
        built_in = set(self.available_themes)
        for theme in themes:
            self.register_theme(theme)
        names = {theme.name for theme in themes}
        self.theme = self.state.theme if self.state.theme in names else DEFAULT_THEME
        for name in built_in - names:
            self.unregister_theme(name)

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"muted": "#808a96"}

    def on_mount(self) -> None:
        self.set_timer(1, _resume_collecting)
        for problem in self._theme_problems:
            self.report(problem)
        self.theme_changed_signal.subscribe(self, lambda theme: self.remember(theme=theme.name))

    async def on_event(self, event: events.Event) -> None:
        """Act on each key before the next is given to anyone.

        Textual hands a burst of keys, as a slow link delivers them, to the widget that had the focus at its start. The
        text after a `/` would then be taken for commands.
        """
        if isinstance(event, events.Key) and not event.is_forwarded and self.screen_stack:
            for _ in range(_FOCUS_WAITS):
                if self.focused is None:
                    await asyncio.sleep(0.01)
            active = self.screen.active_bindings.get(event.key)
            if (
                active
                and not isinstance(self.focused, Input)
                and await self.run_action(active.binding.action, active.node)
            ):
                return
        await super().on_event(event)

    def remember(self, **changes: Any) -> None:
        if any(getattr(self.state, name) != value for name, value in changes.items()):
            for name, value in changes.items():
                setattr(self.state, name, value)
            save_state(self.home, self.state)

    def colour(self, role: str) -> Style:
        """The style of a theme colour, of a status, or of a `heading`."""
        if role == "heading":
            return self.colour("primary") + Style(bold=True)
        if role in MARKS:
            role = _ROLE_OF_MARK.get(MARKS[role], "muted")
        return Style(color=self.theme_variables[role][:7]) if role else Style()

    def paint(self, *parts: str | tuple[str, str]) -> Text:
        """Text from parts that may each have a role. Whoever wrote them, they stay text."""
        text = Text()
        for part in parts:
            words, role = (part, "") if isinstance(part, str) else part
            text.append(without_secrets(plain(words)), self.colour(role))
        return text

    def tell(self, message: str) -> None:
        self.notify(without_secrets(plain(message)), markup=False, timeout=4)

    def report(self, error: WorkbenchError) -> None:
        """Show a failure, unless it is still on screen: one that a timer meets comes many times a second."""
        message, now = without_secrets(plain(printable(str(error)))), time.monotonic()
        self._reported = {shown: when for shown, when in self._reported.items() if now - when < _ERROR_SECONDS}
        if message not in self._reported:
            self._reported[message] = now
            self.notify(message, severity="error", markup=False, timeout=_ERROR_SECONDS)

    def copy(self, text: str, what: str) -> None:
        self.copy_to_clipboard(text)
        self.tell(f"Copied {what}.")

    def in_background(
        self,
        owner: MessagePump,
        work: Callable[[], T],
        then: Callable[[T], object],
        *,
        only_latest: str = "",
        failed: Callable[[WorkbenchError], object] | None = None,
    ) -> None:
        """Do `work` on a thread. Of calls with the same `only_latest`, only the newest is heard from.

        Textual's own thread workers are waited for at exit, so a slow fetch would keep the app from quitting.
        """
        key, ticket = (id(owner), only_latest), object()
        self._latest[key] = ticket

        def deliver(callback: Callable[[Any], object], value: object) -> None:
            if only_latest and self._latest.get(key) is not ticket:
                return
            try:
                callback(value)
            except (WorkbenchError, OSError) as error:
                self.report(explained(error))

        def run() -> None:
            try:
                owner.call_later(deliver, then, work())
            except Exception as error:
                owner.call_later(deliver, failed or self.report, explained(error))
            finally:
                self.background_work_ended()

        threading.Thread(target=run, daemon=True).start()

    def run_outside(self, argv: list[str], *, pause: bool = False) -> int:
        """On the terminal itself, with the app suspended meanwhile."""
        # Through env, a missing program is an exit code. An exception would leave the app suspended.
        step = Step(StageName.TEST, os.getcwd(), ["env", "--", *argv], self.home.variables())
        try:
            with self.suspend():
                code = run_in_foreground(step)
                if pause or code not in (0, 130):
                    run_in_foreground(
                        Step(StageName.TEST, "/", ["sh", "-c", "printf '\\nPress Enter to go back. '; read -r _"])
                    )
        except SuspendNotSupported:
            self.tell("This terminal can't hand over to another program.")
            return 0
        return code

    def run_workbench(self, *arguments: str, pause: bool = True) -> None:
        self.run_outside([sys.executable, "-P", "-m", "workbench", *arguments], pause=pause)

    def open_editor(self, location: "Location") -> None:
        from workbench.features.history.report import editor_command

        if self.run_outside(editor_command(location)) in (126, 127):
            self.report(
                WorkbenchError(f"The editor did not start for {location.path}:{location.line}.", "Set $EDITOR.")
            )

    async def run_action(self, action: Any, *others: Any, **named: Any) -> bool:
        """A failure in what a key does is told, and never ends the app."""
        self.actions_taken.add(str(action).partition("(")[0])
        try:
            return await super().run_action(action, *others, **named)
        except (WorkbenchError, OSError) as error:
            # A key that is pressed again gets its answer again.
            self._reported.clear()
            self.report(explained(error))
            return True

    def background_work_ended(self) -> None:
        """Called on the thread that did the work."""

    def action_help(self) -> None:
        from workbench.tui.dialogs import TextDialog

        keys: dict[str, list[str]] = {}
        bindings = [active.binding for active in self.screen.active_bindings.values()]
        # This screen's own actions come before the ways to move about.
        for binding in sorted(bindings, key=lambda binding: not binding.tooltip):
            is_textuals = (
                binding.system or binding.key == "ctrl+q" or binding.action.startswith(("scroll_", "page_", "screen."))
            )
            if (what := binding.tooltip or binding.description) and not is_textuals:
                keys.setdefault(what, []).append(self.get_key_display(binding))
        lines = [self.paint((f"{' '.join(names):>12}  ", "primary"), what) for what, names in keys.items()]
        self.push_screen(TextDialog("Keys", Text("\n").join(lines)))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        yield SystemCommand("Theme", "Change the colours", self.action_change_theme)
        offered = set()
        for node, binding, *_ in screen.active_bindings.values():
            if binding.tooltip and binding.action not in offered and binding.action != "command_palette":
                offered.add(binding.action)
                yield SystemCommand(
                    binding.tooltip,
                    f"Key: {self.get_key_display(binding)}",
                    partial(self.run_action, binding.action, node),
                )
