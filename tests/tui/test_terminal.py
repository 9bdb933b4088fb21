"""The app in a real terminal."""

import re
import sys
from pathlib import Path

from tests.support.command_line import wait_until
from tests.support.practice import lend_downloads
from tests.support.repos import Repo
from tests.support.stand_ins import program


def test_from_first_start_to_a_green_run_closing_the_app_on_the_way(
    terminal, downloads, quick_bazel, tmp_path, monkeypatch
):
    lend_downloads(downloads, terminal.cli.home)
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
    terminal.presses("1", until="working tree")
    terminal.presses("l", until="pin Raise")
    terminal.presses("j", "Enter", until="XLA working tree")
    terminal.presses("W", until="Run 2")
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
    terminal.sees("Next run")
    terminal.presses("1", "j", "Enter", "/", "relu", until="4 of 19")
    terminal.sees(f"JAX {Repo(terminal.cli.cwd / 'p/jax').head[:10]}", 30)
    assert terminal.cli.json("runs") == [], "the r of the search text is no command"


def test_the_app_steps_aside_for_a_command_and_comes_back(terminal, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    terminal.cli("practice", "p")
    terminal.open("open", "p")
    terminal.sees("Raise the runtime")
    greys = re.findall(r"[34]8;2;(\d+);(\d+);(\d+)", coloured := terminal.tmux("capture-pane", "-pe"))
    assert all(len(set(colour)) == 1 for colour in greys) and not re.search(r"\x1b\[(3[1-6]|38;5;\d\d?)m", coloured)
    terminal.presses(":", until="Any command")
    terminal.presses("runs", "Enter", until="Press Enter to go back")
    terminal.sees("There are no runs yet")
    terminal.presses("Enter", until="Raise the runtime")


# The app, on a terminal that grows just after Textual has read its size on coming back from a command.
RESIZED_AT_THE_WORST_MOMENT = """
import os, time
from textual.drivers.linux_driver import LinuxDriver
from workbench.main import main

read_size, sizes = LinuxDriver._get_terminal_size, []

def read_size_and_grow(driver):
    sizes.append(size := read_size(driver))
    if len(sizes) == 2:
        os.system("tmux resize-window -x 160 -y 48")
        while len(sizes) == 2:
            time.sleep(0.01)
    return size

LinuxDriver._get_terminal_size = read_size_and_grow
main()
"""


def test_a_resize_is_not_lost_while_the_app_comes_back(terminal):
    terminal.cli("practice", "p")
    terminal.open("open", "p", program=[sys.executable, "-c", RESIZED_AT_THE_WORST_MOMENT])
    terminal.sees("Next run")
    terminal.presses(":", until="Any command")
    terminal.presses("runs", "Enter", until="Press Enter to go back")
    terminal.presses("Enter", until="Next run")
    wait_until(lambda: max(map(len, terminal.tmux("capture-pane", "-p").splitlines())) == 160, 10)


def test_a_failed_test_is_rerun_edited_and_bisected_from_where_it_shows(practice, terminal, tmp_path, monkeypatch):
    monkeypatch.setenv("EDITOR", str(program(tmp_path / "editor", f'echo "$@" > {tmp_path}/edited')))
    good = practice.json("run", "p", "--jax=known-good")
    bad = practice.json("run", "p", "--jax=known-bad", "--retries=0", code=1)
    assert bad["peaks"]["memory_used"] > 0
    terminal.cli = practice
    terminal.open("open", "p")
    terminal.sees("F Rerun failed")
    terminal.presses("t", until=". Only this test again")

    terminal.presses("o", until="Only this test again")
    line, file = wait_until(lambda: (tmp_path / "edited").exists() and (tmp_path / "edited").read_text()).split()
    assert "practice.total" in Path(file).read_text().splitlines()[int(line) - 1]

    terminal.presses(".", until=f"Run {bad['id'] + 1} failed")
    again = practice.json("show", "last")
    assert (again["tests"]["failed"], again["tests"]["passed"]) == (1, 0)
    assert again["sources"]["jax"]["commit"] == bad["sources"]["jax"]["commit"]

    terminal.presses("B", until="Press r to start")
    terminal.sees(good["sources"]["jax"]["commit"][:7])
    terminal.sees(bad["sources"]["jax"]["commit"][:7])
