"""The key that exports a run from its page."""

from pathlib import Path

from workbench.features.export.service import export_run
from workbench.tui.dialogs import Prompt, path_of
from workbench.tui.pages.run import RunPage


def export(page: RunPage) -> None:
    host = page.host

    def export_to(path: Path) -> None:
        host.in_background(
            host.tab,
            lambda: export_run(page.folder, path),
            lambda made: host.tell("\n".join([f"Wrote {path}.", *made.warnings])),
        )

    explanation = "A new folder for the wheels, an index and the recipe."
    host.show(Prompt("Export", explanation, f"run-{page.record.id}", path_of, export_to))
