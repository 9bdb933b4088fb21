"""Making outside text safe to show, and numbers easy to read."""

import re
import time
from datetime import date, datetime
from typing import assert_never

from workbench.base.vocabulary import Level, Outcome, Status

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Control characters apart from tab and newline, changes of writing direction, and bytes that were not UTF-8.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Return `text` without anything that a terminal would act on. Newlines and tabs stay."""
    return _CONTROL.sub("", _ESCAPE.sub("", text))


def colours_only(text: str) -> str:
    """Return `text` without anything that a terminal would act on, apart from its colour codes."""
    return _CONTROL.sub("", _ESCAPE.sub(_keep_if_colour, text))


def _keep_if_colour(escape: re.Match[str]) -> str:
    return escape[0] if _COLOUR.fullmatch(escape[0]) else ""


def one_line(text: str) -> str:
    """Return `text` as plain words with single spaces between them."""
    return " ".join(plain(text).split())


def duration(seconds: float) -> str:
    """Return a length of time such as 2.5s, 3m05s or 1h20m."""
    if seconds < 10:
        return f"{seconds:.1f}s"
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    if minutes:
        return f"{minutes}m{whole_seconds:02}s"
    return f"{whole_seconds}s"


def size(count: float) -> str:
    """Return a number of bytes such as 512 B, 1.5 MB or 200 GB."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            decimals = 0 if unit == "B" or count >= 10 else 1
            return f"{count:.{decimals}f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def memory_size(count: float) -> str:
    """Return bytes of memory in the unit that cards and modules are sold in, such as 192 GiB."""
    gibibytes = count / (1 << 30)
    return f"{gibibytes:.0f} GiB" if gibibytes >= 10 else f"{gibibytes:.1f} GiB"


def ratio_words(ratio: float) -> str:
    """Return a ratio as +8.1%, or as a factor where a percentage would be hard to read."""
    return _factor_words(ratio) if _is_large(ratio) else f"{ratio - 1:+z.1%}"


def ratio_range_words(low: float, high: float) -> str:
    """Return two ratios above 0, both as percentages or both as factors."""
    words = _factor_words if _is_large(low) or _is_large(high) else ratio_words
    return f"{words(low)} to {words(high)}"


def _is_large(ratio: float) -> bool:
    return ratio >= 2 or 0 < ratio <= 0.5


def _factor_words(ratio: float) -> str:
    return f"×{_few_digits(ratio)}" if ratio >= 1 else f"÷{_few_digits(1 / ratio)}"


def _few_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def counted(count: int, noun: str) -> str:
    """Return words such as "1 test" or "2,000 tests"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def ago(seconds: float) -> str:
    """Return an age such as 3d ago."""
    for unit, length in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f}{unit} ago"
    return "just now"


def day_and_time(moment: float) -> str:
    """Return a moment in the user's time zone, such as "yesterday 14:02" or "Mon 3 Aug 09:15"."""
    then = datetime.fromtimestamp(moment)
    days = (date.fromtimestamp(time.time()) - then.date()).days
    day = {0: "today", 1: "yesterday"}.get(days, f"{then:%a} {then.day} {then:%b}")
    return f"{day} {then:%H:%M}"


def _mark_of(state: Status | Outcome | Level) -> str:
    """Return the sign that lets a state be read without colour. mypy refuses a state that has no case here."""
    match state:
        case Status.PASSED | Outcome.PASSED | Level.OK:
            return "✓"
        case Status.FAILED | Status.LOST | Level.ERROR:
            return "✗"
        case Outcome.FAILED | Outcome.ERROR | Outcome.CRASHED | Outcome.TIMED_OUT:
            return "✗"
        case Status.WAITING | Outcome.FLAKY | Outcome.KNOWN_FAILED | Level.WARNING:
            return "!"
        case Status.CANCELLED | Outcome.SKIPPED:
            return "–"
        case Status.PENDING | Status.QUEUED | Outcome.NOT_RUN:
            return "○"
        case Status.RUNNING:
            return "●"
        case _:
            assert_never(state)


_STATES: list[Status | Outcome | Level] = [*Status, *Outcome, *Level]
MARKS: dict[str, str] = {
    **{state: _mark_of(state) for state in _STATES},
    # The remaining words are no state of a run, a test or a check.
    "good": "✓",
    "bad": "✗",
    "skip": "–",
    "refused": "!",
    "compiled": "◇",
}
