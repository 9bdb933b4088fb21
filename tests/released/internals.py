"""The only part of these tests that reaches into the Python modules. It follows them when they move.

The recorder runs this file with the release's Python, in the user's `work` folder: internals.py facts|use-the-app
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from unittest import mock

import msgspec

from workbench.adapters.host import resources, tools
from workbench.base.redaction import public_json
from workbench.base.settings import Home, Settings
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe, override
from workbench.features.tour.commands import state_on_tour
from workbench.features.tour.service import Tour
from workbench.features.wheels.model import WheelsPlan
from workbench.registry import install_features
from workbench.tui.app import WorkbenchApp

BUILDS = {
    "jaxlib for the CPU": {"build": "jaxlib", "backend": "cpu"},
    "all for ROCm": {"gfx": "gfx942,gfx90a", "rocm_major": 7},
    "own XLA, and options": {"xla": "team/xla@main", "gfx": "gfx942", "rocm_major": 7, "bazel_option": ["--copt=-O1"]},
    "another plugin": {"plugin_package": "jax-practice", "backend": "cpu"},
}


def defaults():
    """The default of each recipe key and each setting, in their order."""
    return {"recipe": {name: key.default for name, key in KEYS.items()}, "settings": msgspec.structs.asdict(Settings())}


def settings():
    return msgspec.structs.asdict(Home().settings)


def stored_recipe(file):
    """The text that a recipe file is stored as, and that bisections and matrices are found again by."""
    return public_json(load_recipe(Path(file).absolute())).decode()


def store_keys():
    """The keys of the wheels of `BUILDS`, on one made-up machine that has no ROCm and no bazelrc."""
    with (
        mock.patch.dict(os.environ, HOME=os.getcwd()),
        mock.patch.object(Machine, "rocm", None),
        mock.patch.object(resources, "platform_identity", return_value="a platform"),
        mock.patch.object(tools, "find_host_compiler", return_value="/usr/bin/gcc"),
        mock.patch.object(tools, "compiler_fingerprint", return_value="a compiler"),
    ):
        keys = {}
        for name, flags in BUILDS.items():
            recipe = override(Recipe(), {"jax": "team/jax@main", "python": "3.12", **flags}, Path.cwd())
            keys[name] = {wheel.kind: wheel.key for wheel in make_plan(Home(), recipe, "build")[WheelsPlan].wheels}
        return keys


def app(walkthrough=None):
    """The app as `workbench` opens it, or with a file as `workbench tour` does. The tour's own file is ""."""
    home = Home()
    if walkthrough is None:
        return WorkbenchApp(home)
    return WorkbenchApp(home, state=state_on_tour(Tour(home, walkthrough)))


async def use_the_app():
    """Stop part of the way through the tour and the team's walkthrough, then leave run 2 open in the team's theme."""
    for walkthrough, steps in (("", 2), (os.path.abspath("walkthrough.toml"), 1)):
        async with app(walkthrough).run_test() as pilot:
            await pilot.press(*["ctrl+n"] * steps, "T")
    async with WorkbenchApp(Home(), load_recipe(Path("recipe.toml").absolute())).run_test() as pilot:
        pilot.app.theme = "team"
        pilot.app.open_run(2)
        await pilot.pause(1)


install_features()
if __name__ == "__main__" and sys.argv[1] == "use-the-app":
    asyncio.run(use_the_app())
elif __name__ == "__main__":
    facts = {"defaults": defaults(), "settings": settings(), "store_keys": store_keys()}
    print(json.dumps(facts | {"stored_recipe": stored_recipe("every_key.toml")}))
