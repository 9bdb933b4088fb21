"""Work that outlives its terminal: a numbered folder, and one process that holds that folder's lock while it lives."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from workbench.base.storage import Stored, is_locked, load, save

LOCK = "worker.lock"
OUTPUT = "worker.log"
CANCEL_REQUEST = "cancel"
_BEAT_SECONDS = 5
# Well above the time for which NFS caches a file's attributes.
SILENCE_SECONDS = 150
_HIGHEST = ".highest.json"


class _Highest(Stored, kw_only=True):
    number: int


def numbers_in(parent: Path) -> list[int]:
    """Newest first."""
    with suppress(FileNotFoundError):
        return sorted((int(name) for name in os.listdir(parent) if name.isdecimal() and name.isascii()), reverse=True)
    return []


def claim_number(parent: Path) -> int:
    """Making its folder is what gives a number to one caller alone."""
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
    # When it is noted already, gc works on a full disk too.
    if load(parent / _HIGHEST, _Highest) != highest:
        save(parent / _HIGHEST, highest)


def _highest_number(parent: Path) -> int:
    noted = load(parent / _HIGHEST, _Highest)
    return max([noted.number if noted else 0, *numbers_in(parent)])


def worker_command(target: str, *arguments: str) -> list[str]:
    """Return the command that calls `target`, a `module:function`, with these arguments."""
    return [sys.executable, "-X", "utf8", "-P", "-m", "workbench.worker", target, *arguments]


def spawn(target: str, folder: Path, lock: int, feed: bytes, variables: dict[str, str]) -> None:
    """Call `target(NUMBER, LOCK)` in a new process. `feed` may hold secrets, so it arrives in a file without a name."""
    with tempfile.TemporaryFile() as standard_input, (folder / OUTPUT).open("ab") as output:
        standard_input.write(feed)
        standard_input.seek(0)
        worker = subprocess.Popen(
            worker_command(target, folder.name, str(lock)),
            cwd="/",
            env=os.environ | variables,
            stdin=standard_input,
            stdout=output,
            stderr=output,
            pass_fds=[lock],
            start_new_session=True,
        )
    threading.Thread(target=worker.wait, daemon=True).start()


def take_over(lock: str) -> bytes:
    """In the spawned process, hold the lock that it was given, and return its feed."""
    hold(int(lock))
    return sys.stdin.buffer.read()


def hold(lock: int) -> None:
    def beat() -> None:
        while True:
            with suppress(OSError):
                os.utime(lock)
            time.sleep(_BEAT_SECONDS)

    # A Bazel server that inherited the lock would keep lost work looking alive.
    os.set_inheritable(lock, False)
    threading.Thread(target=beat, daemon=True).start()


def is_alive(folder: Path, host: str) -> bool:
    """Some shared filesystems keep each host's locks apart. A worker elsewhere is then known by its heartbeat."""
    if is_locked(folder / LOCK):
        return True
    with suppress(OSError):
        return host not in ("", os.uname().nodename) and time.time() - (folder / LOCK).stat().st_mtime < SILENCE_SECONDS
    return False
