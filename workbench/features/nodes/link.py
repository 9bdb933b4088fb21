"""The supervisor's end of the line to the keepers."""

import queue
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress

from workbench.base.errors import NotReady
from workbench.base.json_values import encode
from workbench.features.nodes.messages import Event, FrameReader, Job, Order

_EXIT_SECONDS = 5


class Link:
    """Starts `argv`, which is srun with the keepers, or else one keeper by itself."""

    def __init__(self, argv: list[str], variables: Mapping[str, str]) -> None:
        try:
            self._process = subprocess.Popen(
                argv,
                cwd="/",
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise NotReady(f"Can't start {argv[0]}: {error.strerror}.", "Check that the nodes have it.") from None
        self.is_open = True
        # It is bounded, so that ranks that print faster than the log is written have to wait.
        self._heard: queue.Queue[tuple[int, Event] | str | None] = queue.Queue(maxsize=1000)
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self._process.stdout
        frames = FrameReader()
        for line in self._process.stdout:
            if heard := frames.read(line.decode(errors="replace").rstrip("\n")):
                self._heard.put(heard)
        self._heard.put(None)

    def send(self, message: Job | Order) -> None:
        """Send a message to every keeper that is left."""
        assert self._process.stdin
        with suppress(OSError, ValueError):
            self._process.stdin.write(encode(message) + b"\n")
            self._process.stdin.flush()

    def receive(self, seconds: float) -> tuple[int, Event] | str | None:
        """Return the next event with its rank, or the next line of srun's own, or None if none comes in time."""
        try:
            heard = self._heard.get(timeout=seconds)
        except queue.Empty:
            return None
        if heard is None:
            self.is_open = False
        return heard

    def close(self) -> None:
        """End srun, which would wait for a lost node for ever. On SIGTERM it has Slurm kill the whole step."""
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        for end in (self._process.terminate, self._process.kill):
            try:
                self._process.wait(_EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                end()
