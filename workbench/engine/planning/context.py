"""What the provider and the workload plan with, and what the planner asks of each."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

from workbench.adapters.sources.remotes import ProgressCallback
from workbench.adapters.sources.tree import Tree
from workbench.adapters.sources.vault import Vault
from workbench.adapters.upstream.layouts import Layout, probe_layout
from workbench.adapters.wheels.metadata import Wheel
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName, stages_until
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.needs import Needs, SourceNeeds
from workbench.engine.planning.python_choice import Condition
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan, Resolved


@dataclass
class PlanContext:
    machine: Machine
    vault: Vault
    until: StageName
    resolved: Resolved
    progress: ProgressCallback
    # What the run asks of the machine. Add to it, and it is checked.
    needs: Needs
    # Without it, stored wheels are built again.
    reuse: bool
    # The wheels that an earlier job of this run has built.
    built_wheels: list[Wheel] | None

    @property
    def home(self) -> Home:
        return self.machine.home

    @property
    def recipe(self) -> Recipe:
        return self.machine.recipe

    def reaches(self, stage: StageName) -> bool:
        return stage in stages_until(self.until)

    @cached_property
    def jax_tree(self) -> Tree | None:
        jax = self.resolved.jax
        return self.vault.tree(jax) if jax and jax.tree else None

    @cached_property
    def layout(self) -> Layout | None:
        """The build layout of JAX's source, or without that of rocm-jax's."""
        if self.jax_tree:
            return probe_layout(self.jax_tree.read)
        plugin_repo = self.resolved.plugin_repo
        return probe_layout(self.vault.tree(plugin_repo).read) if plugin_repo else None


class ProviderPlanner(ABC):
    """Plans the stages before the last: it builds and installs what the workload needs."""

    @abstractmethod
    def source_needs(self, recipe: Recipe) -> SourceNeeds:
        """Return what it builds, which decides the sources that are resolved."""

    @abstractmethod
    def python_conditions(self, context: PlanContext) -> list[Condition]: ...

    @abstractmethod
    def plan(self, context: PlanContext, plan: Plan) -> None:
        """Add its section, steps, checks and facts to `plan`."""


class WorkloadPlanner(ABC):
    """Plans the last stage."""

    # Whether it needs JAX's source even when nothing is built from that.
    reads_jax_source = False

    def last_stage(self, recipe: Recipe, until: StageName) -> StageName:
        """Return the stage that the run ends with. Raise BadInput for a recipe that it can't run."""
        return until

    def python_conditions(self, context: PlanContext) -> list[Condition]:
        return []

    def note_needs(self, context: PlanContext) -> None:
        """Change `context.needs` where it asks more or less of the machine than is usual."""
        return

    @abstractmethod
    def plan(self, context: PlanContext, plan: Plan) -> None:
        """Add its section, steps, checks and facts to `plan`, and set the plan's `selection`."""
