"""Finding the profile files in a folder, and reading one of any format."""

import codecs
import gzip
import zlib
from collections import defaultdict
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from workbench.base.errors import BadInput
from workbench.features.trace.recording import Damaged, Foreign, Recording
from workbench.features.trace.trace_json import read_trace_json

XPLANE = "*.xplane.pb"
# JAX writes one profile in several of these forms. The first is the only one that is never cut short.
FORMS = (XPLANE, "*.trace.json.gz", "*.trace.json", "perfetto_trace.json.gz")
WHAT_IS_TAKEN = "Give a .xplane.pb, a .trace.json.gz, a folder that holds one, or a run that had --profile."
_GZIP_MAGIC = b"\x1f\x8b"


class Found(NamedTuple):
    files: list[Path]
    # Earlier captures of the same hosts.
    older: list[Path]


def find_profiles(folder: Path) -> Found:
    """Return one file for each process or host that left a profile under `folder`."""
    captures: defaultdict[Path, list[Path]] = defaultdict(list)
    for path in _best_forms(folder):
        # JAX writes LOG_FOLDER/plugins/profile/DATE_AND_TIME/HOST.xplane.pb for each capture.
        is_capture = log_folder_of(path) is not None
        captures[path.parent.parent / path.name if is_capture else path].append(path)
    newest = [paths[-1] for paths in captures.values()]
    return Found(newest, [path for paths in captures.values() for path in paths[:-1]])


def log_folder_of(file: Path) -> Path | None:
    """Return the folder that was given to JAX's profiler, if the file still lies where JAX put it."""
    file = file.absolute()
    return file.parents[3] if file.parts[-4:-2] == ("plugins", "profile") else None


def _best_forms(folder: Path) -> list[Path]:
    by_folder: defaultdict[Path, list[Path]] = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        if any(fnmatch(path.name, form) for form in FORMS) and path.is_file():
            by_folder[path.parent].append(path)
    best = []
    for paths in by_folder.values():
        form = next(form for form in FORMS if any(fnmatch(path.name, form) for path in paths))
        best += [path for path in paths if fnmatch(path.name, form)]
    return best


def read_recording(path: Path) -> Recording:
    """Read a file by what it holds, whatever its name."""
    again = "Copy it again, or profile again. A process that is killed leaves no whole profile."
    try:
        content = path.read_bytes()
        if content.startswith(_GZIP_MAGIC):
            content = gzip.decompress(content)
        if not content or content.isspace():
            raise BadInput(f"{path} is empty.", again)
        return _read_content(content)
    except (Damaged, EOFError, gzip.BadGzipFile, zlib.error):
        raise BadInput(f"{path} is cut short or damaged.", again) from None
    except Foreign:
        raise BadInput(f"{path} is not a profile.", WHAT_IS_TAKEN) from None
    except OSError as error:
        raise BadInput(f"{path} can't be read: {error.strerror}.", WHAT_IS_TAKEN) from None


def _read_content(content: bytes) -> Recording:
    # Only this format needs protobuf, which takes a while to import.
    from workbench.features.trace.xplane import read_xplane

    content = content.removeprefix(codecs.BOM_UTF8)
    if not content[:100].lstrip().startswith((b"{", b"[")):
        return read_xplane(content)
    try:
        return read_trace_json(content)
    except Foreign:
        # An xplane begins with a newline's byte and a length, which can look like the start of JSON.
        return read_xplane(content)
