"""The recipe keys that send a run to Slurm."""

from workbench.engine.recipe.keys import Group, ListKey, Options, SwitchKey
from workbench.features.nodes.options import NodeOptions


class SlurmOptions(Options):
    GROUP = Group.PLACE

    slurm = SwitchKey(
        56, "", "Submit to Slurm: one job builds, and another tests.", label="Use Slurm", is_personal=True
    )
    slurm_build = ListKey(
        57,
        "OPT",
        "An sbatch option for the build job, such as --partition=cpu.",
        label="Build job",
        is_free_text=True,
        is_personal=True,
    )
    slurm_test = ListKey(
        58,
        "OPT",
        "An sbatch option for the test job. {gfx} stands for the target.",
        label="Test job",
        is_free_text=True,
        is_personal=True,
    )

    @property
    def asks_for_jobs(self) -> bool:
        return self.slurm or bool(self.slurm_build or self.slurm_test)

    @property
    def uses_slurm(self) -> bool:
        """Ranks need Slurm too, but an allocation that the user is in will do for them."""
        return self.asks_for_jobs or NodeOptions(self.values).is_distributed
