"""Makes the manual's pictures from real runs: python docs/pictures/make.py"""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

from textual.pilot import Pilot

from workbench.adapters.bazel.server import stop_servers_under
from workbench.base.settings import Home
from workbench.base.storage import remove_tree
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe, override
from workbench.engine.records.folder import RunFolder
from workbench.features.tour.practice.project import write_practice_project
from workbench.registry import install_features
from workbench.tui.app import WorkbenchApp

_SIZE = (132, 34)
_SETTLE_SECONDS = 2
# Each of these takes the compiler some seconds, so that the build can be seen at work.
_SLOW_FILES = ("parser", "layout", "fusion", "scheduler", "emitter", "autotuner")
_SLOW_SOURCE = '#include <regex>\nbool {name}() {{ return std::regex_match("a", std::regex("a")); }}\n'
# JAX 0.11.1 takes far longer than 0.11.0 to stack a scan's results.
_SCAN = """
import time, jax

@jax.jit
def running_sum(x):
    return jax.lax.scan(lambda total, each: (total + each, total), 0.0, x)[1]

x = jax.numpy.ones(2000)
for step in range(50):
    began = time.perf_counter()
    running_sum(x).block_until_ready()
    print(f"completed step: {step}, seconds: {time.perf_counter() - began:.7f}")
"""


class Photographer:
    def __init__(self, app: WorkbenchApp, pilot: Pilot[None]) -> None:
        self._app = app
        self._pilot = pilot
        self._runs = 0

    async def take(self, name: str, *keys: str) -> None:
        await self._pilot.press(*keys)
        self._app.clear_notifications()
        await asyncio.sleep(_SETTLE_SECONDS)
        # The picture fetches no font, and takes the reader's own.
        picture = re.sub(r"@font-face \{.*?\}\s*", "", self._app.export_screenshot(title="workbench"), flags=re.DOTALL)
        Path(__file__).with_name(f"{name}.svg").write_text(picture.replace("<svg ", '<svg xml:space="preserve" ', 1))

    async def start(self, recipe: Recipe) -> RunFolder:
        self._app.use_recipe(recipe)
        await self._pilot.press("0", "r")
        self._runs += 1
        return RunFolder(self._app.home, self._runs)


async def _until_ended(run: RunFolder) -> None:
    while (record := run.read()) is None or record.is_live:
        await asyncio.sleep(0.5)


async def _until_compiling(run: RunFolder) -> None:
    while not ((record := run.read()) and record.progress and "; 3s" in "".join(record.progress.lines)):
        if record and not record.is_live:
            raise SystemExit("The build ended before its picture was taken.")
        await asyncio.sleep(0.1)


async def make_pictures(home: Home, project: Path) -> None:
    pinned = load_recipe(write_practice_project(project))
    own_xla = override(pinned, {"xla": "./xla"}, project)
    reduce = project / "xla/xla/runtime/reduce.cc"
    app = WorkbenchApp(home, pinned)
    async with app.run_test(size=_SIZE) as pilot:
        photographer = Photographer(app, pilot)
        for recipe in (override(pinned, {"jax": "known-good"}, project), pinned):
            await _until_ended(await photographer.start(recipe))
        slow_files = [reduce.with_name(f"{name}.cc") for name in _SLOW_FILES]
        for file in slow_files:
            file.write_text(_SLOW_SOURCE.format(name=file.stem))
        run = await photographer.start(own_xla)
        await _until_compiling(run)
        await photographer.take("run", "w")
        await _until_ended(run)
        for file in slow_files:
            file.unlink()
        source = reduce.read_text()
        for old, new in (("double total", "duble total"), ("", ""), ("size = x.size()", "size = x.size() / 2 * 2")):
            reduce.write_text(source.replace(old, new))
            await _until_ended(await photographer.start(own_xla))
        await asyncio.sleep(_SETTLE_SECONDS)
        await photographer.take("results", "t")
        await photographer.take("home", "0")
        await photographer.take("commits", "1", "j", "j")
        await photographer.take("recipe", "2")
        await asyncio.to_thread(_compare_two_releases, home, project.parent)
        await photographer.take("ab", "0", "g", "enter")


def _compare_two_releases(home: Home, folder: Path) -> None:
    (folder / "scan.py").write_text(_SCAN)
    sides = ["--a=prebuilt_version=0.11.0", "--b=prebuilt_version=0.11.1"]
    command = [sys.executable, "-m", "workbench", "ab", "--backend=cpu", *sides, "--", "python", "scan.py"]
    subprocess.run(command, cwd=folder, env=os.environ | {"WORKBENCH_HOME": str(home.data)}, check=False)


if __name__ == "__main__":
    install_features()
    # This path shows in the pictures.
    user = Path("/tmp/demo")
    user.mkdir()
    # The screens then show the project as ~/practice.
    os.environ["HOME"] = str(user)
    scratch = Home(user / "workbench")
    try:
        asyncio.run(make_pictures(scratch, user / "practice"))
    finally:
        stop_servers_under(scratch.build)
        remove_tree(user)
