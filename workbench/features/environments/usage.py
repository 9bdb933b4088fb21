"""Which wheels and build folders the environments, the live runs and the studies need, so that gc leaves them."""

import math
import re

import msgspec

from workbench.adapters.envs.environment import EnvState
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.storage import load_problems
from workbench.engine.records.folder import RunFolder, recorded_runs
from workbench.engine.records.plan import stored_plan
from workbench.engine.studies.folder import study_kinds
from workbench.features.environments.inventory import wheel_users
from workbench.features.wheels.model import WheelsPlan

_STORE_KEY = re.compile(r"\b[0-9a-f]{24}\b")


class Usage(msgspec.Struct):
    """Who needs what. Each text names a user, such as "run 7", and is empty when there is none."""

    # By store key, and by the build folder's path.
    wheels: dict[str, str] = {}
    slots: dict[str, str] = {}
    # One of the live runs, and when the first of them began.
    live_run: str = ""
    live_since: float = math.inf
    # A user whose record can't be read.
    may_use_any_wheel: str = ""
    may_use_any_slot: str = ""


def find_usage(home: Home) -> Usage:
    usage = Usage()
    for key, environments in wheel_users(home, with_previous=True).items():
        usage.wheels[key] = f"the environment '{environments[0]}'"
    for file in load_problems(home.envs.glob("*/env.json"), EnvState):
        usage.may_use_any_wheel = f"the environment '{file.parent.name}', whose record can't be read"
    for folder in recorded_runs(home):
        record = folder.read()
        if record is None:
            _add_unreadable_run(usage, folder)
        elif record.is_live:
            _add_live_run(usage, folder, record.created)
            usage.wheels |= {wheel.key: f"run {folder.id}" for wheel in record.wheels}
    _add_studies(usage, home)
    return usage


def _add_studies(usage: Usage, home: Home) -> None:
    for kind in study_kinds():
        for study in kind.all(home):
            for number in study.runs_with_needed_wheels():
                if record := RunFolder(home, number).read():
                    usage.wheels |= {wheel.key: record.study for wheel in record.wheels}


def _add_live_run(usage: Usage, folder: RunFolder, created: float) -> None:
    user = f"run {folder.id}"
    usage.live_run = usage.live_run or user
    usage.live_since = min(usage.live_since, created)
    try:
        planned = stored_plan(folder)[WheelsPlan]
    except BadInput:
        usage.may_use_any_wheel = usage.may_use_any_slot = f"{user}, whose plan can't be read"
        return
    usage.wheels |= {wheel.key: user for wheel in planned.wheels}
    if planned.builds:
        usage.slots[planned.slot] = user


def _add_unreadable_run(usage: Usage, folder: RunFolder) -> None:
    """Keep every wheel that the run's files name, and take it for live while it has a worker or a Slurm job."""
    user = f"run {folder.id}, whose record can't be read"
    for file in (folder.record_file, folder.plan_file):
        try:
            keys = _STORE_KEY.findall(file.read_text(errors="replace"))
        except FileNotFoundError:
            continue
        except OSError:
            usage.may_use_any_wheel = user
            continue
        usage.wheels |= dict.fromkeys(keys, user)
    if folder.may_be_live():
        _add_live_run(usage, folder, created=0)
