"""This machine: its GPUs, what it lacks, and the self-test."""

from workbench.engine.features import CommandSpec, Feature, HelpSection, PageSpec

FEATURE = Feature(
    "machine",
    commands=[
        CommandSpec(
            "gpus",
            "machine.commands:gpus",
            HelpSection.MACHINE,
            "List the GPUs, and the gfx targets that a build would use.",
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
    pages=[PageSpec("machine", "machine.screens:MachineScreen", key="6")],
)
