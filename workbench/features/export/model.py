"""What an export says of itself in versions.json, which is also what `export --json` prints."""

import msgspec

from workbench.base.storage import Stored
from workbench.base.vocabulary import StageName, Status, WheelKind


class ExportedSource(msgspec.Struct):
    commit: str
    edited: bool


class ExportedWheel(msgspec.Struct):
    kind: WheelKind
    name: str
    version: str
    # Relative to the export's folder.
    file: str
    sha256: str
    # The platform tag that the wheel's libraries really allow. None for a wheel that was not audited.
    fits: str | None


class Export(Stored, kw_only=True):
    status: Status
    until: StageName
    python: str
    rocm: str
    targets: list[str]
    sources: dict[str, ExportedSource]
    wheels: list[ExportedWheel]
    warnings: list[str]
