"""Making outside text safe to show, and numbers easy to read."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """`text` without anything that a terminal would act on. Newlines and tabs stay."""
    return _CONTROL.sub("", _ESCAPE.sub("", text))


def colours_only(text: str) -> str:
    """Like `plain`, but colour codes stay."""
    return _CONTROL.sub("", _ESCAPE.sub(lambda found: found[0] if _COLOUR.fullmatch(found[0]) else "", text))


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
    return f"{minutes // 60}h{minutes % 60:02}m"


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} {unit}" if unit == "B" or count >= 10 else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ago(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f}{unit} ago"
    return "just now"


# A status must read without colour.
MARKS = {
    **dict.fromkeys(("passed", "ok", "good"), "✓"),
    **dict.fromkeys(("failed", "error", "crashed", "timed_out", "lost", "bad"), "✗"),
    **dict.fromkeys(("warning", "flaky", "known_failed", "refused", "waiting"), "!"),
    **dict.fromkeys(("skipped", "skip", "cancelled"), "–"),
    **dict.fromkeys(("pending", "not_run", "queued"), "○"),
    "running": "●",
    "compiled": "◇",
}
