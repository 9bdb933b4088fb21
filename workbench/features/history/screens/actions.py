"""The keys that look into a run, on any page that shows one."""

from workbench.adapters.logs.diagnosis import Location
from workbench.base.errors import BadInput
from workbench.base.reports.blocks import Report
from workbench.base.reports.markdown import render_markdown
from workbench.base.reports.sharing import redact_for_sharing
from workbench.engine.features import runs_command
from workbench.engine.records.bug_report import bug_report_blocks
from workbench.engine.records.places import file_to_edit, find_excerpt
from workbench.engine.runs.launch import request_cancel
from workbench.tui.dialogs import Confirm, ReportDialog
from workbench.tui.pages.page import make_page
from workbench.tui.pages.run import RunPage


def show_tests(page: RunPage) -> None:
    if runs_command(page.record.recipe):
        raise BadInput("This run has a command in place of tests.")
    if not page.record.executed:
        raise BadInput("An offline run has no tests, since they execute.")
    page.host.show(make_page("results", page.record))


def cancel(page: RunPage) -> None:
    host = page.host
    folder = page.folder
    if not page.record.is_live:
        raise BadInput("This run has already ended.")

    def request() -> None:
        host.in_background(page, lambda: request_cancel(folder), lambda _none: host.tell("Cancelling…"))

    host.show(Confirm(f"Cancel run {folder.id}?", "What it has built or found so far is kept.", request))


def edit(page: RunPage) -> None:
    """Open the editor where the selected test failed, or else where the build did."""
    host = page.host
    folder = page.folder
    record = page.record

    def find() -> Location:
        excerpt = find_excerpt(folder, record, page.find_test())
        if excerpt is None:
            raise BadInput("This run has no failed test, and no compile error in its own sources.")
        return file_to_edit(folder, record, excerpt)

    def open_editor(location: Location) -> None:
        host.on_terminal(lambda terminal: terminal.edit(location))
        if location.path.startswith(f"{folder.path}/"):
            host.tell("That was a copy. No checkout of yours has the file as this run had it.")

    host.in_background(page, find, open_editor)


def write_report(page: RunPage) -> None:
    host = page.host
    folder = page.folder
    record = page.record
    path = folder.path / "report.md"

    def write() -> tuple[str, Report]:
        report = bug_report_blocks(record, folder)
        text = render_markdown(report, redact_for_sharing)
        path.write_text(text)
        return text, report

    def show(written: tuple[str, Report]) -> None:
        text, report = written
        host.copy(text, f"the report as Markdown. It is also in {path}")
        host.show(ReportDialog("Bug report", report))

    host.in_background(page, write, show)
