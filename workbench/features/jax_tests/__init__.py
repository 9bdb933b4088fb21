"""JAX's own tests as a run's workload. They run unless the recipe selects another."""

from workbench.engine.features import Feature, PageSpec, WorkloadSpec
from workbench.features.jax_tests.options import JaxTestOptions

FEATURE = Feature(
    "jax_tests",
    options=[JaxTestOptions],
    workloads=[
        WorkloadSpec(
            name="tests",
            title="tests",
            stage_label="test",
            describe=lambda recipe: recipe[JaxTestOptions].describe(),
            planner="jax_tests.planning:JaxTestPlanner",
            runner="jax_tests.stage:JaxTestRunner",
            provider="environment",
            is_selected=None,
            form_fields=["test", "suite", "keyword"],
            may_use_own_packages=lambda recipe: bool(recipe[JaxTestOptions].pytest_option),
        )
    ],
    pages=[PageSpec("tests", "jax_tests.screens:TestsScreen", key="3")],
    suggestions={"suite": "jax_tests.service:suggest_suites"},
    chosen_on={"test": "tests"},
)
