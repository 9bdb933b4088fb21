"""One planned build."""

import msgspec

from workbench.adapters.bazel.outside import Outside
from workbench.adapters.sources.source import Source
from workbench.base.process import Step
from workbench.base.vocabulary import WheelKind


class Build(msgspec.Struct):
    """One command that makes some of the wheels."""

    name: str
    kinds: list[WheelKind]
    # By folder, what it must hold: a source with the pin's patches and any workarounds on.
    checkouts: dict[str, Source]
    step: Step
    # Where to look for the wheels. The first is emptied before the build.
    outputs: list[str]
    may_hold_stale_wheels: bool = False
    output_base: str = ""
    # All that can make Bazel start over, to tell the next build what changed.
    settings: dict[str, str] = {}
    made_from: dict[str, str] = {}
    outside: Outside = Outside()
