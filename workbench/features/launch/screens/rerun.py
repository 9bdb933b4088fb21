"""The keys that repeat a run from its page."""

from workbench.features.launch.service import plan_rerun
from workbench.tui.pages.run import RunPage


def rerun(page: RunPage) -> None:
    host = page.host
    host.start_run(lambda: plan_rerun(host.home, page.folder, only_failed=False))


def rerun_failed(page: RunPage) -> None:
    host = page.host
    # To a walkthrough, this is a rerun too.
    host.actions_taken.add("rerun")
    host.start_run(lambda: plan_rerun(host.home, page.folder, only_failed=True))
