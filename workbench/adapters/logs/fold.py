"""Turning a terminal's stream into log lines. Bazel redraws its status, and only what stays is log."""

import codecs
import re

from workbench.base.text import colours_only, plain

_ERASE_PREVIOUS = "\x1b[1A\x1b[K"
_STATUS = re.compile(r"(?:\x1b\[[0-9;]*m)*(?:\[[\d,]+ / [\d,]+\]|Loading:|Analyzing:|Computing main repo|FAILED:)")
_NEEDS_CLEANING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# In characters. A longer line is broken, so that memory stays bounded.
LONGEST_LINE = 1_000_000
# In lines.
_LONGEST_STATUS = 200


class TerminalLineBuffer:
    """Takes the bytes that a program writes to a terminal, and returns the lines that can no longer be erased."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        # The text after the last newline.
        self._unfinished = ""
        # Whole lines that the program may still erase.
        self._held: list[str] = []

    @property
    def status(self) -> list[str]:
        """The lines that the program is showing for the moment, below the log."""
        shown = [*self._held[self._status_start() :], last_overwrite(self._unfinished)[:500]]
        lines = [plain(line) for line in shown]
        return [line for line in lines if line.strip()]

    def feed(self, chunk: bytes) -> list[str]:
        """Take in more output, and return the lines that are now final."""
        text = (self._unfinished + self._decoder.decode(chunk)).replace("\r\n", "\n")
        lines = text.split("\n")
        self._unfinished = lines.pop()
        if len(self._unfinished) > LONGEST_LINE:
            lines.append(self._unfinished)
            self._unfinished = ""
        if _NEEDS_CLEANING.search(text):
            for line in lines:
                self._add_line(line)
        else:
            self._held += lines
        # Bazel also redraws its closing line, so the last line waits for what comes next.
        all_but_last = max(0, len(self._held) - 1)
        return self._release(min(self._status_start(), all_but_last))

    def idle(self) -> list[str]:
        """Return every line above the status. Call this when output has paused, so that the last need not wait."""
        return self._release(self._status_start())

    def finish(self) -> list[str]:
        """Return all that is left, once the program has ended."""
        self._add_line(self._unfinished + self._decoder.decode(b"", final=True))
        self._unfinished = ""
        if not plain(self._held[-1]):
            self._held.pop()
        return self._release(len(self._held))

    def _add_line(self, line: str) -> None:
        if erased := line.count(_ERASE_PREVIOUS):
            del self._held[-erased:]
        self._held.append(colours_only(last_overwrite(line)))

    def _status_start(self) -> int:
        """Return the index of the held line at which Bazel's status starts, or else at which the last empty ones do.

        A status is a line that starts like one, followed only by indented or empty lines.
        """
        count = len(self._held)
        for index in reversed(range(max(0, count - _LONGEST_STATUS + 1), count)):
            line = self._held[index]
            if _STATUS.match(line):
                return index
            if line and not line.startswith(" "):
                break
        start = count
        while start > max(0, count - _LONGEST_STATUS) and not self._held[start - 1]:
            start -= 1
        return start

    def _release(self, count: int) -> list[str]:
        released = self._held[:count]
        del self._held[:count]
        return released


def last_overwrite(line: str) -> str:
    """Return what a terminal is left showing of a line that carriage returns write over, as a progress bar's do."""
    return line.rstrip("\r").rpartition("\r")[2]
