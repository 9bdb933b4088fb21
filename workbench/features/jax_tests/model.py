"""The part of a plan that says which of JAX's tests run, and how."""

import msgspec

from workbench.adapters.testing.runner import Job


class JaxTestPlan(msgspec.Struct):
    tests: Job | None = None
