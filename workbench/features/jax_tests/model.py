"""The part of a plan that says which of JAX's tests run, and how."""

import msgspec

from workbench.adapters.testing.job import TestJob


class JaxTestPlan(msgspec.Struct):
    tests: TestJob | None = None
