"""XLA's own tests and tools, built in a Bazel workspace of its own. They need no JAX, wheel or environment."""

import shlex

from workbench.base.vocabulary import StageName
from workbench.engine.features import (
    ANY_RUN_PAGE,
    ActionSpec,
    CommandSpec,
    Feature,
    HelpSection,
    PageSpec,
    ProviderSpec,
    RunHas,
    WorkloadSpec,
)
from workbench.features.jax_tests.options import AFFECTED
from workbench.features.xla_tests.options import XlaTestOptions, XlaToolOptions, describe_tests, selects_xla_tests

FEATURE = Feature(
    "xla_tests",
    options=[XlaTestOptions, XlaToolOptions],
    commands=[
        CommandSpec(
            "tool", "xla_tests.commands:tool", HelpSection.BUILD, "Build and run one of XLA's tools, such as hlo-opt."
        ),
        CommandSpec(
            "clangd",
            "xla_tests.commands:clangd",
            HelpSection.BUILD,
            "Write compile_commands.json for your XLA checkout.",
        ),
    ],
    providers=[
        ProviderSpec(
            "workspace",
            planner="xla_tests.workspace.planning:WorkspacePlanner",
            stages="xla_tests.workspace.stages:WorkspaceStages",
            words="xla_tests.workspace.planning:steps_in_words",
            unused_stages=[StageName.INSTALL, StageName.SMOKE],
            uses_jax=False,
        )
    ],
    workloads=[
        WorkloadSpec(
            name="bazel_tests",
            title="XLA's tests",
            stage_label="test",
            describe=describe_tests,
            planner="xla_tests.planning:XlaTestPlanner",
            runner="xla_tests.running.stage:XlaTestRunner",
            provider="workspace",
            is_selected=selects_xla_tests,
            form_fields=["suite", "test", "keyword", "affected_depth", "skip_gpu_tests"],
            usual_value=AFFECTED,
            page="xla_tests",
        ),
        WorkloadSpec(
            name="xla_tool",
            title="one of XLA's tools",
            stage_label="tool",
            describe=lambda recipe: shlex.join([recipe[XlaToolOptions].xla_tool, *recipe[XlaToolOptions].tool_arg]),
            planner="xla_tests.tools.planning:ToolPlanner",
            runner="xla_tests.tools.stage:ToolRunner",
            provider="workspace",
            is_selected=lambda recipe: bool(recipe[XlaToolOptions].xla_tool),
            form_fields=["xla_tool", "tool_arg"],
            usual_value="hlo-opt",
            runs_command=True,
        ),
    ],
    pages=[PageSpec("xla_tests", "xla_tests.screens:XlaTestsScreen")],
    actions=[
        ActionSpec(
            id="xla_tests",
            key="ctrl+x",
            target="xla_tests.screens:show_xla_tests",
            help="Choose among XLA's own tests",
            pages=["tests"],
            label="XLA's tests",
        ),
        ActionSpec(
            id="again_with_logs",
            key="ctrl+l",
            target="xla_tests.screens:again_with_logs",
            help="Repeat this test, or the first failed one, with XLA's logs",
            pages=[ANY_RUN_PAGE],
            label="Logs",
            in_footer=False,
            when=RunHas.FAILED_TESTS,
        ),
        ActionSpec(
            id="again_with_flags",
            key="ctrl+o",
            target="xla_tests.screens:again_with_flags",
            help="Repeat this test, or the first failed one, with other XLA flags",
            pages=[ANY_RUN_PAGE],
            label="Other flags",
            in_footer=False,
            when=RunHas.FAILED_TESTS,
        ),
    ],
    suggestions={"xla_tool": "xla_tests.service:suggest_tools"},
)
