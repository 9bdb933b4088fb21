"""The least that a Textual app can do to show a history: python benchmarks/bare_textual.py REPOSITORY"""

import subprocess
import sys

from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.widgets import OptionList, Static

# As many as the workbench reads for its first page.
_COMMITS = 100


class Bare(App[None]):
    BINDINGS = [Binding("j", "down")]

    def __init__(self, repository: str) -> None:
        super().__init__()
        command = ["git", "-C", repository, "log", f"--max-count={_COMMITS}", "--format=%H %s"]
        self._commits = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    def compose(self) -> ComposeResult:
        yield Static()
        yield OptionList(*(f"{line[:7]}{line[40:]}" for line in self._commits), markup=False)

    def action_down(self) -> None:
        commits = self.query_one(OptionList)
        commits.action_cursor_down()
        self.query_one(Static).update(self._commits[commits.highlighted or 0][:12])


if __name__ == "__main__":
    Bare(sys.argv[1]).run()
