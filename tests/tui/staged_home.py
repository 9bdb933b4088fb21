"""A home with something to show on every screen, and the same on every machine."""

import os
import platform
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil

from tests.support.stand_ins import make_wheel
from tests.support.sysfs import GIB, eight_gpus
from tests.tui.staged_runs import NOW, add_runs, add_studies
from workbench.adapters.envs.environment import Environment, EnvSpec
from workbench.adapters.host import load, sensors
from workbench.adapters.host.pythons import Python
from workbench.adapters.host.rocm import Rocm
from workbench.adapters.store.wheels import Store
from workbench.base.checks import error, ok
from workbench.base.process import Step
from workbench.base.settings import Home
from workbench.base.storage import locked, remove_tree
from workbench.engine.planning import planner
from workbench.engine.planning.machine import Machine
from workbench.engine.recipe.reading import load_recipe
from workbench.features.machine import service as machine_service
from workbench.features.machine.model import Examination, Hardware
from workbench.features.machine.screens import machine as machine_screen
from workbench.features.tour.practice.project import write_practice_project
from workbench.tui import load_watch

# Paths show on the screens, so this one is fixed.
ROOT = Path("/tmp/workbench-snapshots")
# By name: the keys that lead there from the screen before, and a text that shows that it has arrived.
SCREENS = {
    "home": ("j j j", "Ready."),
    "home-story": ("tab", "Against run 4"),
    "earlier-wheels": ("tab I", "yesterday"),
    "comparison": ("escape equals_sign", "newly failing"),
    "home-study": ("escape G space tab", "Evidence"),
    "commits": ("tab 1 j", "Pins "),
    "commits-xla": ("l j j", "This is "),
    "help": ("h question_mark", "Mark this commit good"),
    "recipe": ("escape 2", "Ready."),
    "recipe-plan": ("tab", "What r will do"),
    "targets": ("tab j j j enter", "MI300X"),
    "debug-switches": ("escape slash h l o space d u m p s enter", "• on"),
    "tests": ("u 3", "linalg_test.py"),
    "runs": ("4", "at build"),
    "run-testing": ("enter", "GPU 7"),
    "run-building": ("escape j enter", "your edit"),
    "run-failed": ("escape j enter", "does not compile"),
    "bug-report": ("M", "Versions"),
    "run-tests": ("escape escape j enter", "test_total[7]"),
    "results": ("t", "Repeat it with"),
    "run-training": ("escape escape j j j enter", "step time"),
    "dumps": ("H enter j enter", "subtract"),
    "wheels": ("5", "sha256"),
    "machine": ("6", "patchelf"),
    "bisect": ("7", "Good commit"),
    "bisection": ("l enter", "JAX or XLA?"),
    "bisection-report": ("M", "The commit"),
    "matrix": ("escape 8", "JAX commits"),
    "grid": ("l enter", "python 3.12"),
    "tour": ("1 T", "Read the machine"),
    "welcome": ("P", "The practice project"),
}
CHECKS = [error("patchelf", "patchelf is missing.", "workbench doctor --fix"), ok("rocm", "ROCm 7.2.0 at /opt/rocm.")]


@contextmanager
def staged_home(monkeypatch, machine, *, has_gpus=True):
    with locked(ROOT.with_suffix(".lock")), ExitStack() as live_runs:
        remove_tree(ROOT)
        (home := Home(ROOT)).create()
        _stop_the_clock(monkeypatch, live_runs)
        _stage_machine(monkeypatch, machine, has_gpus)
        recipe = load_recipe(write_practice_project(ROOT / "p"))
        made_from = {"jax": "jax@0000000000", "targets": "gfx942"}
        store = Store(home)
        wheels = []
        for run, version in ((4, "0.10.1"), (5, "0.10.2")):
            entry = store.add(f"key{run}", "pjrt", make_wheel(ROOT, "jax-rocm7-pjrt", version), made_from, run=run)
            wheels.append(store.use(entry, "built"))
            os.utime(home.store / f"key{run}/entry.json", (NOW - 7300,) * 2)
        add_runs(home, recipe, wheels, live_runs)
        add_studies(home, recipe)
        spec = EnvSpec("rocm-py3.12", "/envs/rocm/bin/python", Python("/usr/bin/python3", "3.12"), is_ours=True)
        Environment(home, spec).update(wheels=wheels[1:], run=5)
        yield home, recipe
        remove_tree(ROOT)


def _stop_the_clock(monkeypatch, undo):
    undo.callback(time.tzset)
    patch = undo.enter_context(monkeypatch.context())
    patch.setenv("TZ", "UTC")
    time.tzset()
    patch.setattr(time, "time", lambda: NOW)
    # With one reading, a meter's history is always the same.
    patch.setattr(load_watch, "_SECONDS", 3600)


def _stage_machine(monkeypatch, machine, has_gpus):
    monkeypatch.setenv("HOME", str(ROOT))
    monkeypatch.chdir(ROOT)
    machine.gpus(*["gfx942"] * 8 * has_gpus, card="AMD Instinct MI300X")
    monkeypatch.setattr(sensors, "ROOT", eight_gpus(ROOT / "root").root)
    monkeypatch.setattr(sensors, "_user_name", lambda _uid: "dev")
    monkeypatch.setattr(load.LoadMeter, "_cpu_percent", lambda _self: 61.0)
    monkeypatch.setattr(psutil, "cpu_count", lambda: 128)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1024 * GIB, available=640 * GIB))
    monkeypatch.setattr(load.shutil, "disk_usage", lambda _path: SimpleNamespace(total=2000 * GIB, free=700 * GIB))
    monkeypatch.setattr(machine_screen, "examine", lambda *_: Examination(CHECKS, []))
    monkeypatch.setattr(machine_service, "installed_rocms", list)
    monkeypatch.setattr(Machine, "rocm", Rocm(str(machine.rocm), "7.2.0"))
    monkeypatch.setattr(machine_service, "Hardware", _hardware_at_usual_path)
    monkeypatch.setattr(platform, "platform", lambda: "Linux")
    make_plan = planner.make_plan
    monkeypatch.setattr(planner, "make_plan", lambda *given: _as_on_any_machine(make_plan(*given)))


def _hardware_at_usual_path(detection, _rocm, others):
    return Hardware(detection, Rocm("/opt/rocm", "7.2.0"), others)


def _as_on_any_machine(plan):
    plan.steps = [Step("build", "/slot/jax", ["python", "build/build.py", "build", "--wheels=jax-rocm-pjrt"])]
    plan.checks = CHECKS[1:]
    plan.downloads = []
    plan.rocm = None
    plan.env = EnvSpec("practice-py3.12", "/envs/bin/python", Python("/usr/bin/python3", "3.12"), is_ours=True)
    plan.facts["env"] = "practice-py3.12 (Python 3.12)"
    return plan
