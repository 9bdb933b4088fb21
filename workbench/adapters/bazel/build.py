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
    # The source that each folder must hold, with the pin's patches and any workarounds applied.
    checkouts: dict[str, Source]
    step: Step
    # The folders in which to look for the wheels. The first is emptied before the build.
    outputs: list[str]
    may_hold_stale_wheels: bool = False
    output_base: str = ""
    # All that can make Bazel start over. It is kept to tell the next build what has changed.
    settings: dict[str, str] = {}
    made_from: dict[str, str] = {}
    outside: Outside = Outside()
