"""Every screen, character for character. WORKBENCH_UPDATE_SNAPSHOTS=1 writes them anew."""

import asyncio
import os
import re
import time
from pathlib import Path

import pytest

from tests.support.user import using
from tests.tui.staged_home import SCREENS, staged_home
from workbench.tui.app import WorkbenchApp

SNAPSHOTS = Path(__file__).with_name("snapshots")
IS_UPDATING = bool(os.environ.get("WORKBENCH_UPDATE_SNAPSHOTS"))


@pytest.mark.process
@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
async def test_each_screen_looks_as_it_did(size, monkeypatch, machine):
    differing = []
    with staged_home(monkeypatch) as (home, recipe):
        async with using(WorkbenchApp(home, recipe), "1× gfx942", size) as user:
            for name, (keys, text) in SCREENS.items():
                await user.presses(*keys.split(), until=text)
                file = SNAPSHOTS / f"{name}-{size[0]}x{size[1]}.txt"
                expected = file.read_text() if file.exists() else ""
                found = await screen_once_it_is(user, expected, seconds=3 if IS_UPDATING else 15)
                if IS_UPDATING:
                    file.write_text(found)
                elif found != expected:
                    differing.append(f"{file.name} is now\n{found}")
    assert not differing, "\n".join(differing)


async def screen_once_it_is(user, expected, seconds):
    """Return the screen as soon as it is the expected one, or else after the wait. Its parts arrive from threads."""
    deadline = time.monotonic() + seconds
    while tidy(user.screen()) != expected and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    return tidy(user.screen())


def tidy(screen):
    return re.sub(r" +$", "", screen, flags=re.MULTILINE) + "\n"
