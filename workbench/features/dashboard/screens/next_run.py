"""Home's panel on what r will do."""

from rich.text import Text

from workbench.base.text import one_line
from workbench.base.vocabulary import Backend
from workbench.engine.records.labels import value_label
from workbench.tui.drawing import Hint, key_hints
from workbench.tui.host import InWorkbench
from workbench.tui.outlook import OutlookWatch
from workbench.tui.widgets.drawn import Drawn

_LABEL_WIDTH = 8


class NextRun(InWorkbench, Drawn):
    def __init__(self) -> None:
        super().__init__(self._lines_for, id="next-run", classes="box")
        self.border_title = "Next run"
        self.watch_plan = OutlookWatch(self, self.show_plan)

    def show_plan(self) -> None:
        hints = [Hint("1", "Commits"), Hint("3", "Tests"), Hint("2", "Change"), Hint("r", "Run")]
        self.border_subtitle = key_hints(self.host, *self.watch_plan.fix_hints(), *hints)
        self.redraw()

    def _lines_for(self, _width: int, height: int) -> list[Text]:
        if self.host.state.recipe is None:
            return [self.host.paint("Nothing is chosen yet. Press P to choose what to work on.")]
        lines = [self._source_line("JAX", "jax"), self._source_line("XLA", "xla"), self._hardware_line()]
        lines += [*self._step_lines(height - len(lines) - 1), self.watch_plan.verdict(self.host)]
        if failure := self.watch_plan.failure:
            lines.append(self.host.paint((one_line(failure.fix), "muted")))
        return lines

    def _line(self, label: str, words: str, more: str = "") -> Text:
        return self.host.paint((label.ljust(_LABEL_WIDTH), "muted"), one_line(words), (f"  {one_line(more)}", "muted"))

    def _source_line(self, label: str, key: str) -> Text:
        chosen = value_label(self.host.recipe, key) or "the newest"
        resolved = self.watch_plan.resolved(key)
        commit = resolved.partition(" ")[0]
        return self._line(label, chosen, resolved.removeprefix(commit) if commit in chosen else resolved)

    def _hardware_line(self) -> Text:
        recipe = self.host.recipe
        resolved = self.watch_plan.resolved
        place = value_label(recipe, "backend")
        if recipe.backend != Backend.CPU and resolved("gfx"):
            place = f"{place}, {resolved('gfx')}"
        software = [
            f"{name} {resolved(key)}" for name, key in (("ROCm", "rocm"), ("Python", "python")) if resolved(key)
        ]
        return self._line("On", place, ", ".join(software))

    def _step_lines(self, room: int) -> list[Text]:
        """Return the plan's first steps and its last one, which say the most."""
        outlook = self.watch_plan.outlook
        steps = [step for step in outlook.steps if step.name != "Fetch"] if outlook else []
        if len(steps) > room:
            steps = [*steps[: room - 1], steps[-1]]
        return [self._line(step.name, step.value) for step in steps]
