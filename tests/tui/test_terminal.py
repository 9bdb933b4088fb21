"""The app in a real terminal."""

import shlex
import subprocess
import time

import pytest

from tests.support.command_line import PROGRAM, CommandLine, need, wait_until
from tests.support.repos import Repo
from tests.support.stand_ins import program
from workbench.runs.slot import stop_server


class Terminal:
    def __init__(self, socket, cli):
        self.socket, self.cli = socket, cli

    def tmux(self, *arguments):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments]
        return subprocess.run(argv, env=self.cli.environment(), capture_output=True, text=True).stdout

    def open(self, *arguments):
        wait_until(lambda: not self.tmux("list-sessions"))
        command = shlex.join([*PROGRAM, *map(str, arguments)]) + "; echo exit $?; sleep 600"
        wait_until(lambda: self.tmux("new-session", "-dP", "-x", "80", "-y", "24", command))

    def close(self):
        self.tmux("kill-server")

    def sees(self, text, seconds=300):
        deadline = time.monotonic() + seconds
        while text not in (screen := self.tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, f"{text!r} on\n{screen}"
            time.sleep(0.05)

    def presses(self, *keys, until):
        self.tmux("send-keys", *keys)
        self.sees(until, 60)


@pytest.fixture
def terminal(tmp_path_factory):
    need("tmux")
    folder = tmp_path_factory.mktemp("t")
    terminal = Terminal(folder / "s", CommandLine(folder / "home", folder))
    yield terminal
    terminal.close()
    for pid_file in folder.glob("home/cache/build/slots/*/*/server/server.pid.txt"):
        stop_server(pid_file.parent.parent)


def test_from_first_start_to_a_green_run_closing_the_app_on_the_way(terminal, tmp_path, monkeypatch):
    monkeypatch.setenv("EDITOR", str(program(tmp_path / "editor", f'echo "$@" > {tmp_path}/edited')))
    terminal.open()
    terminal.sees("The practice project")
    terminal.presses("Enter", until="Note the fix to total")
    terminal.presses("r", until="Run 1")
    terminal.sees("● build")
    terminal.close()
    assert terminal.cli.json("show", 1)["status"] == "running"

    terminal.open()
    terminal.sees("Run 1")
    terminal.presses("q", until="exit 0")
    terminal.close()
    terminal.open()
    terminal.sees("8 passed on cpu")
    terminal.presses("g", until="── sources ──")

    # The fast loop: watch the working tree, break it, and open the error in the editor.
    xla = Repo(terminal.cli.home / "practice/xla")
    terminal.presses("1", until="pin Raise")
    terminal.presses("l", "j", "Enter", until="XLA working tree")
    terminal.presses("w", until="Run 2")
    xla.replace("xla/runtime/reduce.cc", "double total", "duble total")
    terminal.sees("reduce.cc:7 does not compile")
    terminal.presses("o", until="does not compile")
    wait_until((tmp_path / "edited").exists)
    assert wait_until((tmp_path / "edited").read_text).split() == ["+7", f"{xla}/xla/runtime/reduce.cc"]
    terminal.tmux("resize-window", "-x", "160", "-y", "48")
    terminal.sees("in Bazel", 30)


def test_keys_typed_at_the_first_page_are_not_lost(terminal):
    terminal.cli("practice", "p")
    terminal.open("open", terminal.cli.cwd / "p")
    terminal.sees("Note the fix to total")
    terminal.presses("j", "Enter", "/", "relu", until="4 of 19")
    terminal.sees(f"JAX {Repo(terminal.cli.cwd / 'p/jax').head[:10]}", 30)
    assert terminal.cli.json("runs") == [], "the r of the search text is no command"
