"""Reading runs: their list, logs, results, causes and bug reports."""

from workbench.engine.features import ANY_RUN_PAGE, ActionSpec, CommandSpec, Feature, HelpSection, PageSpec, RunHas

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
        PageSpec("run", "history.screens.run:RunScreen", shows_run=True),
        PageSpec("results", "history.screens.results:ResultsScreen", shows_run=True),
    ],
    actions=[
        ActionSpec(
            id="tests",
            key="t",
            target="history.screens.actions:show_tests",
            help="Show the run's tests and their results",
            pages=["home", "runs", "run"],
            label="Tests",
            when=RunHas.TESTS,
        ),
        ActionSpec(
            id="cancel",
            key="c",
            target="history.screens.actions:cancel",
            help="Cancel the run",
            pages=[ANY_RUN_PAGE],
            label="Cancel",
            when=RunHas.NOT_ENDED,
        ),
        ActionSpec(
            id="edit",
            key="o",
            target="history.screens.actions:edit",
            help="Open the failed test or the compile error in $EDITOR",
            pages=[ANY_RUN_PAGE],
            label="Editor",
            is_about_test=True,
            in_footer=False,
        ),
        ActionSpec(
            id="report",
            key="M",
            target="history.screens.actions:write_report",
            help="Write a bug report, and copy it",
            pages=[ANY_RUN_PAGE],
            label="Markdown report",
            in_footer=False,
        ),
    ],
)
