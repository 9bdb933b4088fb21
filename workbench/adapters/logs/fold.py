"""Turning a terminal's stream into log lines. Bazel redraws its status, and only what stays is log."""

import codecs
import re

from workbench.base.text import colours_only, plain

_ERASE_PREVIOUS = "\x1b[1A\x1b[K"
_STATUS = re.compile(r"(?:\x1b\[[0-9;]*m)*(?:\[[\d,]+ / [\d,]+\]|Loading:|Analyzing:|Computing main repo|FAILED:)")
_NEEDS_CLEANING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
LONGEST_LINE = 1_000_000
_LONGEST_STATUS = 200


class TerminalLineBuffer:
    """Feed it bytes as they come. It returns the lines that can no longer be erased."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._held: list[str] = []

    @property
    def status(self) -> list[str]:
        """What the program is showing for the moment, below the log."""
        shown = self._held[self._status_start() :] if self._held else []
        lines = [plain(line) for line in (*shown, _last_overwrite(self._unfinished)[:500])]
        return [line for line in lines if line.strip()]

    def feed(self, chunk: bytes) -> list[str]:
        text = (self._unfinished + self._decoder.decode(chunk)).replace("\r\n", "\n")
        *lines, self._unfinished = text.split("\n")
        if len(self._unfinished) > LONGEST_LINE:
            lines.append(self._unfinished)
            self._unfinished = ""
        if _NEEDS_CLEANING.search(text):
            for line in lines:
                self._take(line)
        else:
            self._held += lines
        # Bazel also redraws its closing line, so the last line waits for what comes next.
        return self._release(min(self._status_start(), len(self._held) - 1))

    def idle(self) -> list[str]:
        """Call when output has paused, so that the last line need not wait."""
        return self._release(self._status_start())

    def finish(self) -> list[str]:
        self._take(self._unfinished + self._decoder.decode(b"", final=True))
        self._unfinished = ""
        if not plain(self._held[-1]):
            self._held.pop()
        return self._release(len(self._held))

    def _take(self, line: str) -> None:
        if erased := line.count(_ERASE_PREVIOUS):
            del self._held[-erased:]
        self._held.append(colours_only(_last_overwrite(line)))

    def _status_start(self) -> int:
        """A status is a line that starts like one, and then only indented or empty lines."""
        start = len(self._held)
        for index in range(start - 1, max(-1, start - _LONGEST_STATUS), -1):
            line = self._held[index]
            if _STATUS.match(line):
                return index
            if line and not line.startswith(" "):
                break
        while start and not self._held[start - 1] and len(self._held) - start < _LONGEST_STATUS:
            start -= 1
        return start

    def _release(self, count: int) -> list[str]:
        released, self._held = self._held[: max(count, 0)], self._held[max(count, 0) :]
        return released


def _last_overwrite(line: str) -> str:
    return line.rstrip("\r").rpartition("\r")[2]
