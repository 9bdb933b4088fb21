"""Reading runs: their list, logs, results, causes and bug reports."""

from workbench.engine.features import CommandSpec, Feature, HelpSection, PageSpec

FEATURE = Feature(
    "history",
    commands=[
        CommandSpec("runs", "history.commands.listing:runs", HelpSection.RESULTS, "List the runs, newest first."),
        CommandSpec("show", "history.commands.run:show", HelpSection.RESULTS, "Show a run: a number, or 'last'."),
        CommandSpec("logs", "history.commands.run:logs", HelpSection.RESULTS, "Print a run's log."),
        CommandSpec(
            "view", "history.commands.viewer:view", HelpSection.RESULTS, "Open a log of any size in the viewer."
        ),
        CommandSpec(
            "explain",
            "history.commands.failures:explain",
            HelpSection.RESULTS,
            "Find the first real error in a log, its likely cause and a fix.",
        ),
        CommandSpec(
            "results",
            "history.commands.failures:results",
            HelpSection.RESULTS,
            "List a run's tests with their outcomes.",
        ),
        CommandSpec(
            "report",
            "history.commands.failures:report",
            HelpSection.RESULTS,
            "Print a Markdown bug report for a run, without secrets.",
        ),
        CommandSpec(
            "keep", "history.commands.listing:keep", HelpSection.RESULTS, "Mark a run, so that gc never removes it."
        ),
    ],
    pages=[
        PageSpec("runs", "history.screens.runs:RunsScreen", key="4"),
        PageSpec("run", "history.screens.run:RunScreen"),
        PageSpec("results", "history.screens.results:ResultsScreen"),
    ],
)
