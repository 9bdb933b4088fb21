"""The keys that compare two runs."""

from collections.abc import Callable

from workbench.base.errors import BadInput
from workbench.base.reports.blocks import Report
from workbench.engine.records.folder import RunFolder
from workbench.features.compare.model import Comparison
from workbench.features.compare.report import comparison_report
from workbench.features.compare.service import against_last_comparable, compare_runs
from workbench.tui.dialogs import ReportDialog
from workbench.tui.pages.page import Page
from workbench.tui.pages.run import RunListPage, RunPage


def compare_with_last(page: RunPage) -> None:
    def compare() -> Comparison:
        comparison = None if page.record.is_live else against_last_comparable(page.host.home, page.record)
        if comparison is None:
            raise BadInput("No earlier run finished these tests.", "On the Runs screen, any two can be compared.")
        return comparison

    _show_comparison(page, compare)


def compare_with_marked(page: RunListPage) -> None:
    home = page.host.home
    if page.marked_run is None or page.current_run is None or page.marked_run == page.current_run:
        page.host.tell("Mark one run with m, move to another, then press =.")
        return
    before, after = (RunFolder(home, number) for number in sorted([page.marked_run, page.current_run]))
    _show_comparison(page, lambda: compare_runs(home, before.record(), after.record()))


def _show_comparison(page: Page, compare: Callable[[], Comparison]) -> None:
    host = page.host

    def read() -> tuple[str, Report]:
        comparison = compare()
        return f"Run {comparison.before} → run {comparison.after}", comparison_report(host.home, comparison)

    host.in_background(page, read, lambda found: host.show(ReportDialog(*found)), holds_keys=True)
