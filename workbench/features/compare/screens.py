"""The key that compares two runs."""

from workbench.base.errors import BadInput
from workbench.base.reports.blocks import Report
from workbench.base.settings import Home
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.features.compare.report import report_on_any_two
from workbench.features.compare.service import last_comparable_run, last_good_run
from workbench.tui.dialogs import Choice, Picker, ReportDialog
from workbench.tui.pages.run import RunPage


def compare(page: RunPage) -> None:
    """Compare with the marked run, or else with the last good one or the last one like it, as the user prefers."""
    host = page.host
    record = page.record
    if record.is_live:
        raise BadInput(f"Run {record.id} is still going.", "Compare it once it has ended.")
    if page.marked_run is not None and page.marked_run != record.id:
        _show_comparison(page, record.id, page.marked_run)
        return

    def offer(choices: list[Choice]) -> None:
        if not choices:
            raise BadInput("No earlier run passed, or ran the same tests.", "On Home, mark any run with m.")
        if len(choices) == 1:
            _show_comparison(page, record.id, int(choices[0].value))
        else:
            picker = Picker(f"Compare run {record.id} with", choices)
            host.show(picker, lambda number: _show_comparison(page, record.id, int(number)))

    host.in_background(page, lambda: _earlier_runs(host.home, record), offer, holds_keys=True)


def _earlier_runs(home: Home, record: Record) -> list[Choice]:
    candidates = {
        "The last good run": last_good_run(home, record),
        "The last run like it": last_comparable_run(home, record),
    }
    choices: dict[int, Choice] = {}
    for label, other in candidates.items():
        if other:
            choices.setdefault(other.id, Choice(str(other.id), label, f"run {other.id}: {other.outcome()}"))
    return list(choices.values())


def _show_comparison(page: RunPage, one: int, other: int) -> None:
    host = page.host
    before, after = (RunFolder(host.home, number) for number in sorted([one, other]))

    def read() -> Report:
        return report_on_any_two(host.home, before.record(), after.record())

    title = f"Run {before.id} → run {after.id}"
    host.in_background(page, read, lambda report: host.show(ReportDialog(title, report)), holds_keys=True)
