"""Kills workers at random moments: python -m tests.support.kills HOME COUNT [SEED]"""

import random
import sys
import tempfile
import time
import zipfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.command_line import wait_until
from tests.support.practice import ADD, Practice
from workbench.adapters.bazel.server import stop_servers_under
from workbench.adapters.store.wheels import Store
from workbench.base.settings import Home
from workbench.base.storage import file_sha256
from workbench.base.vocabulary import StageName
from workbench.engine.records.folder import RunFolder, list_runs
from workbench.registry import install_features


def kill_and_recover(practice, count, seed):
    """Kill `count` runs, each stage in its turn, and check the home after each. Return the kills by stage."""
    dice = random.Random(seed)
    home = Home(Path(practice.home))
    source = (practice.xla.path / ADD).read_text()
    flags = ["--xla", practice.xla, "--test=tests/linalg_test.py"]
    kills = Counter()
    stage_seconds = {}
    for attempt in range(10 * count):
        # A new symbol makes a new wheel, so that every stage has its work to do.
        practice.xla.write({ADD: f"{source}int attempt_{seed}_{attempt};\n"})
        if stage_seconds:
            stage = list(StageName)[kills.total() % len(StageName)]
            delay = dice.random() * stage_seconds[stage]
            folder = RunFolder(home, practice.run(*flags, "--detach")["id"])
            # Half of the kills take the worker's commands too, as a crash of the machine would.
            if killed_in := _kill(folder, stage, delay, with_commands=dice.random() < 0.5):
                kills[killed_in] += 1
            _assert_nothing_is_running_or_damaged(home)
        record = practice.run(*flags)
        assert record["tests"]["passed"] == 4
        # The second run is the first with a warm Bazel and environment.
        if attempt == 1:
            stage_seconds = {stage["name"]: stage["seconds"] for stage in record["stages"]}
        if kills.total() == count:
            return kills
    raise AssertionError(f"only {kills.total()} kills landed")


def _assert_nothing_is_running_or_damaged(home):
    assert not [record.id for record in list_runs(home) if record.is_live]
    store = Store(home)
    for entry in store.entries():
        if not entry.prebuilt:
            assert file_sha256(store.file(entry)) == entry.sha256
            assert zipfile.ZipFile(store.file(entry)).testzip() is None


def _kill(folder, stage, delay, *, with_commands):
    """Kill a run `delay` seconds into `stage`. Return the stage that the kill landed in, or None if it was too late."""
    while (record := folder.record()).is_live and record.stages[list(StageName).index(stage)].status == "pending":
        time.sleep(0.005)
    time.sleep(delay)
    with suppress(psutil.NoSuchProcess):
        worker = psutil.Process(record.pid)
        commands = worker.children(recursive=True) if with_commands else []
        for process in [worker, *commands]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    wait_until(lambda: not folder.record().is_live, 10)
    record = folder.record()
    assert record.status in ("lost", "passed"), record.error
    return record.current_stage.name if record.status == "lost" else None


if __name__ == "__main__":
    install_features()
    root = Path(sys.argv[1]).absolute()
    seed = int(sys.argv[3]) if len(sys.argv) > 3 else 0
    try:
        with tempfile.TemporaryDirectory() as scratch:
            print(kill_and_recover(Practice(root, Path(scratch)), int(sys.argv[2]), seed))
    finally:
        stop_servers_under(root / "cache/build")
