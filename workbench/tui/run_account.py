"""How a run ended, as its own page and Home both tell it."""

from pathlib import Path
from typing import NamedTuple

from rich.text import Text

from workbench.adapters.logs.diagnosis import module_fault_of
from workbench.adapters.logs.finding import settings_to_try
from workbench.adapters.logs.situation import in_words
from workbench.adapters.testing.results import first_failure
from workbench.base.vocabulary import Status
from workbench.engine.features import RunHas, all_actions
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.places import Excerpt, find_excerpt
from workbench.engine.records.record import Record
from workbench.engine.records.run_report import RunSummary, read_run_summary
from workbench.tui.colouring import paint_code
from workbench.tui.drawing import Hint
from workbench.tui.painter import Painter

_LANGUAGES = {".cc": "cpp", ".h": "cpp", ".cu": "cpp", ".c": "cpp", ".py": "python", ".bzl": "python"}
_LONGEST_SOURCE_LINE = 300


class Account(NamedTuple):
    summary: RunSummary
    # The source at which it first failed.
    excerpt: Excerpt | None = None


def read_account(folder: RunFolder, record: Record) -> Account:
    summary = read_run_summary(folder, record)
    if record.status != Status.FAILED:
        return Account(summary)
    return Account(summary, find_excerpt(folder, record, first_failure(summary.failed_tests)))


def excerpt_lines(painter: Painter, excerpt: Excerpt, around: int, width: int) -> list[Text]:
    """Return the file's name, and the failing line between that many of its neighbours."""
    location = excerpt.place.location
    language = _LANGUAGES.get(Path(location.path).suffix, "text")
    lines = [painter.paint((f"  {location.path}:{location.line}", "primary"))]
    for number, code in excerpt.numbered_lines(around):
        pointer = "▶" if number == location.line else " "
        line = painter.paint((pointer, "error"), (f"{number:>5} │ ", "muted"))
        line += paint_code(painter, code[:_LONGEST_SOURCE_LINE].expandtabs(4), language)
        line.truncate(width, overflow="ellipsis")
        lines.append(line)
    return lines


def hints_about_test() -> list[Hint]:
    return [Hint(action.key, action.label) for action in all_actions() if action.is_about_test]


def next_keys(account: Account) -> list[Hint]:
    """Return what one can do about the way in which the run ended."""
    record = account.summary.record
    hints = []
    if settings := settings_to_try(record.findings):
        hints.append(Hint("dollar_sign", f"Fix with {in_words(settings)}"))
    if account.summary.failed_tests:
        return [Hint("t", "Tests"), *hints_about_test(), *hints]
    if record.command and module_fault_of(record.findings):
        about_program = {action.key: action.label for action in all_actions() if action.when == RunHas.FAILED_PROGRAM}
        hints += [Hint(key, label) for key, label in about_program.items()]
    return [*hints, Hint("o", "Editor")] if account.excerpt else hints
