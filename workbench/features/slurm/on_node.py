"""What a Slurm job runs: its part of a run, planned again for the node that it is on."""

import os
import sys
import time

import msgspec

from workbench.base import detached
from workbench.base.redaction import note_secrets
from workbench.base.settings import Home
from workbench.base.storage import try_lock
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import stored_plan
from workbench.engine.runs.context import Session
from workbench.engine.runs.stage_loop import carry_out
from workbench.features.slurm.jobs import Job
from workbench.features.slurm.submit import RECIPE_VARIABLE, parts_of


def main() -> int:
    home, part = Home(), sys.argv[2]
    folder = RunFolder(home, int(sys.argv[1]))
    # The submitter holds it until both jobs are written down.
    while (lock := try_lock(folder.lock)) is None:
        time.sleep(0.1)
    detached.hold(lock)
    plan = stored_plan(folder)
    plan.recipe = msgspec.json.decode(os.environ.pop(RECIPE_VARIABLE), type=Recipe)
    note_secrets(plan.recipe.words())
    session = Session(home, folder, plan, Job(os.environ["SLURM_JOB_ID"], part))
    hands_on = part != parts_of(plan.recipe, plan.until)[-1]
    carry_out(session, last_stage="build" if hands_on else plan.until)
    return 0 if session.record.status in ("passed", "queued") else 1


if __name__ == "__main__":
    sys.exit(main())
