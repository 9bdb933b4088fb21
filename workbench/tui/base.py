"""What the workbench and the log viewer share: themes, notices, help, and work that must not block the screen."""

import asyncio
import gc
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import App
from textual.binding import Binding
from textual.message_pump import MessagePump
from textual.notifications import Notify
from textual.screen import Screen
from textual.theme import Theme
from textual.widget import Widget
from textual.widgets import Input

from workbench.base.debug_log import explained
from workbench.base.errors import WorkbenchError
from workbench.base.redaction import printable, without_secrets
from workbench.base.settings import Home
from workbench.base.text import MARKS, plain
from workbench.tui.menus import Entry, Menu, entries_on_screen
from workbench.tui.notices import Notice
from workbench.tui.painter import Part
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


class BaseApp(App[None]):
    """Implements `Host`, where its methods are described."""

    CSS_PATH = "workbench.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_IN_MAXIMIZED_VIEW = "Header, Footer"
    # Each screen has one class of each list, for its styles to go by.
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-normal"), (150, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (34, "-tall")]
    BINDINGS = [
        Binding("question_mark", "help", "Keys", key_display="?", tooltip="List the keys that work here"),
        Binding("ctrl+p", "palette", "Menu", show=False, priority=True, tooltip="Find any action, or a theme"),
        Binding("z", "zoom", "Zoom", show=False, tooltip="Give this panel the whole screen, or give that back"),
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

    def get_key_display(self, binding: Binding) -> str:
        return "⏎" if binding.key == "enter" else super().get_key_display(binding)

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
        self.post_message(Notify(Notice(without_secrets(plain(message)), timeout=_NOTICE_SECONDS)))

    def report(self, error: WorkbenchError) -> None:
        """Show a failure, unless it is still on screen: one that a poller meets comes many times a second."""
        message = without_secrets(plain(printable(str(error))))
        now = time.monotonic()
        self._reported_at = {shown: when for shown, when in self._reported_at.items() if now - when < _ERROR_SECONDS}
        if message not in self._reported_at:
            self._reported_at[message] = now
            self.post_message(Notify(Notice(message, severity="error", timeout=_ERROR_SECONDS)))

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
        if key == "escape" and self.screen.maximized:
            # Textual ends the zoom.
            return False
        return await self.run_action(active.binding.action, active.node)

    # Menus

    def action_help(self) -> None:
        self._show_menu(Menu("Keys", entries_on_screen(self)))

    def action_palette(self) -> None:
        if isinstance(self.screen, Menu):
            return
        themes = [Entry("", f"Theme: {name}", partial(setattr, self, "theme", name)) for name in self.available_themes]
        menu = Menu("Every action", [*entries_on_screen(self), *themes])
        self._show_menu(menu)
        self.in_background(menu, self.entries_elsewhere, menu.offer_more, holds_keys=True)

    def entries_elsewhere(self) -> list[Entry]:
        """Return the actions of the other screens. Called in the background."""
        return []

    def _show_menu(self, menu: Menu) -> None:
        # The menu closes first, so that the action meets the screen that it belongs to.
        self.show(menu, lambda value: self.call_later(menu.entry_of(value).run))

    # Zooming

    def action_zoom(self) -> None:
        """Give the whole screen to the panel that has the focus, or give it back."""
        screen = self.screen
        if screen.maximized:
            screen.minimize()
        elif self.focused:
            widgets = [node for node in self.focused.ancestors_with_self if isinstance(node, Widget)]
            screen.maximized = next((widget for widget in widgets if widget.styles.border.top[0]), None)
