"""Changing a file in a copy of a wheel. Installed files are never edited, since uv hard-links them."""

import base64
import hashlib
import re
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path

from workbench.adapters.wheels.metadata import dist_info, open_wheel


def repack(wheel: Path, folder: Path, replacements: Mapping[str, bytes]) -> Path:
    """Write a copy of the wheel into `folder`, with new contents for some of its files, and return its path."""
    copy = folder / wheel.name
    with open_wheel(wheel) as old, zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        record_name = dist_info(old, "RECORD")
        record = _updated_record(old.read(record_name).decode(), replacements)
        new_contents = {**replacements, record_name: record.encode()}
        for member in old.infolist():
            if member.filename in new_contents:
                new.writestr(member, new_contents[member.filename])
            else:
                with old.open(member) as source, new.open(member, "w", force_zip64=True) as target:
                    shutil.copyfileobj(source, target, 1 << 20)
    return copy


def _updated_record(record: str, replacements: Mapping[str, bytes]) -> str:
    """Return the wheel's RECORD with the checksums and sizes of the new contents."""
    for name, content in replacements.items():
        checksum = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        line = f"{name},sha256={checksum},{len(content)}"
        record = re.sub(rf"^{re.escape(name)},[^\r\n]*", line, record, flags=re.MULTILINE)
    return record
