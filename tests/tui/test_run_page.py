"""A run's page, and the log on it."""

from tests.support.records import add_run
from tests.support.user import using
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.record import Stage
from workbench.features.history.screens.activity import lanes_by_device
from workbench.tui.app import WorkbenchApp
from workbench.tui.state import AppState
from workbench.tui.viewer import ViewerApp


def viewer_of(home, tmp_path, lines):
    (tmp_path / "log").write_text("".join(f"{line}\n" for line in lines))
    return ViewerApp(home, tmp_path / "log")


async def test_a_search_counts_its_matches_and_filters_also_as_the_log_grows(home, tmp_path):
    lines = [f"warning {number}" if number % 100 == 0 else f"noise {number}" for number in range(1, 1001)]
    async with using(viewer_of(home, tmp_path, lines), "noise 1") as user:
        await user.presses("slash", *"WARNING", "enter", until="'WARNING': 1 of 10")
        await user.presses("n", until="2 of 10")
        await user.presses("ampersand", "enter", until="warning 1000")
        assert "noise" not in user.screen()
        await user.presses("v", "j", "y", until="line 300 ")
        assert user.app.clipboard == "warning 200\nwarning 300"
        with (tmp_path / "log").open("a") as log:
            log.write("noise\nwarning at last\n")
        await user.sees("3 of 11")
        await user.sees("warning at last")
        await user.presses("escape", until="noise 299")
        await user.presses("ampersand", *"noise 77", "enter", until="only 'noise 77'")
        assert "warning" not in user.screen()


async def test_long_lines_wrap_and_paging_skips_none(home, tmp_path):
    lines = [f"<{number}> " + "word " * 30 + f"end{number}" for number in range(40)]
    async with using(viewer_of(home, tmp_path, lines), "end0") as user:
        seen = ""
        while "end39" not in seen:
            seen += user.screen()
            before = user.screen()
            await user.presses("pagedown")
            if "end39" not in before:
                await user.sees(before, gone=True)
        assert [number for number in range(40) if f"<{number}>" not in seen] == []
        await user.presses("g", "w", until="<18>")
        assert "end0" not in user.screen()


async def test_the_outline_jumps_and_the_log_zooms(home):
    build = "── build ──\n" + "noise\n" * 100 + "a.cc:3:1: warning: unused\n" + "noise\n" * 100
    stages = [Stage("build", "passed"), Stage("install", "passed", log_offset=len(build.encode()))]
    add_run(home, stages=stages).log.write_text(f"{build}── install ──\n" + "more\n" * 100)
    state = AppState(recipe=Recipe(), screen="runs", open_run=1)
    async with using(WorkbenchApp(home, state=state), "! a.cc:3:1: unused", (120, 30)) as user:
        await user.sees("line 303 · following")
        await user.presses("left_square_bracket", until="line 203 ")
        await user.presses("left_square_bracket", until="a.cc:3:1: warning: unused")
        await user.sees("line 102 ")
        await user.pilot.pause()
        await user.presses("tab", "k", until="── build ──")
        await user.presses("enter", "z")
        await user.sees("Outline", gone=True)
        await user.presses("z", until="Outline")


def test_the_processes_of_one_gpu_share_its_lane():
    lines = ["GPU 10: a", "GPU 2: b::c[x: 1]", "GPU 2.2: d"]
    assert list(lanes_by_device(lines).items()) == [("GPU 2", ["b::c[x: 1]", "d"]), ("GPU 10", ["a"])]
