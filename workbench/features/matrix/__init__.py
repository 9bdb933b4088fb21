"""One recipe over several JAX commits, Pythons, ROCms and targets."""

from workbench.engine.features import CommandSpec, Feature, HelpSection, PageSpec, StudySpec
from workbench.features.matrix.options import MatrixOptions

FEATURE = Feature(
    "matrix",
    options=[MatrixOptions],
    commands=[
        CommandSpec(
            "matrix",
            "matrix.commands:matrix",
            HelpSection.STUDIES,
            "Run a recipe over JAX commits, Pythons, ROCms and targets.",
        ),
        CommandSpec("grid", "matrix.commands:grid", HelpSection.STUDIES, "Show a matrix's results."),
    ],
    studies=[
        StudySpec(noun="matrix", folder="matrix.model:MatrixFolder", page="grid", summary="matrix.report:summary")
    ],
    pages=[PageSpec("matrix", "matrix.screens:MatrixScreen", key="8"), PageSpec("grid", "matrix.screens:GridScreen")],
)
