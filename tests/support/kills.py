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
    """Each stage takes its turn. Every other kill takes the worker's commands too, as a crash of the machine would."""
    dice, home, hit = random.Random(seed), Home(Path(practice.home)), Counter()
    source, flags = (practice.xla.path / ADD).read_text(), ["--xla", practice.xla, "--test=tests/linalg_test.py"]
    lengths = {}
    for attempt in range(10 * count):
        # A new symbol makes a new wheel, so that every stage has its work to do.
        practice.xla.write({ADD: f"{source}int attempt_{seed}_{attempt};\n"})
        if lengths:
            stage = list(StageName)[hit.total() % len(StageName)]
            if killed_in := _kill(
                home, practice, flags, stage, dice.random() * lengths[stage], whole=dice.random() < 0.5
            ):
                hit[killed_in] += 1
            assert not [record.id for record in list_runs(home) if record.is_live]
            for entry in (entry for entry in Store(home).entries() if not entry.prebuilt):
                wheel = Store(home).file(entry)
                assert file_sha256(wheel) == entry.sha256
                assert zipfile.ZipFile(wheel).testzip() is None
        record = practice.run(*flags)
        assert record["tests"]["passed"] == 4
        if attempt == 1:
            lengths = {stage["name"]: stage["seconds"] for stage in record["stages"]}
        if hit.total() == count:
            return hit
    raise AssertionError(f"only {hit.total()} kills landed")


def _kill(home, practice, flags, stage, delay, *, whole):
    """The stage that the kill landed in, or None if the run had ended."""
    folder = RunFolder(home, practice.run(*flags, "--detach")["id"])
    while (record := folder.record()).is_live and record.stages[list(StageName).index(stage)].status == "pending":
        time.sleep(0.002)
    time.sleep(delay)
    with suppress(psutil.NoSuchProcess):
        worker = psutil.Process(record.pid)
        for process in [worker, *(worker.children(recursive=True) if whole else [])]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    record = wait_until(lambda: not folder.record().is_live and folder.record(), 10)
    assert record.status in ("lost", "passed"), record.error
    return record.current_stage.name if record.status == "lost" else None


if __name__ == "__main__":
    install_features()
    root = Path(sys.argv[1]).absolute()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            print(kill_and_recover(Practice(root, Path(scratch)), int(sys.argv[2]), int([*sys.argv, 0][3])))
    finally:
        stop_servers_under(root / "cache/build")
