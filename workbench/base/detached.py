"""Work that outlives its terminal: a numbered folder, and one process that holds that folder's lock while it lives."""

import os
import pkgutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from workbench.base.storage import Stored, is_locked, load, save

LOCK = "worker.lock"
OUTPUT = "worker.log"
CANCEL_REQUEST = "cancel"
_HEARTBEAT_SECONDS = 5
# A worker on another host is lost after this long without a heartbeat. NFS caches file times for much less.
SILENCE_SECONDS = 150
_HIGHEST = ".highest.json"
# By target, the channel to a process that is waiting to be given such work.
_waiting_workers: dict[str, socket.socket] = {}


class _Highest(Stored, kw_only=True):
    number: int


def numbers_in(parent: Path) -> list[int]:
    """Return the numbers of the folders in `parent`, newest first."""
    try:
        names = os.listdir(parent)
    except FileNotFoundError:
        return []
    return sorted((int(name) for name in names if name.isdecimal() and name.isascii()), reverse=True)


def claim_number(parent: Path) -> int:
    """Make the next numbered folder in `parent`, and return its number. No two callers get the same one."""
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in count(_highest_number(parent) + 1):
        with suppress(FileExistsError):
            (parent / str(number)).mkdir()
            break
    # A full disk is reported by what comes next, and gc notes the number again before it removes anything.
    with suppress(OSError):
        note_highest_number(parent)
    return number


def note_highest_number(parent: Path) -> None:
    """Write down the highest number so far, so that it is not given out again once its folder is removed."""
    highest = _Highest(number=_highest_number(parent))
    # Writing only a new number lets gc work on a full disk.
    if load(parent / _HIGHEST, _Highest) != highest:
        save(parent / _HIGHEST, highest)


def _highest_number(parent: Path) -> int:
    noted = load(parent / _HIGHEST, _Highest)
    return max([noted.number if noted else 0, *numbers_in(parent)])


def worker_command(target: str, *arguments: str) -> list[str]:
    """Return the command that calls `target`, a `module:function`, with these arguments."""
    return [sys.executable, "-X", "utf8", "-P", "-m", "workbench.worker", target, *arguments]


def spawn(target: str, folder: Path, lock: int, feed: bytes, variables: dict[str, str]) -> None:
    """Call `target(NUMBER, LOCK)` in a new process that outlives this one, with `feed` as its input."""
    # `feed` may hold secrets, so it goes through a file that has no name.
    with tempfile.TemporaryFile() as standard_input, (folder / OUTPUT).open("ab") as output:
        standard_input.write(feed)
        standard_input.seek(0)
        if channel := _waiting_workers.pop(target, None):
            # One that has died meanwhile is replaced below.
            with suppress(ConnectionError):
                socket.send_fds(channel, [folder.name.encode()], [standard_input.fileno(), output.fileno(), lock])
                return
        command = worker_command(target, folder.name, str(lock))
        _start(command, variables, standard_input.fileno(), output.fileno(), [lock])


def _start(command: list[str], variables: dict[str, str], standard_input: int, output: int, kept: list[int]) -> None:
    worker = subprocess.Popen(
        command,
        cwd="/",
        env=os.environ | variables,
        stdin=standard_input,
        stdout=output,
        stderr=output,
        pass_fds=kept,
        start_new_session=True,
    )
    # Waiting keeps the worker from lingering as a zombie under a long-lived parent, such as the app.
    threading.Thread(target=worker.wait, daemon=True).start()


@contextmanager
def worker_in_waiting(target: str, variables: dict[str, str], others: Sequence[str] = ()) -> Iterator[None]:
    """Start the process for the next `spawn` of `target` now, so that it does its imports while the caller plans.

    It also imports the `others`, which are named as `target` is.
    """
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            command = worker_command(f"{__name__}:wait_for_work", target, *others)
            _start(command, variables, theirs.fileno(), subprocess.DEVNULL, [])
        _waiting_workers[target] = ours
        try:
            yield
        finally:
            _waiting_workers.pop(target, None)


def wait_for_work(target: str, *others: str) -> None:
    """Be the process of `worker_in_waiting`. It ends at once if its starter goes without giving it work."""
    work = pkgutil.resolve_name(target)
    for other in others:
        pkgutil.resolve_name(other)
    with socket.socket(fileno=os.dup(0)) as channel:
        number, descriptors, _flags, _address = socket.recv_fds(channel, 64, maxfds=3)
    if not number:
        return
    standard_input, output, lock = descriptors
    for given, standard in ((standard_input, 0), (output, 1), (output, 2)):
        os.dup2(given, standard)
    os.close(standard_input)
    os.close(output)
    work(number.decode(), str(lock))


def take_over(lock: str) -> bytes:
    """In a spawned process, hold the lock that it was given, and return its input."""
    hold(int(lock))
    return sys.stdin.buffer.read()


def hold(lock: int) -> None:
    """Keep the lock with this descriptor for the life of the process, and touch its file as a heartbeat."""

    def touch_forever() -> None:
        while True:
            with suppress(OSError):
                os.utime(lock)
            time.sleep(_HEARTBEAT_SECONDS)

    # A Bazel server that inherited the lock would keep lost work looking alive.
    os.set_inheritable(lock, False)
    threading.Thread(target=touch_forever, daemon=True).start()


def is_alive(folder: Path, host: str) -> bool:
    """Return whether the worker of `folder`, which was started on `host`, is still running."""
    if is_locked(folder / LOCK):
        return True
    if not host or host == os.uname().nodename:
        return False
    # Some shared filesystems keep each host's locks apart, so a worker on another host is known by its heartbeat.
    try:
        last_heartbeat = (folder / LOCK).stat().st_mtime
    except OSError:
        return False
    return time.time() - last_heartbeat < SILENCE_SECONDS
