"""Opening the app, and planning, starting, repeating and stopping runs."""

from workbench.engine.features import ActionSpec, CommandSpec, Feature, HelpSection, PageSpec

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
            pages=["run"],
        ),
        ActionSpec(
            id="rerun_failed",
            key="F",
            target="launch.screens.rerun:rerun_failed",
            help="Repeat only the tests that failed",
            pages=["run"],
        ),
    ],
)
