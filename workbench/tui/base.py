"""What the workbench and the log viewer share: themes, notices, help, and work that must not block the screen."""

import asyncio
import gc
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.message_pump import MessagePump
from textual.screen import Screen
from textual.theme import Theme
from textual.widgets import Input

from workbench.base.debug_log import explained
from workbench.base.errors import WorkbenchError
from workbench.base.redaction import printable, without_secrets
from workbench.base.settings import Home
from workbench.base.text import MARKS, plain
from workbench.tui.dialogs import TextDialog
from workbench.tui.host import Part
from workbench.tui.poller import Poller
from workbench.tui.state import DEFAULT_THEME, AppState, StateSaver
from workbench.tui.themes import DEFAULT_MUTED, load_themes

T = TypeVar("T")
# How long a key waits for a new screen to focus something, or for work that holds keys.
_KEY_WAIT_SECONDS = 0.5
_NOTICE_SECONDS = 4
_ERROR_SECONDS = 10
_ROLE_OF_MARK = {"✓": "success", "✗": "error", "!": "warning", "●": "primary"}


def _resume_collecting() -> None:
    """Turn on the garbage collector, which is off during start-up."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


def _is_textuals_own(binding: Binding) -> bool:
    return binding.system or binding.key == "ctrl+q" or binding.action.startswith(("scroll_", "page_", "screen."))


class BaseApp(App[None]):
    """Implements `Host`, where its methods are described."""

    CSS_PATH = "workbench.tcss"
    BINDINGS = [
        Binding("question_mark", "help", "Help", key_display="?", tooltip="List the keys that work here"),
        Binding("q", "quit", "Quit", tooltip="Quit. Runs go on without the app"),
    ]

    def __init__(self, home: Home, state: AppState) -> None:
        super().__init__()
        self.home = home
        self.state = state
        self.animation_level = "none"
        self.actions_taken: set[str] = set()
        # The error that ended the app, if one did.
        self.crash: Exception | None = None
        self._state_saver = StateSaver(home, state)
        self._saving = Poller(self, self._state_saver.save_changes)
        self._latest_work: dict[tuple[int, str], object] = {}
        self._keys_held_until = 0.0
        self._reported_at: dict[str, float] = {}
        themes, self._theme_problems = load_themes(home)
        self._replace_themes(themes)

    def on_mount(self) -> None:
        self.set_timer(1, _resume_collecting)
        for problem in self._theme_problems:
            self.report(problem)
        self.theme_changed_signal.subscribe(self, lambda theme: self.remember(theme=theme.name))

    async def on_unmount(self) -> None:
        await asyncio.to_thread(self._state_saver.save_changes)

    def remember(self, **changes: Any) -> None:
        for name, value in changes.items():
            setattr(self.state, name, value)
        self._saving.refresh()

    # Colours

    def _replace_themes(self, themes: list[Theme]) -> None:
        built_in = set(self.available_themes)
        for theme in themes:
            self.register_theme(theme)
        names = {theme.name for theme in themes}
        self.theme = self.state.theme if self.state.theme in names else DEFAULT_THEME
        for name in built_in - names:
            self.unregister_theme(name)

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"muted": DEFAULT_MUTED}

    def colour(self, role: str) -> Style:
        """Return the style of a theme's colour, of a status, or of a "heading"."""
        if not role:
            return Style()
        if role == "heading":
            return self.colour("primary") + Style(bold=True)
        if role in MARKS:
            role = _ROLE_OF_MARK.get(MARKS[role], "muted")
        # Rich takes no alpha channel.
        return Style(color=self.theme_variables[role][: len("#rrggbb")])

    def paint(self, *parts: Part) -> Text:
        text = Text()
        for part in parts:
            words, role = (part, "") if isinstance(part, str) else part
            text.append(without_secrets(plain(words)), self.colour(role))
        return text

    # Notices and dialogs

    def tell(self, message: str) -> None:
        self.notify(without_secrets(plain(message)), markup=False, timeout=_NOTICE_SECONDS)

    def report(self, error: WorkbenchError) -> None:
        """Show a failure, unless it is still on screen: one that a poller meets comes many times a second."""
        message = without_secrets(plain(printable(str(error))))
        now = time.monotonic()
        self._reported_at = {shown: when for shown, when in self._reported_at.items() if now - when < _ERROR_SECONDS}
        if message not in self._reported_at:
            self._reported_at[message] = now
            self.notify(message, severity="error", markup=False, timeout=_ERROR_SECONDS)

    def copy(self, text: str, what: str) -> None:
        self.copy_to_clipboard(text)
        self.tell(f"Copied {what}.")

    def show(self, screen: Screen[T], on_answer: Callable[[T], object] | None = None) -> None:
        def dismissed(answer: T | None) -> None:
            if on_answer and answer is not None:
                self._call_and_report(on_answer, answer)

        # Textual calls back through the screen's opener. The app would be busy just then, holding the next key.
        with self.screen._context():
            self.push_screen(screen, dismissed)

    # Failures

    def _call_and_report(self, callback: Callable[[T], object], value: T) -> None:
        try:
            callback(value)
        except Exception as error:
            self.report(explained(error))

    async def run_action(self, action: Any, *others: Any, **named: Any) -> bool:
        """Do what a key asks for. A failure becomes a notice, and never ends the app."""
        self.actions_taken.add(str(action).partition("(")[0])
        try:
            return await super().run_action(action, *others, **named)
        except Exception as error:
            # A key that is pressed again gets its answer again.
            self._reported_at.clear()
            self.report(explained(error))
            return True

    def _fatal_error(self) -> None:
        """End the app without Textual's traceback, which prints local variables and so could show secrets."""
        self.crash = self._exception
        self.panic()

    # Background work

    def in_background(
        self,
        owner: MessagePump,
        work: Callable[[], T],
        then: Callable[[T], object],
        *,
        failed: Callable[[WorkbenchError], object] | None = None,
        only_latest: str = "",
        holds_keys: bool = False,
    ) -> None:
        ticket = object()
        if only_latest:
            self._latest_work[id(owner), only_latest] = ticket
        if holds_keys:
            self._keys_held_until = time.monotonic() + _KEY_WAIT_SECONDS

        def deliver(callback: Callable[[Any], object], value: object) -> None:
            if holds_keys:
                self._keys_held_until = 0.0
            if not only_latest or self._latest_work[id(owner), only_latest] is ticket:
                self._call_and_report(callback, value)

        def run() -> None:
            try:
                value = work()
            except Exception as error:
                owner.call_later(deliver, failed or self.report, explained(error))
            else:
                owner.call_later(deliver, then, value)
            finally:
                self.background_work_ended()

        # Textual's own thread workers are waited for at exit, so a slow fetch would keep the app from quitting.
        threading.Thread(target=run, daemon=True).start()

    def background_work_ended(self) -> None:
        """Called on the thread that did the work."""

    # Keys

    async def on_event(self, event: events.Event) -> None:
        """Act on each key before the next is given to anyone.

        Textual hands a burst of keys, as a slow link delivers them, to the widget that had the focus at its start. The
        text after a `/` would then be taken for commands.
        """
        if isinstance(event, events.Key) and not event.is_forwarded and self.screen_stack:
            await self._wait_until_ready_for_key()
            if await self._run_binding(event.key):
                return
        await super().on_event(event)

    async def _wait_until_ready_for_key(self) -> None:
        while time.monotonic() < self._keys_held_until:
            await asyncio.sleep(0.005)
        deadline = time.monotonic() + _KEY_WAIT_SECONDS
        while self.focused is None and time.monotonic() < deadline:
            await asyncio.sleep(0.005)

    async def _run_binding(self, key: str) -> bool:
        """Run the key's action unless the user is typing, and return whether one ran."""
        active = self.screen.active_bindings.get(key)
        if active is None or isinstance(self.focused, Input):
            return False
        return await self.run_action(active.binding.action, active.node)

    def action_help(self) -> None:
        bindings = [active.binding for active in self.screen.active_bindings.values()]
        # The screen's own actions have tooltips, and come before the ways to move about.
        bindings.sort(key=lambda binding: not binding.tooltip)
        keys_by_purpose: dict[str, list[str]] = {}
        for binding in bindings:
            purpose = binding.tooltip or binding.description
            if purpose and not _is_textuals_own(binding):
                keys_by_purpose.setdefault(purpose, []).append(self.get_key_display(binding))
        lines = [
            self.paint((f"{' '.join(keys):>12}  ", "primary"), purpose) for purpose, keys in keys_by_purpose.items()
        ]
        self.show(TextDialog("Keys", Text("\n").join(lines)))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Offer the theme, and each action that has a tooltip, in the command palette."""
        yield SystemCommand("Theme", "Change the colours", self.action_change_theme)
        offered = {"command_palette"}
        for active in screen.active_bindings.values():
            binding = active.binding
            if binding.tooltip and binding.action not in offered:
                offered.add(binding.action)
                run = partial(self.run_action, binding.action, active.node)
                yield SystemCommand(binding.tooltip, f"Key: {self.get_key_display(binding)}", run)
