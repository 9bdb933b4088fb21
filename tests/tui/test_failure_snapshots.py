"""The page of a training that died on several ranks. WORKBENCH_UPDATE_SNAPSHOTS=1 writes its pictures anew."""

import pytest

from tests.support.user import using
from tests.tui.staged_home import staged_home
from tests.tui.test_snapshots import IS_UPDATING, SNAPSHOTS, picture_once_it_is
from workbench.adapters.logs.diagnosis import diagnose
from workbench.adapters.logs.situation import Situation
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import CommandResult, Failure
from workbench.tui.app import WorkbenchApp

LOST_PEER = (
    "F0930 12:00:09.5 7 client.h:9] Terminating process because the JAX distributed service detected fatal errors."
)
ENDING = f"""\
0: {LOST_PEER}
2: Kernel Name: loop_add_fusion
2: Memory access fault by GPU node-3 on address 0x7f00. Reason: Unknown.
1: {LOST_PEER}
3: {LOST_PEER}
"""


@pytest.mark.process
@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
async def test_the_page_names_the_rank_the_cause_and_the_keys(size, monkeypatch, machine):
    with staged_home(monkeypatch, machine) as (home, recipe):
        folder = RunFolder(home, 2)
        folder.log.write_text(folder.log.read_text() + ENDING)
        folder.steps.unlink()
        record = folder.record()
        record.status = record.stages[-1].status = "failed"
        record.command, record.error = CommandResult([], -6), Failure("The command ended with signal SIGABRT.", "")
        record.findings = diagnose(folder.log, situation=Situation(settings={"set_env": []}))
        folder.write(record)

        app = WorkbenchApp(home, recipe)
        async with using(app, "Runs (8)", size) as user:
            app.show_run(record)
            await user.sees("Rank 2: A GPU kernel read or wrote outside its memory")
            await user.sees("$ Fix with AMD_SERIALIZE_KERNEL=3  Q Lab")
            file = SNAPSHOTS / f"{size[0]}x{size[1]}/run-died.txt"
            expected = file.read_text() if file.exists() else ""
            found = await picture_once_it_is(app, expected, seconds=1.5 if IS_UPDATING else 15)
    if IS_UPDATING:
        file.write_text(found)
    assert found == file.read_text()
