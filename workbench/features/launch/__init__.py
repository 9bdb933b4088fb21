"""Opening the app, and planning, starting, repeating and stopping runs."""

from workbench.engine.features import ANY_RUN_PAGE, ActionSpec, CommandSpec, Feature, HelpSection, PageSpec, RunHas

FEATURE = Feature(
    "launch",
    commands=[
        CommandSpec("open", "launch.commands.app:open_", HelpSection.START, "Open the app on a recipe."),
        CommandSpec(
            "completion",
            "launch.commands.completion:completion",
            HelpSection.START,
            "Print the script that completes commands in your shell.",
        ),
        CommandSpec(
            "plan",
            "launch.commands.runs:plan",
            HelpSection.BUILD,
            "Show the commits, checks and exact commands of a run.",
        ),
        CommandSpec(
            "run", "launch.commands.runs:run", HelpSection.BUILD, "Build, install, and run the tests or a command."
        ),
        CommandSpec(
            "rerun",
            "launch.commands.runs:rerun",
            HelpSection.BUILD,
            "Repeat a run with the very same sources, edits included.",
        ),
        CommandSpec(
            "wait", "launch.commands.live:wait", HelpSection.BUILD, "Wait for a run to end, and exit as it did."
        ),
        CommandSpec("cancel", "launch.commands.live:cancel", HelpSection.BUILD, "Stop a run. Bazel stays warm."),
    ],
    pages=[PageSpec("recipe", "launch.screens.recipe:RecipeScreen", key="2")],
    actions=[
        ActionSpec(
            id="rerun",
            key="R",
            target="launch.screens.rerun:rerun",
            help="Repeat the run with the very same sources",
            pages=[ANY_RUN_PAGE],
            label="Rerun",
            when=RunHas.ENDED,
        ),
        ActionSpec(
            id="rerun_failed",
            key="F",
            target="launch.screens.rerun:rerun_failed",
            help="Repeat only the tests that failed",
            pages=[ANY_RUN_PAGE],
            label="Rerun failed",
            when=RunHas.FAILED_TESTS,
        ),
        ActionSpec(
            id="rerun_with_fix",
            key="dollar_sign",
            target="launch.screens.rerun:rerun_with_fix",
            help="Repeat the run with the setting that may cure its failure",
            pages=[ANY_RUN_PAGE],
            label="Fix and rerun",
            in_footer=False,
            when=RunHas.FAILED,
        ),
        ActionSpec(
            id="rerun_test",
            key="full_stop",
            target="launch.screens.rerun:rerun_test",
            help="Repeat only this test, or the first one that failed",
            pages=[ANY_RUN_PAGE],
            label="Only this test again",
            is_about_test=True,
            when=RunHas.FAILED_TESTS,
        ),
    ],
)
