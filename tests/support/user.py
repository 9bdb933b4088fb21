"""Someone at the app's keyboard."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events
from textual.widgets import Input


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, text, *, gone=False):
        deadline = time.monotonic() + 30
        while (text in self.screen()) == gone:
            assert time.monotonic() < deadline, f"{text!r} on\n{self.screen()}"
            await asyncio.sleep(0.02)

    async def presses(self, *keys, until=""):
        for key in keys:
            if len(key) == 1 and isinstance(self.app.focused, Input):
                # The pilot would rest after each letter.
                self.app.post_message(events.Key(key, key))
            else:
                await self.pilot.press(key)
        await self.sees(until)


@asynccontextmanager
async def using(app, until, size=(80, 24)):
    async with app.run_test(size=size, notifications=True) as pilot:
        user = User(pilot)
        await user.sees(until)
        yield user


@asynccontextmanager
async def on_tab(app, key, until, size=(80, 24)):
    async with using(app, "Next run", size) as user:
        await user.presses(key, until=until)
        yield user
