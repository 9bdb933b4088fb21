"""Every screen, character for character and colour for colour. WORKBENCH_UPDATE_SNAPSHOTS=1 writes them anew."""

import asyncio
import os
import time
from itertools import groupby
from pathlib import Path

import pytest

from tests.support.user import using
from tests.tui.staged_home import SCREENS, staged_home
from tests.tui.staged_runs import add_fit
from tests.tui.staged_why import add_experiment, add_ranks
from workbench.tui.app import WorkbenchApp

SNAPSHOTS = Path(__file__).with_name("snapshots")
IS_UPDATING = bool(os.environ.get("WORKBENCH_UPDATE_SNAPSHOTS"))
MAIN_SCREENS = ("home", "commits", "recipe", "run-building", "results", "machine")
# Like SCREENS, from the list of runs, for each function that adds to the staged home.
WITH_MORE_RUNS = {
    add_fit: {"run-fit": ("enter", "17.7 GiB free"), "fit": ("percent_sign", "Will it fit?")},
    add_ranks: {"ranks": ("semicolon", "Log of rank 2")},
    add_experiment: {
        "kernels": ("at", "input_reduce_fusion"),
        "kernels-compared": ("escape m j at", "A is run 9"),
        "ab": ("escape vertical_line", "Side A"),
        "experiment": ("l enter", "Measured"),
    },
}


@pytest.mark.process
@pytest.mark.parametrize(
    ("name", "size", "theme", "has_gpus", "kept"),
    [
        ("80x24", (80, 24), "dark", True, SCREENS),
        ("160x48", (160, 48), "dark", True, SCREENS),
        ("light-no-gpu", (120, 36), "light", False, MAIN_SCREENS),
    ],
    ids=["80x24", "160x48", "light-no-gpu"],
)
async def test_each_screen_looks_as_it_did(name, size, theme, has_gpus, kept, monkeypatch, machine):
    differing = []
    with staged_home(monkeypatch, machine, has_gpus=has_gpus) as (home, recipe):
        app = WorkbenchApp(home, recipe)
        app.theme = theme
        async with using(app, "Runs (8)", size) as user:
            for screen, (keys, text) in SCREENS.items():
                await user.presses(*keys.split(), until=text)
                if screen in kept:
                    differing += await differences(app, name, screen)
    assert not differing, "\n".join(differing)


@pytest.mark.process
@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
@pytest.mark.parametrize("add_runs", WITH_MORE_RUNS, ids=lambda add_runs: add_runs.__name__)
async def test_the_screens_of_other_kinds_of_runs_look_as_they_did(add_runs, size, monkeypatch, machine):
    differing = []
    with staged_home(monkeypatch, machine) as (home, recipe):
        add_runs(home, recipe)
        async with using(WorkbenchApp(home, recipe), "Runs (", size) as user:
            await user.presses("4", until="at build")
            for screen, (keys, text) in WITH_MORE_RUNS[add_runs].items():
                await user.presses(*keys.split(), until=text)
                differing += await differences(user.app, "{}x{}".format(*size), screen)
    assert not differing, "\n".join(differing)


async def differences(app, name, screen):
    """Return the picture in a list, if it differs from its snapshot."""
    file = SNAPSHOTS / name / f"{screen}.txt"
    expected = file.read_text() if file.exists() else ""
    found = await picture_once_it_is(app, expected, seconds=1.5 if IS_UPDATING else 15)
    if IS_UPDATING:
        file.parent.mkdir(exist_ok=True)
        file.write_text(found)
    return [] if IS_UPDATING or found == expected else [f"{name}/{file.name} is now\n{found}"]


async def picture_once_it_is(app, expected, seconds):
    """Return the picture as soon as it is the expected one, or else after the wait. Its parts arrive from threads."""
    deadline = time.monotonic() + seconds
    while (found := picture(app)) != expected and time.monotonic() < deadline:
        # A notice goes by itself, at a moment that no test can know.
        app.clear_notifications()
        await asyncio.sleep(0.1)
    return found


def picture(app):
    """Return the screen's text, then its styles by letter, and then each row as letters with their lengths."""
    strips = app.screen._compositor.render_strips()
    letters = {}
    rows = []
    for strip in strips:
        cells = [look_of(segment.style) for segment in strip for _ in range(segment.cell_length)]
        for look in cells:
            letters.setdefault(look, chr(ord("a") + len(letters) % 26) * (len(letters) // 26 + 1))
        rows.append(" ".join(f"{letters[look]}{len(list(same))}" for look, same in groupby(cells)))
    legend = [f"{letter}: {look}" for look, letter in letters.items()]
    return "\n".join([*(strip.text.rstrip() for strip in strips), "", *legend, "", *rows, ""])


def look_of(style):
    colours = [colour.get_truecolor().hex if colour else "-" for colour in (style.color, style.bgcolor)]
    return " on ".join(colours) + "".join(f" {name}" for name in ("bold", "reverse") if getattr(style, name))
