"""The UI thread reads no file and starts no program, so a slow disk, git or Slurm never holds up a key."""

import gc
import os
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

import workbench
from tests.support.user import using
from tests.tui.staged_home import SCREENS, staged_home
from workbench.base.preview import Previews, current_preview
from workbench.base.storage import load
from workbench.tui.app import WorkbenchApp
from workbench.tui.state import AppState

PACKAGE = str(Path(workbench.__file__).parent)
AUDITED = ("open", "subprocess.Popen", "os.listdir", "os.scandir", "os.mkdir", "os.rename", "os.remove", "fcntl.flock")
# These raise no audit event.
UNAUDITED = ("stat", "lstat", "fstat", "pread", "readlink", "access")
# From the last of `SCREENS` on: the keys whose work needs the disk, and a text that shows that it is done.
ACTIONS = [
    ("escape ctrl+n", "Tour 2/"),
    ("T", "goes on from here"),
    ("h j d", "diff --git"),
    ("escape plus b", "known-good"),
    ("escape 2 slash o n l y space n a m e s enter", "Leave it empty"),
    ("p tab", "p/"),
    ("escape s enter", "Saved"),
    ("O enter 3", "linalg_test.py"),
    ("j enter", "TestAdd"),
    ("j space", "[x] TestAdd"),
    ("4 4 g j j j K", "Run 5 is kept"),
    ("m j equals_sign", "Run 4 → run 5"),
    ("escape k B", "plan of run 5"),
    ("4 k enter", "does not compile"),
    ("e v k y", "Copied 2 lines"),
    ("slash d u b l e enter", "1 of 1"),
    ("ampersand enter", "only 'duble'"),
    ("escape M", "Copied the report"),
    ("escape H", "has no HLO dumps"),
    ("escape j j j j enter H", "jit_step"),
    ("equals_sign", "No other run has dumps"),
    ("5 C enter", "Nothing goes"),
    ("escape 8 y", "Copied the grid"),
    ("J enter", "matrix-1.xml"),
]
_watchers = []


def _note_call(name):
    """Note a call that our code makes on the UI thread. Imports, and Textual's reading of its styles, do not count."""
    if not _watchers or threading.current_thread() is not threading.main_thread():
        return
    frame = sys._getframe()
    while frame:
        file = frame.f_code.co_filename
        if "importlib" in file or "/textual/" in file:
            return
        if file.startswith(PACKAGE):
            _watchers[-1].add(f"{name} from {file}:{frame.f_lineno}")
            return
        frame = frame.f_back


def _noting(name):
    function = getattr(os, name)

    def call(*arguments, **keywords):
        _note_call(name)
        return function(*arguments, **keywords)

    return call


@contextmanager
def calls_on_ui_thread():
    if not hasattr(_note_call, "is_hooked"):
        # An audit hook can't be removed, so there is only ever one.
        _note_call.is_hooked = True
        sys.addaudithook(lambda event, _arguments: event in AUDITED and _note_call(event))
    with pytest.MonkeyPatch.context() as patch:
        for name in UNAUDITED:
            patch.setattr(os, name, _noting(name))
        _watchers.append(set())
        try:
            yield _watchers[-1]
        finally:
            _watchers.pop()


def test_a_read_on_the_ui_thread_is_noticed(home):
    with calls_on_ui_thread() as calls:
        load(home.data / "app.json", AppState)
        home.create()
    assert {call.split()[0] for call in calls} >= {"open", "os.mkdir", "stat"}


def test_the_garbage_collector_does_not_remove_a_closed_forms_scratch_folder():
    scratch = Previews().run(lambda: current_preview().scratch)
    gc.collect()
    assert scratch.is_dir()


@pytest.mark.process
async def test_no_screen_touches_a_file_on_the_ui_thread(monkeypatch, machine):
    with staged_home(monkeypatch, machine) as (home, recipe):
        monkeypatch.setenv("WORKBENCH_HOME", str(home.root))
        app = WorkbenchApp(home, recipe)
        with calls_on_ui_thread() as calls:
            async with using(app, "Runs (8)", (120, 40)) as user:
                for keys, text in [*SCREENS.values(), *ACTIONS]:
                    await user.presses(*keys.split(), until=text)
        assert sorted(calls) == []
        assert not home.debug_log.exists(), home.debug_log.read_text()
