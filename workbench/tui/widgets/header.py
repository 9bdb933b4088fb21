"""The two lines at the top: the screens, and the GPUs, ROCm and what is running."""

from typing import TYPE_CHECKING

from rich.style import Style
from rich.text import Text
from textual.widget import Widget

from workbench.base.vocabulary import Backend

if TYPE_CHECKING:
    from workbench.tui.app import WorkbenchApp

TABS = ("commits", "recipe", "tests", "runs", "wheels", "machine", "bisect", "matrix")


class Header(Widget):
    app: "WorkbenchApp"

    def render(self) -> Text:
        app, width = self.app, self.size.width
        tabs = app.paint((" workbench " * (width >= 90), "heading"))
        for number, name in enumerate(TABS, 1):
            look = Style(reverse=True, bold=True) + app.colour("primary") if name == app.current_mode else Style()
            tabs.append(f" {number} {name.capitalize()} ", look + Style.from_meta({"@click": f"app.go('{name}')"}))
        recipe = app.recipe
        mode = " · practice" if recipe.plugin_package == "jax-practice" else ""
        mode += (
            " · CPU backend"
            if recipe.backend == Backend.CPU
            else f" · for {','.join(recipe.gfx)}"
            if recipe.gfx
            else ""
        )
        mode += " · offline" if recipe.is_offline else ""
        machine = app.paint((f" {app.machine_summary}", "muted"), (mode, "accent"))
        activity = app.paint((app.activity(), "primary"), " ")
        # What is going on matters more than the end of the machine's description.
        machine.truncate(max(width - activity.cell_len - 1, width // 3), overflow="ellipsis")
        activity.truncate(width - machine.cell_len - 1, overflow="ellipsis")
        gap = " " * (width - machine.cell_len - activity.cell_len)
        return Text("\n", no_wrap=True).join([tabs, machine + gap + activity])
