"""The list on the left of a form: headings, folded groups, and fields with their values."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text

from workbench.base.checks import Check, problems_in
from workbench.base.text import MARKS, one_line
from workbench.engine.recipe.keys import KEYS
from workbench.engine.records.labels import value_label
from workbench.tui.form.sections import Section
from workbench.tui.form.work import WORK, WORK_LABEL, describe_work
from workbench.tui.host import InWorkbench
from workbench.tui.widgets.rows import Rows

_LABEL_WIDTH = 14


class Field(NamedTuple):
    # The name of its key.
    name: str
    section: Section


Row = Section | Field


def _identity(row: Row) -> str:
    return row.name if isinstance(row, Field) else row.title


class Fields(InWorkbench, Rows[Row]):
    def __init__(self, resolved: Callable[[str], str], checks: Callable[[], list[Check]]) -> None:
        """`resolved` returns what a key's value turned out to mean."""
        super().__init__(self._draw_row, id="fields", classes="box")
        self._resolved = resolved
        self._checks = checks
        self._sections: Sequence[Section] = ()
        self._unfolded: set[str] = set()

    def is_stop(self, row: Row) -> bool:
        return isinstance(row, Field) or row.folds

    def show_sections(self, sections: Sequence[Section], cursor_on: str = "") -> None:
        """The cursor stays on its row, unless `cursor_on` names a key or a section."""
        self._sections = sections
        rows: list[Row] = []
        for section in sections:
            rows.append(section)
            if not section.folds or section.title in self._unfolded:
                rows += [Field(name, section) for name in section.names]
        wanted = cursor_on or (_identity(self.current) if self.current else "")
        identities = [_identity(row) for row in rows]
        self.show(rows, identities.index(wanted) if wanted in identities else None)

    def toggle(self, section: Section) -> None:
        self._unfolded ^= {section.title}
        self.show_sections(self._sections, section.title)
        if section.title in self._unfolded:
            self.call_after_refresh(self.reveal_rows, self.cursor, len(section.names) + 1)

    def go_to_key(self, name: str) -> None:
        self._unfolded |= {section.title for section in self._sections if name in section.names}
        self.show_sections(self._sections, name)

    def _draw_row(self, row: Row, _width: int) -> Text:
        if isinstance(row, Field):
            return self._draw_field(row.name)
        if not row.folds:
            return self.host.paint((f" {row.title.upper()}", "heading"))
        is_open = row.title in self._unfolded
        chosen = [KEYS[name].label for name in row.names if name in self.host.recipe.chosen_values()]
        summary = "" if is_open else ", ".join(chosen)
        return self.host.paint((" ▾ " if is_open else " ▸ ", "muted"), f"{row.title}  ", (summary, "accent"))

    def _draw_field(self, name: str) -> Text:
        paint = self.host.paint
        recipe = self.host.recipe
        if name == WORK:
            return paint(f"   {WORK_LABEL:{_LABEL_WIDTH}}  ", describe_work(recipe, self.host.state.until))
        key = KEYS[name]
        is_chosen = name in recipe.chosen_values()
        value = value_label(recipe, name)
        line = paint(f"   {key.label:{_LABEL_WIDTH}}")
        if problem := self._problem_with(name):
            line += paint((f"{MARKS[problem.level]} {value}".rstrip() + " ", problem.level))
            return line + paint((one_line(problem.message), "muted"))
        resolved = one_line(self._resolved(name))
        if not value or resolved.startswith(value):
            # The resolved words say all that the value does.
            value = resolved or "not set"
            resolved = ""
        return line + paint(
            ("• " if is_chosen else "  ", "accent"),
            (value, "accent" if is_chosen else "muted"),
            (f"  {resolved}", "muted"),
        )

    def _problem_with(self, name: str) -> Check | None:
        return next((check for check in problems_in(self._checks()) if check.change.startswith(f"{name}=")), None)
