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
    terminal.sees("Tour 1/14: Read the machine")
    does("6", until="2/14")
    does("2", until="3/14")
    does("1", until="Note the fix to total")
    does("j", "Enter", until="4/14")
    does("r", until="5/14")
    terminal.sees("8 passed on cpu")
    does("t", until="6/14")
    does("T", until="T or ")
    terminal.close()

    terminal.open("tour")
    terminal.sees("6/14")
    does("1", until="pin Raise")
    does("l", "j", "Enter", until="7/14")
    does("A", until="8/14")
    does("r", until="9/14")
    terminal.sees("my line", 10)
    does("A", "r", until="10/14")
    terminal.sees("reduce.cc:7 does not compile", 10)
    does("e", until="11/14")
    does("1", until="pin Raise")
    does("h", "/", "changelog", "Enter", until="1 of 19")
    does("+", until=" +")
    does("/", "note the change", "Enter", until="Note the change in precision")
    does("-", until="12/14")
    does("7", until="Started so far")
    does("r", until="candidates left")
    terminal.sees("13/14", 600)
    terminal.sees("Sum: add two elements per step", 10)
    does("P", until="Or type a URL")
    does(str(own), "Enter", until="14/14")
    does("2", until="Plan")
    does("s", until="The name of a new file")
    does("Enter", until="That was the last step")
    assert tomllib.loads((terminal.cli.cwd / "recipe.toml").read_text()) == {"version": 1, "jax": str(own)}
