"""The whole tour in a real terminal, from an empty home."""

import tomllib

from tests.support.repos import Repo, jax_files


def test_a_newcomer_completes_the_tour_leaving_it_once(terminal, downloads, quick_bazel):
    # Bazel is still installed as for a newcomer, but its packages are not downloaded again.
    tools = terminal.cli.home / "cache/build/tools"
    tools.mkdir(parents=True)
    (tools / "packages").symlink_to(downloads / "cache/build/tools/packages")
    own = Repo(terminal.cli.cwd / "my-jax", jax_files())

    def does(*keys, until):
        terminal.tmux("send-keys", *keys)
        terminal.sees(until)

    terminal.open("tour")
    terminal.sees("Tour 1/21: Read the machine")
    does("6", until="2/21")
    does("2", until="3/21")
    does("1", until="Note the fix to total")
    does("j", "Enter", until="4/21")
    does("r", until="5/21")
    terminal.sees("8 passed on cpu")
    does("t", until="6/21")
    does("T", until="T or ")
    terminal.close()

    terminal.open("tour")
    terminal.sees("6/21")
    does("1", until="Note the fix to total")
    does("l", until="pin Raise")
    does("j", "Enter", until="7/21")
    does("A", until="8/21")
    does("r", until="9/21")
    terminal.sees("my line", 10)
    does("A", "r", until="10/21")
    terminal.sees("reduce.cc:7 does not compile", 10)
    does("e", until="11/21")
    does("A", "r", until="12/21")
    terminal.sees("Sum.EvenLength", 10)
    does("D", until="(gdb)")
    does("break xla::Sum", "Enter", "run", "Enter", until="reduce.cc:")
    does("kill", "Enter", "y", "Enter", "quit", "Enter", until="13/21")
    does("r", until="test_total")
    terminal.sees("Only this test again", 300)
    does("t", until="14/21")
    does("=", until="newly failing")
    does("Escape", until="15/21")
    does("r", until="16/21")
    # The tour may hear of the run's end a moment before its page does.
    terminal.sees("Q Lab", 10)
    does("Q", until="Lab: triage")
    terminal.sees("17/21", 300)
    terminal.sees("algsimp", 10)
    does("0", until="18/21")
    does("1", until="Commit")
    does("h", "/", "changelog", "Enter", until="1 of 19")
    does("+", until=" +")
    does("/", "note the change", "Enter", until="Note the change in precision")
    does("-", until="19/21")
    does("7", until="Good commit")
    does("r", until="candidates left")
    terminal.sees("20/21", 600)
    terminal.sees("Sum: add two elements per step", 10)
    does("P", until="Or type a URL")
    does(str(own), "Enter", until="21/21")
    does("2", until="Targets")
    does("s", until="The name of a new file")
    does("Enter", until="That was the last step")
    assert tomllib.loads((terminal.cli.cwd / "recipe.toml").read_text()) == {"version": 1, "jax": str(own)}
