"""The poller, what features add to the app, and what becomes of an error that nobody expected."""

import asyncio
import threading

import pytest
from textual.binding import Binding
from textual.widgets._toast import Toast

from tests.support.records import add_run
from tests.support.user import on_tab, using
from workbench.base.errors import WorkbenchError
from workbench.engine.features import ActionSpec, Feature, PageSpec, all_pages, install
from workbench.engine.recipe.model import Recipe
from workbench.registry import FEATURES
from workbench.tui.app import WorkbenchApp
from workbench.tui.bindings import add_bindings
from workbench.tui.poller import Poller
from workbench.tui.state import AppState
from workbench.tui.terminal import Terminal
from workbench.tui.viewer import ViewerApp
from workbench.tui.widgets.log_view import LogView


@pytest.fixture
def viewer(home, tmp_path):
    (tmp_path / "log").write_text("a line\n")
    return ViewerApp(home, tmp_path / "log")


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def fail(*_):
    raise ZeroDivisionError("on purpose")


async def test_a_poller_reads_once_at_a_time_and_drops_a_superseded_answer(viewer):
    questions = ["old"]
    asked = []
    shown = []
    may_answer = threading.Event()

    def read():
        question = questions[-1]
        asked.append(question)
        may_answer.wait(30)
        return question

    async with using(viewer, "a line"):
        poller = Poller(viewer, read, shown.append)
        poller.refresh()
        await until(lambda: asked)
        for question in ("passed over", "new"):
            questions.append(question)
            poller.restart()
        may_answer.set()
        await until(lambda: shown)
    assert asked == ["old", "new"]
    assert shown == ["new"]


async def test_a_poller_logs_an_unexpected_error_and_goes_on(viewer, home):
    reads = iter([fail, lambda: "again"])
    shown = []
    async with using(viewer, "a line", (200, 24)) as user:
        Poller(viewer, lambda: next(reads, str)(), shown.append).repeat(0.01)
        await user.sees("The workbench itself failed")
        await until(lambda: "again" in shown)
    assert "ZeroDivisionError: on purpose" in home.debug_log.read_text()


async def test_an_unexpected_error_of_a_key_names_the_debug_log_and_ends_nothing(viewer, home, monkeypatch):
    monkeypatch.setattr(LogView, "action_follow", fail)
    async with using(viewer, "a line") as user:
        await user.presses("ctrl+f", until="The workbench itself failed")
        assert any(str(home.debug_log) in notice.message for notice in viewer._notifications)
        await user.presses("y", until="Copied 1 line")
    assert "ZeroDivisionError: on purpose" in home.debug_log.read_text()


async def test_a_notice_that_expires_as_it_is_drawn_starts_no_negative_timer(viewer, monkeypatch):
    async with using(viewer, "a line") as user:
        viewer.tell("Soon gone")
        await user.sees("Soon gone")
        [notice] = viewer._notifications
        monkeypatch.setattr(notice, "raised_at", notice.raised_at - notice.timeout)
        assert notice.has_expired
        assert Toast(notice)._timeout > 0


async def test_an_error_that_ends_the_app_is_kept_for_the_command_to_explain(viewer, capsys):
    with pytest.raises(ZeroDivisionError):
        async with using(viewer, "a line"):
            viewer.call_later(fail)
            await until(lambda: viewer.crash)
    assert isinstance(viewer.crash, ZeroDivisionError)
    assert "Traceback" not in "".join(capsys.readouterr())


def test_a_failure_on_the_lent_terminal_is_told_and_not_raised(home, viewer, capsys):
    def refuse(_terminal):
        raise WorkbenchError("It did not work.", "Try this.")

    Terminal(home, viewer.paint).lend(refuse, pause=False)
    assert "It did not work.\nTry this.\n\nPress Enter" in capsys.readouterr().err


def test_the_pages_keep_the_ids_that_walkthroughs_use():
    released = "commits recipe tests runs run results dumps wheels machine bisect bisection matrix grid"
    assert set(released.split()) <= {page.id for page in all_pages()}


async def test_the_keys_of_a_runs_page_keep_the_ids_that_walkthroughs_use(home):
    add_run(home)
    state = AppState(recipe=Recipe(), screen="runs", open_run=1)
    released = {"H": "dumps", "D": "debug", "equals_sign": "compare", "e": "first_error", "X": "export"}
    async with using(WorkbenchApp(home, state=state), "the log of run 1") as user:
        for key, action in released.items():
            await user.presses(key)
            assert action in user.app.actions_taken


@pytest.mark.parametrize(
    ("added", "claim"),
    [
        ({"pages": [PageSpec("runs", "x:Y")]}, "the page runs"),
        ({"pages": [PageSpec("new", "x:Y", key="4")]}, "the key 4 in the app"),
        ({"actions": [ActionSpec(id="new", key="T", target="x:y", help="", label="")]}, "the key T in the app"),
        (
            {"actions": [ActionSpec(id="new", key="H", target="x:y", help="", label="", pages=["run"])]},
            "key H in the page run",
        ),
        (
            {"actions": [ActionSpec(id="dumps", key="Z", target="x:y", help="", label="", pages=["run"])]},
            "the action dumps",
        ),
    ],
)
def test_an_id_or_a_key_is_claimed_only_once(added, claim):
    with pytest.raises(ValueError, match=claim):
        install([*FEATURES, Feature("second", **added)])


def test_a_feature_cannot_take_a_key_that_the_app_has_itself(home):
    with pytest.raises(ValueError, match="the key r in WorkbenchApp"):
        add_bindings(WorkbenchApp(home), [Binding("r", "added('new')")])


async def test_a_run_far_down_the_list_is_read_as_it_comes_into_view(home):
    add_run(home, status="failed")
    for _ in range(300):
        add_run(home)
    async with on_tab(WorkbenchApp(home, Recipe()), "4", "301 ✓ passed") as user:
        await user.presses("G", until=" 1 ✗ failed")
