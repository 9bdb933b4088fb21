"""Browsing the histories of JAX and XLA, with their pins."""

from workbench.engine.features import CommandSpec, Feature, HelpSection, PageSpec

FEATURE = Feature(
    "commits",
    commands=[
        CommandSpec(
            "commits",
            "commits.commands:commits",
            HelpSection.START,
            "List commits, each with the XLA commit that it pins.",
        ),
    ],
    pages=[PageSpec("commits", "commits.screens.commits:CommitsScreen", key="1")],
    suggestions={"jax": "commits.service:suggest_jax", "xla": "commits.service:suggest_xla"},
)
