"""The part of a plan that says where each wheel comes from."""

import msgspec

from workbench.adapters.bazel.build import Build
from workbench.adapters.sources.source import Source
from workbench.adapters.store.prebuilt import Prebuilt
from workbench.base.process import Step
from workbench.base.vocabulary import Origin, WheelKind


class PlannedWheel(msgspec.Struct):
    kind: WheelKind
    origin: Origin
    layout: str | None
    sources: dict[str, Source]
    package: str
    version: str
    key: str = ""
    prebuilt: Prebuilt | None = None
    # Ids of workarounds that go into a copy of the prebuilt wheel.
    workarounds: list[str] = []


class WheelsPlan(msgspec.Struct, kw_only=True):
    wheels: list[PlannedWheel]
    # The packages of the user's own Python that are used as they are.
    kept: list[PlannedWheel] = []
    # The stable folder that builds run in, and the programs to link into its bin.
    slot: str
    links: dict[str, str] = {}
    builds: list[Build] = []
    is_full_build: bool = False
    smoke: Step | None = None

    @property
    def prebuilt_version(self) -> str:
        """The release that the wheels from an index have, if there are any."""
        fetched = [wheel.prebuilt for wheel in self.wheels if wheel.prebuilt]
        return next((wheel.version for wheel in fetched if not wheel.file and not wheel.is_private), "")
