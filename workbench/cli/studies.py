"""Staying with a study on the command line."""

from collections.abc import Iterator
from contextlib import contextmanager

from workbench.cli.output import say
from workbench.engine.studies.control import cancel_study
from workbench.engine.studies.folder import S, StudyFolder


@contextmanager
def cancelling_on_ctrl_c(folder: StudyFolder[S]) -> Iterator[None]:
    """Cancel the study if the user interrupts the block. The command then goes on, to print what was found."""
    try:
        yield
    except KeyboardInterrupt:
        say("\nCancelling…", err=True)
        cancel_study(folder)
