"""Makes the README's screenshot from a real run of the practice project: python docs/screenshot.py"""

import asyncio
import re
import tempfile
from pathlib import Path

from workbench.adapters.bazel.server import stop_servers_under
from workbench.base.settings import Home
from workbench.base.storage import remove_tree
from workbench.engine.recipe.reading import load_recipe, override
from workbench.engine.records.folder import RunFolder
from workbench.features.tour.practice.project import write_practice_project
from workbench.registry import install_features
from workbench.tui.app import WorkbenchApp


async def take(home: Home) -> str:
    recipe = load_recipe(write_practice_project(home.data / "practice"))
    app = WorkbenchApp(home, recipe)
    async with app.run_test(size=(110, 27)) as pilot:
        for number, jax in enumerate(("known-good", "known-bad"), 1):
            app.use_recipe(override(recipe, {"jax": jax, "retries": 0}, home.data))
            await pilot.press("r")
            while (record := RunFolder(home, number).read()) is None or record.is_live:
                await asyncio.sleep(0.5)
        await pilot.pause(3)
        # The picture fetches no font, and takes the reader's own.
        picture = re.sub(r"@font-face \{.*?\}\s*", "", app.export_screenshot(title="workbench"), flags=re.DOTALL)
        return picture.replace("<svg ", '<svg xml:space="preserve" ', 1)


if __name__ == "__main__":
    install_features()
    scratch = Home(Path(tempfile.mkdtemp()))
    try:
        Path(__file__).with_suffix(".svg").write_text(asyncio.run(take(scratch)))
    finally:
        stop_servers_under(scratch.build)
        remove_tree(scratch.data)
