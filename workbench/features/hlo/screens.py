"""A run's HLO dumps, by module and pass."""

import re
from collections.abc import Callable
from itertools import islice

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical

from workbench.engine.records.folder import RunFolder, list_runs
from workbench.features.hlo.model import Dump
from workbench.features.hlo.service import choose, diff_dumps, diff_texts, list_dumps
from workbench.tui.dialogs import Choice, DiffDialog, Picker
from workbench.tui.pages.page import Page
from workbench.tui.widgets.log_panel import LogPanel
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.search_box import SearchBox

_SAME = "They differ in nothing but numbering."


class DumpsScreen(Page):
    BINDINGS = [
        Binding("escape", "back", "Back"),
        Binding("enter", "open", "Open", tooltip="Open or close this module, or read this dump"),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the modules and passes"),
        Binding("d", "diff_pass", "This pass", tooltip="Show what this pass changed"),
        Binding("equals_sign", "diff_runs", "Diff runs", key_display="=", tooltip="Diff with another run's dumps"),
    ]

    def __init__(self, folder: RunFolder) -> None:
        super().__init__()
        self._folder = folder
        self._modules: dict[str, list[Dump]] = {}
        self._open: set[str] = set()
        self._rows: Rows[str | Dump] = Rows(self._draw, empty="Reading…")
        self._search = SearchBox(self._rows, "Module or pass")
        self._reader = Vertical(id="dump", classes="box")
        self._shown: Dump | None = None

    def body(self) -> ComposeResult:
        listing = Vertical(self._rows, self._search, id="dumps", classes="box")
        listing.border_title = f"HLO of run {self._folder.id}"
        yield Horizontal(listing, self._reader)

    def reload(self) -> None:
        def show(modules: dict[str, list[Dump]]) -> None:
            self._modules = modules
            self._list()

        self.app.in_background(self, lambda: list_dumps(self._folder.dumps), show)

    def _list(self, cursor: int | None = None) -> None:
        words, rows = self._search.words, list[str | Dump]()
        for module, dumps in self._modules.items():
            matching = [dump for dump in dumps if all(word in f"{module} {dump.stage}".lower() for word in words)]
            rows += [module, *(matching if words or module in self._open else [])] if matching else []
        self._rows.show(rows, cursor, empty="Nothing matches. Esc clears the search.")

    def _draw(self, row: str | Dump, _width: int) -> Text:
        if isinstance(row, str):
            return self.app.paint((" ▾ " if row in self._open else " ▸ ", "muted"), (row, "primary"))
        # A pass's file is named for its pipeline, the pass before it and the pass after it.
        name = re.sub(r"^(\d{4})\..*?\.after_(.*?)\.before_.*", r"\1 \2", row.stage)
        name = name.removeprefix("after_optimizations-").removeprefix("__compute_module_")
        return self.app.paint((f"   {name}", "" if row.is_hlo else "muted"))

    def _current(self) -> Dump | None:
        row = self._rows.current
        return self._modules[row][0] if isinstance(row, str) else row

    async def on_rows_highlighted(self) -> None:
        if (dump := self._current()) and dump != self._shown and dump.path.exists():
            self._shown, self._reader.border_title = dump, self.app.paint(dump.stage)
            await self._reader.remove_children()
            await self._reader.mount(panel := LogPanel(dump.path, follow=False))
            # The program itself comes after pages of source locations.
            if (
                dump.is_hlo
                and (tables := panel.view.file.search("StackFrames", 0))
                and (start := panel.view.file.search(" {", tables))
            ):
                panel.view.go_to(start)

    def on_input_changed(self, event: SearchBox.Changed) -> None:
        if event.input is self._search:
            self._list(0)

    def action_search(self) -> None:
        self._search.open()

    def action_back(self) -> None:
        if self._reader.has_focus_within:
            self.set_focus(self._rows)
        elif self._search.value:
            self._search.action_dismiss()
        else:
            self.dismiss()

    def action_open(self) -> None:
        if isinstance(row := self._rows.current, str):
            self._open ^= {row}
            self._list()
        for panel in self._reader.query(LogPanel) if isinstance(row, Dump) else ():
            self.set_focus(panel.view)

    def action_diff_pass(self) -> None:
        dump = self._rows.current
        if not isinstance(dump, Dump) or not dump.is_hlo or not (index := self._modules[dump.module].index(dump)):
            self.app.tell("Move to a pass, or to after_optimizations. dump_passes keeps each pass.")
            return
        before = self._modules[dump.module][index - 1]
        self._show_diff(dump.module, lambda: diff_texts(before.text(), dump.text(), (before.stage, dump.stage)))

    def action_diff_runs(self) -> None:
        home, row = self.app.home, self._rows.current
        module, stage = (
            (row.module, row.stage.partition(".")[2] or row.stage) if isinstance(row, Dump) else (row or "", "")
        )
        others = [
            record
            for record in islice(list_runs(home), 200)
            if record.id != self._folder.id and RunFolder(home, record.id).dumps.is_dir()
        ]

        def diff(name: str) -> list[str]:
            theirs = choose(list_dumps(RunFolder(home, int(name)).dumps), module, stage)
            return diff_dumps(theirs, choose(self._modules, module, stage), (f"Run {name}", f"Run {self._folder.id}"))

        if not others:
            self.app.tell("No other run has dumps. Run again with dump_hlo on.")
            return
        choices = [Choice(str(record.id), f"Run {record.id}", record.sources_label()) for record in others]
        self.app.push_screen(
            Picker(f"Diff {module} with", choices),
            lambda name: self._show_diff(module, lambda: diff(name)) if name else None,
        )

    def _show_diff(self, title: str, diff: Callable[[], list[str]]) -> None:
        self.app.in_background(
            self, diff, lambda lines: self.app.push_screen(DiffDialog(title, "\n".join(lines) or _SAME))
        )
