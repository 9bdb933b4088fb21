"""The page of a fit: each GPU's memory as a bar, beside what takes it."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.adapters.offline.compiled import NOTHING_RAN, binary_size
from workbench.base.errors import BadInput
from workbench.base.reports.blocks import Heading
from workbench.base.storage import load
from workbench.engine.records.record import Record
from workbench.features.maxtext.fit import report, wording
from workbench.features.maxtext.fit.model import CardFit, Fit, fit_file
from workbench.tui.drawing import keep_end, meter, spread
from workbench.tui.pages.page import make_page
from workbench.tui.pages.run import OneRunPage, RunPage
from workbench.tui.poller import Poller
from workbench.tui.reports import DrawnReport
from workbench.tui.widgets.columns import TwoColumns
from workbench.tui.widgets.pane import Fitted, Pane

_POLL_SECONDS = 1
_CELLS_OF_A_METER = 10


def open_fit(page: RunPage) -> None:
    if not page.record.sized_programs:
        raise BadInput("This run has no figures of memory.", "On the Recipe screen, choose MaxText's fit check.")
    page.host.show(make_page("fit", page.record))


class _Reading(NamedTuple):
    record: Record
    fit: Fit | None


class FitScreen(OneRunPage):
    AUTO_FOCUS = "Pane"
    BINDINGS = [
        Binding("escape", "dismiss", "Back"),
        Binding("enter", "open_run", "Log", tooltip="Open this run, with its stages and its log"),
    ]

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self._memory = Pane()
        self._contents = Pane()
        self._poller = Poller(self, self._read, self._show)

    def body(self) -> ComposeResult:
        self._memory.border_title = self.host.paint("Will it fit?", (f"  offline, {NOTHING_RAN}", "warning"))
        self._contents.border_title = "What takes the memory"
        yield TwoColumns(self._memory, self._contents)

    def on_mount(self) -> None:
        self._poller.repeat(_POLL_SECONDS, only_while=lambda: self.record.is_live and self.is_active)

    def reload(self) -> None:
        self._poller.refresh()

    def _read(self) -> _Reading:
        return _Reading(self.folder.record(), load(fit_file(self.folder), Fit))

    def _show(self, reading: _Reading) -> None:
        self.shown_record, fit = reading
        if fit is None:
            self._memory.show_failure(BadInput("The run's fit.json is gone or damaged.", "Press r to compile again."))
            return
        self._memory.update(Fitted(lambda width: self._draw_memory(fit, width)))
        self._contents.update(Fitted(lambda width: self._draw_contents(fit, width)))

    def _draw_memory(self, fit: Fit, width: int) -> Iterator[RenderableType]:
        for found in fit.cards:
            heading = Heading(wording.machine(fit, found))
            yield DrawnReport(self.host, [heading, *report.verdict_lines(self.record, fit, found)])
            yield Text()
            yield from self._draw_bar(found, width)
            yield Text()
            yield DrawnReport(self.host, [report.memory_facts(found), *report.search_blocks(fit, found)])
            yield Text()
        yield DrawnReport(self.host, [Heading("How far this holds"), report.basis_facts(fit)])

    def _draw_bar(self, found: CardFit, width: int) -> Iterator[Text]:
        paint = self.host.paint
        parts = report.parts_of_the_card(found)
        cells = report.cells_of(parts, width)
        yield paint(*((part.sign * count, part.role) for part, count in zip(parts, cells, strict=True)))
        for part in parts:
            yield paint((part.sign, part.role), f" {binary_size(part.bytes):>11}  ", (part.name, "muted"))

    def _draw_contents(self, fit: Fit, width: int) -> Iterator[RenderableType]:
        paint = self.host.paint
        for found in fit.cards:
            yield paint((report.BUFFERS, "heading"), (f"  {found.card.name}" if len(fit.cards) > 1 else "", "muted"))
            for buffer in found.best.buffers:
                share = meter(self.host, buffer.bytes / found.best.program.memory.total, _CELLS_OF_A_METER)
                yield spread(paint(f"{binary_size(buffer.bytes):>10}  {buffer.shapes}"), share, width)
                yield paint((" " * 12 + keep_end(buffer.origin, width - 12), "muted"))
            if not found.best.buffers:
                yield paint((report.NO_BUFFERS, "muted"))
            yield Text()
            yield DrawnReport(self.host, report.collective_blocks(found))
            yield Text()

    def action_open_run(self) -> None:
        self.host.show_run(self.record)
