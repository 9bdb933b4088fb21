"""The message and the files of the commit under the cursor."""

from functools import partial
from typing import NamedTuple

from textual.containers import Horizontal

from workbench.adapters.sources import history
from workbench.adapters.sources.history import Commit
from workbench.adapters.sources.kept import ChangedFile, files_of_commit, uncommitted_files
from workbench.adapters.sources.repository import Repository
from workbench.adapters.upstream.pins import Pin
from workbench.base.text import counted, one_line
from workbench.features.commits.chosen import PINNED_ROW, WORKING_TREE
from workbench.tui.drawing import changed_file_lines
from workbench.tui.host import Hosted
from workbench.tui.poller import Poller
from workbench.tui.widgets.pane import Fitted, Pane

_LONGEST_MESSAGE = 4000
_FILES_SHOWN = 200


class Subject(NamedTuple):
    repository: Repository
    commit: Commit
    # Sentences to put before the message.
    facts: list[str]
    # For a commit of XLA: what the chosen JAX pins.
    pin: Pin | None


def _read(subject: Subject) -> tuple[str, list[ChangedFile]]:
    repository, commit, facts, pin = subject
    if commit is PINNED_ROW:
        now = f"Now {pin.repo} at {pin.commit}." if pin else ""
        return f"Each JAX commit names the XLA that it builds with.\n{now}", []
    if commit is WORKING_TREE:
        files = uncommitted_files(repository)
        return f"{repository.path}, copied as each run starts.\n{'' if files else 'It has no edits now.'}", files
    if pin:
        facts = [*facts, f"This is {history.distance_from_pin(repository, commit.commit, pin.commit)}."]
    message = repository.text("show", "--no-patch", "--no-show-signature", "--format=%B", commit.commit)
    return f"{' '.join(facts)}\n{message[:_LONGEST_MESSAGE]}".strip(), files_of_commit(repository, commit.commit)


class Details(Hosted, Horizontal):
    def __init__(self) -> None:
        self._message = Pane(id="message")
        self._files = Pane(id="files")
        super().__init__(self._message, self._files, id="details")
        self._subject: Subject | None = None
        self._poller = Poller(self, self._read_subject, self._show, self._message.show_failure)

    def show_subject(self, subject: Subject | None) -> None:
        if subject == self._subject and not (subject and subject.commit is WORKING_TREE):
            return
        self._subject = subject
        heading = (
            f"{subject.commit.commit[:12]}  {subject.commit.date[:10]}  {subject.commit.author}" if subject else ""
        )
        self._message.border_title = self.host.paint(one_line(heading))
        self._poller.restart()

    def _read_subject(self) -> tuple[str, list[ChangedFile]]:
        return _read(self._subject) if self._subject else ("", [])

    def _show(self, found: tuple[str, list[ChangedFile]]) -> None:
        message, files = found
        self._message.update(self.host.paint(message))
        self._files.border_title = counted(len(files), "file") if files else "No files"
        self._files.update(Fitted(partial(changed_file_lines, self.host, files[:_FILES_SHOWN])))
