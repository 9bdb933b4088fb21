"""The processes of one rank on its node: finding them, taking their stacks, and ending them."""

import signal
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from workbench.adapters.host.containers import labelled, mounted, remove_containers
from workbench.adapters.host.debugger import find_debugger, native_stacks, no_debugger, process_trees
from workbench.adapters.host.rocm import Rocm
from workbench.base.process import Step, signal_group
from workbench.engine.records.folder import RunFolder
from workbench.features.nodes.messages import Ended, Job
from workbench.features.nodes.survey import SCRIPTS

_MARK = "WORKBENCH_RANK_MARK"
_ANSWER_SECONDS = 0.3


class RankProcesses:
    """They are known by a variable, since one in a container, or one whose parent has died, is no child of ours."""

    def __init__(self, job: Job, folder: RunFolder, rank: int) -> None:
        self._mark = f"{job.mark}-{rank}"
        self._container = labelled(job.step.container, self._mark) if job.step.container else None
        self._files = folder.rank_log(rank).with_suffix("")
        self._failure_note = self._files.with_suffix(".failing")
        self._stacks_file = self._files.with_suffix(".stacks")

    def marked(self, step: Step) -> Step:
        """Return the step such that its processes count as this rank's, and run inside/hooks.py."""
        variables = {
            _MARK: self._mark,
            "WORKBENCH_RANK_HOOKS": str(SCRIPTS / "hooks.py"),
            "WORKBENCH_RANK_FILES": str(self._files),
            # A container has no terminal, so its steps would come late and its last words never.
            "PYTHONUNBUFFERED": "1",
        }
        container = mounted(self._container, SCRIPTS, read_only=True) if self._container else None
        return msgspec.structs.replace(step, env=step.env | variables, container=container)

    def _find(self) -> list[psutil.Process]:
        """Return them, oldest first."""
        found = set(psutil.Process().children(recursive=True))
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARK) == self._mark:
                    found.add(process)
        return sorted(found, key=lambda process: (process.create_time(), process.pid))

    def interrupt(self) -> None:
        """Do what Ctrl+C would. The command leads a process group of its own."""
        for child in psutil.Process().children():
            signal_group(child.pid, signal.SIGINT)

    def kill(self) -> None:
        for process in self._find():
            with suppress(psutil.Error):
                process.kill()

    def clear_away(self) -> None:
        """Leave nothing of the rank on its node."""
        self.kill()
        if self._container:
            remove_containers(self._container)
        self._failure_note.unlink(missing_ok=True)
        self._stacks_file.unlink(missing_ok=True)

    def noted_failure(self) -> Ended | None:
        """Return the failure that the program has announced, if any. It may be unable to exit for minutes yet."""
        try:
            return msgspec.json.decode(self._failure_note.read_bytes(), type=Ended)
        except (OSError, ValueError):
            return None

    def _programs(self) -> list[psutil.Process]:
        """Return the processes without the debuggers and container engines among them."""
        found = self._find()
        programs = set(process_trees(process.pid for process in found))
        return [process for process in found if process in programs]

    def python_stacks(self) -> str:
        parts = []
        # They take turns, since they all write to one file.
        for process in self._programs():
            with suppress(psutil.Error, OSError):
                self._stacks_file.write_bytes(b"")
                process.send_signal(signal.SIGURG)
                if stacks := _read_once_written(self._stacks_file):
                    parts.append(f"--- Python stacks of {process.pid} ---\n{stacks}")
                elif process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_DISK_SLEEP):
                    parts.append(f"--- process {process.pid} can't answer: its state is '{process.status()}' ---")
        return "\n".join(parts)

    def native_stacks(self, rocm: Rocm | None) -> str:
        if (debugger := find_debugger(rocm)) is None:
            return no_debugger().message
        return "\n\n".join(native_stacks(debugger, process) for process in self._programs())


def _read_once_written(path: Path) -> str:
    """Return the file's text once it has stopped growing."""
    text = ""
    while True:
        time.sleep(_ANSWER_SECONDS)
        earlier, text = text, path.read_text(errors="replace")
        if text == earlier:
            return text.rstrip()
