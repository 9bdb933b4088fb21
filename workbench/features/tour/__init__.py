"""The walkthroughs, and the practice project that they use."""

from workbench.engine.features import ActionSpec, CommandSpec, Feature, HelpSection

FEATURE = Feature(
    "tour",
    commands=[
        CommandSpec(
            "tour",
            "tour.commands:tour",
            HelpSection.START,
            "Learn the workbench by using it, or follow your team's FILE.",
        ),
        CommandSpec(
            "practice", "tour.commands:practice", HelpSection.START, "Write the practice project, which needs no GPU."
        ),
    ],
    actions=[
        ActionSpec(
            id="welcome",
            key="P",
            label="Project",
            in_footer=False,
            target="tour.screens.welcome:welcome",
            help="Start over with the practice project or a repository",
        ),
        ActionSpec(
            id="tour",
            key="T",
            label="Tour",
            in_footer=False,
            target="tour.screens.guide:begin_or_leave",
            help="Begin, leave or resume the tour",
        ),
        ActionSpec(
            id="tour_next",
            key="ctrl+n",
            label="Next step",
            in_footer=False,
            target="tour.screens.guide:next_step",
            help="Go to the tour's next step",
        ),
        ActionSpec(
            id="tour_edit",
            key="E",
            label="Edit",
            in_footer=False,
            target="tour.screens.guide:open_edit",
            help="Open the file of the tour's step in $EDITOR",
        ),
        ActionSpec(
            id="tour_make_edit",
            key="A",
            label="Apply the edit",
            in_footer=False,
            target="tour.screens.guide:make_edit",
            help="Have the tour's edit made for you",
        ),
    ],
    app_extensions=["tour.screens.guide:Guide", "tour.screens.welcome:Welcome"],
)
