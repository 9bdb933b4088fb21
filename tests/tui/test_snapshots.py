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


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
async def test_each_screen_looks_as_it_did(size, monkeypatch, machine):
    differing = []
    with staged_home(monkeypatch) as (home, recipe):
        async with using(WorkbenchApp(home, recipe), "1× gfx942", size) as user:
            for name, (keys, text) in SCREENS.items():
                for key in keys.split():
                    await user.presses(key)
                    await user.pilot.pause(0.05)
                await user.sees(text)
                file, is_updating = (
                    SNAPSHOTS / f"{name}-{size[0]}x{size[1]}.txt",
                    os.environ.get("WORKBENCH_UPDATE_SNAPSHOTS"),
                )
                deadline = time.monotonic() + (2 if is_updating else 15)
                # Parts of a screen arrive from other threads.
                while (is_updating or tidy(user.screen()) != file.read_text()) and time.monotonic() < deadline:
                    await asyncio.sleep(0.05)
                if is_updating:
                    file.write_text(tidy(user.screen()))
                elif tidy(user.screen()) != file.read_text():
                    differing.append(f"{file.name} is now\n{tidy(user.screen())}")
    assert not differing, "\n".join(differing)


def tidy(screen):
    return re.sub(r" +$", "", screen, flags=re.MULTILINE) + "\n"
