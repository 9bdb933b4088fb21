"""One `git fetch`, with its progress. GitPython is slow to import, so this module is imported only to fetch."""

import re
from collections.abc import Callable, Sequence

import git

from workbench.adapters.sources.repository import Repository, git_environment
from workbench.base.redaction import without_credentials

# With these variables, git gives up on a connection that has stalled for a minute.
_STALL_LIMIT = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "60"}


class _FetchProgress(git.RemoteProgress):
    """Passes git's progress on as one line of text."""

    def __init__(self, repo: str, progress: Callable[[str], None]) -> None:
        super().__init__()
        self._repo = repo
        self._progress = progress

    def update(self, op: int, done: str | float, total: str | float | None = None, message: str = "") -> None:
        phases = {self.RECEIVING: "receiving", self.RESOLVING: "resolving"}
        phase = phases.get(op & self.OP_MASK, "counting")
        if total:
            phase += f" {float(done) / float(total):.0%}"
        self._progress(f"Fetching {self._repo}: {phase} {message}".rstrip())


def git_fetch(clone: Repository, url: str, refspecs: Sequence[str], progress: Callable[[str], None]) -> str | None:
    """Fetch `refspecs` from `url` into a bare clone. Return git's error message, or None if it succeeded."""
    progress(f"Fetching {clone.name}")
    command = ["git", f"--git-dir={clone.path}", "fetch", "--progress", "--prune", "--", url, *refspecs]
    process = git.Git().execute(command, as_process=True, env=git_environment() | _STALL_LIMIT)
    parser = _FetchProgress(clone.name, progress)
    parse_line = parser.new_message_handler()
    unfinished_line = b""
    # git ends a progress line with a carriage return, so reading by lines would show nothing until the end.
    while chunk := process.stderr.read1():
        *lines, unfinished_line = re.split(rb"[\r\n]", unfinished_line + chunk)
        for line in lines:
            if line:
                parse_line(line.decode(errors="replace"))
    try:
        process.wait()
    except git.GitCommandError:
        error_lines = parser.error_lines[:2] or parser.other_lines[-2:]
        return without_credentials(" ".join(error_lines))
    return None
