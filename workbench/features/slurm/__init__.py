"""Running on a Slurm cluster: one job builds, and another tests."""

from workbench.engine.features import Feature, LauncherSpec
from workbench.features.slurm.options import SlurmOptions

FEATURE = Feature(
    "slurm",
    options=[SlurmOptions],
    launchers=[LauncherSpec("slurm.launcher:SlurmLauncher", lambda recipe: recipe[SlurmOptions].uses_slurm)],
    checks=["slurm"],
)
