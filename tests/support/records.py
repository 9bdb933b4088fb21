"""Runs and wheels that are written straight into a home."""

import time

from tests.support.stand_ins import make_wheel
from workbench.adapters.store.wheels import Store
from workbench.base import detached
from workbench.base.storage import digest
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record, Stage


def add_run(home, days_old=0, status="passed", **fields):
    folder = RunFolder(home, detached.claim_number(home.runs))
    then = time.time() - days_old * 86_400
    usual = {"recipe": Recipe(), "until": "build", "sources": {}, "stages": [Stage("build", status)]}
    finished = None if status in ("queued", "running") else then
    folder.log.write_text(f"ERROR: the log of run {folder.id}\n")
    folder.write(Record(id=folder.id, status=status, created=then, finished=finished, **usual | fields))
    return folder


def add_wheel(home, name):
    store = Store(home)
    made = make_wheel(home.cache, name, "1")
    return store.use(store.add(digest(name), "pjrt", made, {}, run=None), "built")


def make_newer(file):
    file.write_text(file.read_text().replace('"format":1', '"format":99', 1))
