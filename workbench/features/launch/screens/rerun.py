"""The keys that repeat a run from its page."""

from workbench.base.errors import BadInput
from workbench.engine.records.plan import Plan
from workbench.features.launch.service import plan_rerun
from workbench.tui.pages.run import RunPage


def rerun(page: RunPage) -> None:
    host = page.host
    folder = page.folder
    host.start_run(lambda: plan_rerun(host.home, folder))


def rerun_failed(page: RunPage) -> None:
    host = page.host
    folder = page.folder
    # To a walkthrough, this is a rerun too.
    host.actions_taken.add("rerun")
    host.start_run(lambda: plan_rerun(host.home, folder, only_failed=True))


def rerun_with_fix(page: RunPage) -> None:
    host = page.host
    folder = page.folder
    host.start_run(lambda: plan_rerun(host.home, folder, with_fix=True))


def rerun_test(page: RunPage) -> None:
    host = page.host
    folder = page.folder

    def plan() -> Plan:
        if (test := page.find_test()) is None:
            raise BadInput(f"Run {folder.id} has no failed test.", "Press t, and move to the test that you want.")
        return plan_rerun(host.home, folder, only_test=test.pytest_id)

    host.start_run(plan)
