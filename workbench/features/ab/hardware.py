"""Keeping both sides on the same hardware, from the first run to the last."""

from collections.abc import Sequence
from functools import cached_property

from workbench.adapters.host.detect import any_count, interchangeable_gpus
from workbench.base.settings import Home
from workbench.base.text import counted
from workbench.base.vocabulary import Backend, Status
from workbench.engine.planning.machine import Machine
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.launcher import launcher_for
from workbench.engine.records.record import Record
from workbench.engine.runs.gpus import StudyLease, idle_gpus
from workbench.features.ab.model import Experiment
from workbench.features.slurm.options import SlurmOptions


class Hardware:
    def __init__(self, home: Home, name: str, experiment: Experiment, recipes: Sequence[Recipe]) -> None:
        self._home = home
        self._experiment = experiment
        self._lease = StudyLease(home, name)
        # A scheduler gives each job its GPUs.
        self._recipes = [
            recipe for recipe in recipes if recipe.backend == Backend.ROCM and not launcher_for(recipe).runs_elsewhere
        ]

    def take(self) -> str:
        """Lease the GPUs of both sides. Return what has to be waited for, or "" once they are held."""
        if self._lease.is_held or not self._recipes:
            return ""
        experiment = self._experiment
        wanted = max(any_count(recipe.gpus) or 0 for recipe in self._recipes)
        if wanted and not experiment.gpus:
            idle = idle_gpus(self._home, interchangeable_gpus(self._machine.detection.gpus, wanted))
            if len(idle) < wanted:
                return counted(wanted, "idle GPU")
            experiment.gpus = [str(gpu.index) for gpu in idle[:wanted]]
        return self._lease.take([gpu for machine in self._machines for gpu in machine.gpus])

    @cached_property
    def _machine(self) -> Machine:
        return Machine(self._home, self._recipes[0])

    @cached_property
    def _machines(self) -> list[Machine]:
        """Each side's, once `any:N` has been settled."""
        return [Machine(self._home, self.place(recipe)) for recipe in self._recipes]

    def make_way_for(self, record: Record) -> None:
        """Let go while a run of ours waits, since a run that waits for these GPUs may hold what it needs."""
        if record.status == Status.QUEUED and record.waiting_for:
            self._lease.release()

    def release(self) -> None:
        self._lease.release()

    def place(self, recipe: Recipe) -> Recipe:
        """Return the recipe with the very GPUs or nodes of the earlier runs."""
        experiment, slurm = self._experiment, recipe[SlurmOptions]
        if experiment.nodes and slurm.uses_slurm:
            return recipe.replace(slurm_test=[*slurm.slurm_test, f"--nodelist={experiment.nodes}"])
        if experiment.gpus and (wanted := any_count(recipe.gpus)):
            return recipe.replace(gpus=experiment.gpus[:wanted])
        return recipe

    def note_nodes(self, record: Record) -> None:
        if record.recipe[SlurmOptions].uses_slurm and not self._experiment.nodes:
            self._experiment.nodes = (record.variables or {}).get("SLURM_JOB_NODELIST", "")
