"""A log as people hand it over: packed, piped, or saved by PowerShell."""

import bz2
import gzip
import io
import json
import lzma
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput

STANDARD_INPUT = Path("/dev/stdin")
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_OTHER_ARCHIVES = (".zip", ".zst", ".7z", ".tar", ".tgz")
_UNPACK_IT = "Unpack the log first, or pipe it into: workbench explain -"


@contextmanager
def as_plain_file(path: Path) -> Iterator[Path]:
    """Yield the log as a UTF-8 file in which one can seek. That is a copy, unless the log is such a file already."""
    if path.suffix in _OTHER_ARCHIVES or path.stem.endswith(".tar"):
        raise BadInput(f"{path} is an archive.", _UNPACK_IT)
    with _OPENERS.get(path.suffix, open)(path, "rb") as source:
        with _reading(path):
            encoding = json.detect_encoding(source.peek(4)[:4].lstrip(b"\0"))
        if path.is_file() and path.suffix not in _OPENERS and encoding.startswith("utf-8"):
            yield path
            return
        with tempfile.NamedTemporaryFile("w") as copy:
            with _reading(path):
                shutil.copyfileobj(io.TextIOWrapper(source, encoding, errors="replace", newline=""), copy)
                copy.flush()
            yield Path(copy.name)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise BadInput(f"Can't read all of {path}: {error}.", _UNPACK_IT) from None
