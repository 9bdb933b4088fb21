"""This machine: its GPUs, what it lacks, and the self-test."""

from workbench.engine.features import ActionSpec, CommandSpec, Feature, HelpSection, PageSpec

FEATURE = Feature(
    "machine",
    commands=[
        CommandSpec(
            "gpus",
            "machine.commands:gpus",
            HelpSection.MACHINE,
            "List the GPUs, their load and users, and the gfx targets to build for.",
        ),
        CommandSpec(
            "doctor", "machine.commands:doctor", HelpSection.MACHINE, "Check that this machine has what a run needs."
        ),
        CommandSpec(
            "image",
            "machine.commands:image",
            HelpSection.MACHINE,
            "Make upstream's manylinux image now, and print its name.",
        ),
        CommandSpec(
            "selftest",
            "machine.commands:selftest",
            HelpSection.MACHINE,
            "Try the whole path on this machine, and write a report.",
        ),
    ],
    pages=[PageSpec("machine", "machine.screens.machine:MachineScreen", key="6")],
    actions=[
        ActionSpec(
            id="fix",
            key="f",
            target="machine.screens.fixing:fix",
            help="Apply the fix of the first check that has one",
            pages=["home", "recipe", "machine"],
            label="Fix",
            in_footer=False,
        )
    ],
    suggestions={
        "backend": "machine.suggestions:backends",
        "gfx": "machine.suggestions:targets",
        "each_gfx": "machine.suggestions:targets",
        "gpus": "machine.suggestions:gpus",
        "rocm": "machine.suggestions:rocms",
        "each_rocm": "machine.suggestions:rocms",
        "python": "machine.suggestions:pythons",
        "each_python": "machine.suggestions:pythons",
    },
)
