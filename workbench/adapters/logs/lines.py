"""Taking one line of a log apart: who printed it, when, and what it says."""

import re
from typing import NamedTuple

from workbench.base.text import plain

_CLOCK = r"(?P<clock>\d\d:\d\d:\d\d(?:[.,]\d+)?)"
_DATE = r"\d{4}[-/](?P<month>\d\d)[-/](?P<day>\d\d)"
_ZONE = r"(?:Z| ?UTC| ?[+-]\d\d:?\d\d)?"
# What launchers and collectors of logs put before a program's line, in any order. Each takes one space after it at
# most, since a traceback's indentation has a meaning.
_PREFIXES = [
    re.compile(pattern)
    for pattern in (
        rf"\[?(?:{_DATE}[T ])?{_CLOCK}{_ZONE}(?:\]:?|:| -| \||(?= ))(?: |$)(?:std(?:out|err) [FP] )?",
        # ts, syslog and journalctl
        rf"\[?(?:\w{{3}} )?[A-Z][a-z]{{2}} +\d\d? {_CLOCK}(?: \d{{4}})?\]? ?(?:[\w.-]+ [\w.-]+\[\d+\]: )?",
        r"\[ *\d+\.\d+s?\] ",
        # srun -l
        r" {0,5}(?P<rank>\d{1,5}):(?: |$)",
        # Open MPI, MPICH and torchrun
        r"\[(?:[\w@.-]+,)?(?P<rank>\d+)\] ?<std\w+>: ?",
        r"\[(?P<rank>\d{1,5})\] (?![\d+ -]*\d )",
        r"\[(?i:rank|default|proc|process|task)[ =_-]?(?P<rank>\d+)(?:/\d+)?\]:? ?",
        # Ray
        r"\((?:[^()]{1,80} )?(?P<rank>pid=\d+(?:, ip=[\w.:]+)?)\)(?: |$)",
        # pdsh, kubectl and Docker Compose
        r"(?P<rank>(?:node|host|worker|gpu|nid|compute)[\w.-]*\d|\d+\.\d+\.\d+\.\d+): ",
        r"\[pod/(?P<rank>[\w.-]+)/[\w.-]+\] ",
        r"(?P<rank>[a-z][\w.-]*[-_]\d+) +\| ",
        # pytest, GitHub Actions and Docker's builds
        r"E {3,}|##\[error\]|#\d+ \d+\.\d+ ",
    )
]
_MOST_PREFIXES = 5
# What a program's own logger puts before its message.
_HEADERS = [
    re.compile(pattern)
    for pattern in (
        # absl, and the older logger of TensorFlow and XLA
        rf" *(?P<level>[IWEF])(?:(?:\d{{4}})?(?P<month>\d\d)(?P<day>\d\d) {_CLOCK}?[ \d.]*| )(?P<source>\S+:\d+)\] ?",
        r"(?P<source>[\w./-]+\.(?:cc|h|py):\d+)\] ",
        r".{0,300}?(?=[NR]CCL (?P<level>INFO|TRACE|WARN) )",
        # HIP's runtime
        r":\d:\S+ *: ?\d+ *: \d+d? us: +(?:\[pid[^\]]*\] )?",
        # Python's logging and Bazel. These are short, and so stay a part of the message.
        r"(?=\[?(?P<level>INFO|DEBUG)\b)",
    )
]
_NOTICES = ("I", "INFO", "TRACE", "DEBUG")
_RAY_REPEATS = re.compile(r" ?\[repeated \d+x across cluster\].*")


class LogLine(NamedTuple):
    """`rank` is the launcher's name for the process, and `time` sorts as text. Either is empty if the line lacks it."""

    rank: str
    time: str
    # What the program printed, and the same without its logger's header.
    text: str
    message: str
    # The file and line that logged it.
    source: str = ""
    # It was logged as information, and not as a warning or an error.
    is_notice: bool = False


def read_line(printed: str) -> LogLine:
    text = _RAY_REPEATS.sub("", plain(printed)).rstrip()
    rank = time = ""
    for _ in range(_MOST_PREFIXES):
        prefix = _first_match(_PREFIXES, text)
        if prefix is None:
            break
        # Of srun's number for a node and Ray's for a worker on it, the outer one is what a user looks for.
        rank = rank or prefix.groupdict().get("rank", "")
        time = time or _time_of(prefix)
        text = text[prefix.end() :]
    header = _first_match(_HEADERS, text)
    if header is None:
        return LogLine(rank, time, text, text.strip())
    parts = header.groupdict()
    message = text[header.end() :].strip()
    return LogLine(
        rank, time or _time_of(header), text, message, parts.get("source", ""), parts.get("level") in _NOTICES
    )


def _first_match(patterns: list[re.Pattern[str]], text: str) -> re.Match[str] | None:
    for pattern in patterns:
        if found := pattern.match(text):
            return found
    return None


def _time_of(found: re.Match[str]) -> str:
    parts = found.groupdict(default="")
    # Until absl is set up, it prints the month 00 and the seconds since 1970.
    if not parts.get("clock") or parts.get("month", "") in ("", "00"):
        return ""
    return f"{parts['month']}-{parts['day']} {parts['clock'].replace(',', '.')}"
