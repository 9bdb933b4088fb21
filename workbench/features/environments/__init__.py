"""Entering, switching and verifying environments, and freeing space."""

from workbench.engine.features import ANY_RUN_PAGE, ActionSpec, CommandSpec, Feature, HelpSection, PageSpec

FEATURE = Feature(
    "environments",
    commands=[
        CommandSpec(
            "exec",
            "environments.commands.enter:exec_",
            HelpSection.DEBUG,
            "Run a command in an environment, and exit as it does.",
        ),
        CommandSpec(
            "shell",
            "environments.commands.enter:shell",
            HelpSection.DEBUG,
            "Open a shell in an environment, where pip and uv keep its wheels.",
        ),
        CommandSpec(
            "verify",
            "environments.commands.enter:verify",
            HelpSection.DEBUG,
            "Check the installed files against the environment's wheels.",
        ),
        CommandSpec(
            "gdb", "environments.commands.enter:gdb", HelpSection.DEBUG, "Open gdb, or rocgdb, on a test or a command."
        ),
        CommandSpec(
            "stack",
            "environments.commands.stack:stack",
            HelpSection.DEBUG,
            "Print the native stacks of a run that seems to hang.",
        ),
        CommandSpec(
            "wheels",
            "environments.commands.inventory:wheels",
            HelpSection.STORE,
            "List the stored wheels, and which environments use them.",
        ),
        CommandSpec(
            "envs",
            "environments.commands.inventory:envs",
            HelpSection.STORE,
            "List the environments, and the wheels in them.",
        ),
        CommandSpec(
            "switch",
            "environments.commands.store:switch",
            HelpSection.STORE,
            "Give an environment an earlier run's wheels, without building.",
        ),
        CommandSpec(
            "inspect",
            "environments.commands.store:inspect",
            HelpSection.STORE,
            "Show a wheel's gfx targets, GPU compiler, needed libraries and debug info.",
        ),
        CommandSpec(
            "gc",
            "environments.commands.store:gc",
            HelpSection.STORE,
            "Free space: wheels and Bazel's caches, and on request old runs.",
        ),
    ],
    pages=[PageSpec("wheels", "environments.screens.wheels:WheelsScreen", key="5")],
    actions=[
        ActionSpec(
            id="go_back",
            key="I",
            target="environments.screens.changing:go_back",
            help="Go back to the wheels of an earlier run",
            pages=[ANY_RUN_PAGE],
            label="Install",
            in_footer=False,
        ),
        ActionSpec(
            id="stacks",
            key="ctrl+t",
            target="environments.screens.debugging:show_stacks",
            help="Take the native stacks of a run that seems to hang",
            pages=[ANY_RUN_PAGE],
            label="Stacks",
            in_footer=False,
        ),
        ActionSpec(
            id="debug",
            key="D",
            target="environments.screens.debugging:debug",
            help="Open gdb on this test, the first failed one, or the command",
            pages=[ANY_RUN_PAGE],
            label="Debug",
            is_about_test=True,
            in_footer=False,
        ),
    ],
)
