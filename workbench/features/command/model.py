"""The part of a plan that holds the last stage's command."""

import msgspec

from workbench.base.process import Step


class CommandPlan(msgspec.Struct):
    command: Step | None = None
