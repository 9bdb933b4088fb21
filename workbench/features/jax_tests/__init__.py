"""JAX's own tests as a run's workload. They run unless the recipe selects another."""

from workbench.engine.features import Feature, WorkloadSpec
from workbench.features.jax_tests.options import TestOptions

FEATURE = Feature(
    "jax_tests",
    options=[TestOptions],
    workloads=[
        WorkloadSpec(
            name="tests",
            title="tests",
            planner="jax_tests.planning:TestsPlanner",
            runner="jax_tests.stage:TestsRunner",
            provider="environment",
            is_selected=None,
            may_use_own_packages=lambda recipe: bool(recipe[TestOptions].pytest_option),
        )
    ],
)
