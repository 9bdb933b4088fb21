"""What a feature can add to the workbench, and the list of those that this process has.

A manifest names its code by a target such as "launch.commands:plan", which is imported when it is first used. So
`--help` and `runs` need not load what they do not use.
"""

import pkgutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from workbench.base.errors import BadInput
from workbench.engine.recipe.keys import Options, register_keys
from workbench.engine.recipe.model import Recipe


class HelpSection(StrEnum):
    """The headings of `workbench --help`, in their order."""

    START = "Start here"
    BUILD = "Build and test"
    DEBUG = "Run and debug on your wheels"
    STUDIES = "Many runs, one answer"
    RESULTS = "Results"
    MACHINE = "This machine"
    STORE = "Wheels and environments"


@dataclass(frozen=True)
class CommandSpec:
    """`target` is a click command. `help` is the first line of its help, and its docstring is the rest."""

    name: str
    target: str
    section: HelpSection
    help: str


@dataclass(frozen=True)
class ProviderSpec:
    """Makes what workloads need. `planner` is a `ProviderPlanner`, and `stages` is a `ProviderStages`."""

    name: str
    planner: str
    stages: str


@dataclass(frozen=True, kw_only=True)
class WorkloadSpec:
    """What a run does in its last stage. `planner` is a `WorkloadPlanner`, and `runner` is a `WorkloadRunner`."""

    # Its field in a plan's JSON, and its name in a sentence.
    name: str
    title: str
    planner: str
    runner: str
    provider: str
    # None for the one that runs when a recipe selects no other.
    is_selected: Callable[[Recipe], bool] | None
    # It runs one program and fills the record's `command`, and not its `tests`.
    runs_command: bool = False
    # Its keys that may name a repository, which is then resolved and kept like JAX's.
    source_keys: Sequence[str] = ()
    # Whether it may import packages that the user installed by hand, which only the user's environment has.
    may_use_own_packages: Callable[[Recipe], bool] = lambda _recipe: False


@dataclass(frozen=True)
class LauncherSpec:
    """Starts runs elsewhere than on this machine. `target` is a `Launcher`."""

    target: str
    is_selected: Callable[[Recipe], bool]


@dataclass(frozen=True)
class Feature:
    name: str
    options: Sequence[type[Options]] = ()
    commands: Sequence[CommandSpec] = ()
    providers: Sequence[ProviderSpec] = ()
    workloads: Sequence[WorkloadSpec] = ()
    launchers: Sequence[LauncherSpec] = ()
    # Subclasses of `StudyFolder`.
    studies: Sequence[str] = ()
    # Functions of a `Home` and a `Record` that return blocks for the end of that run's report.
    run_notes: Sequence[str] = ()
    # The ids of its checks that can be errors, and so can be overruled.
    checks: Sequence[str] = ()

    def claims(self) -> list[str]:
        """Return the names that no other feature may have."""
        return [
            f"the feature {self.name}",
            *(f"the command {command.name}" for command in self.commands),
            *(f"the provider {provider.name}" for provider in self.providers),
            *(f"the workload {workload.name}" for workload in self.workloads),
        ]


_installed: list[Feature] = []


def install(features: Sequence[Feature]) -> None:
    """Give the engine and the toolkits their features. Each entry point calls this once, before anything else."""
    claims = Counter(claim for feature in features for claim in feature.claims())
    for claim, count in claims.items():
        if count > 1:
            raise ValueError(f"Two features claim {claim}.")
    for feature in features:
        for options in feature.options:
            register_keys(options)
    _installed[:] = features


def installed_features() -> Sequence[Feature]:
    return _installed


def load_target(target: str) -> Any:
    return pkgutil.resolve_name(f"workbench.features.{target}")


def all_workloads() -> list[WorkloadSpec]:
    return [workload for feature in _installed for workload in feature.workloads]


def _selected_workloads(recipe: Recipe) -> list[WorkloadSpec]:
    selected = [workload for workload in all_workloads() if workload.is_selected and workload.is_selected(recipe)]
    return selected or [workload for workload in all_workloads() if workload.is_selected is None]


def workload_of(recipe: Recipe) -> WorkloadSpec:
    workload, *others = _selected_workloads(recipe)
    if others:
        raise BadInput(f"A recipe can't have both {workload.title} and {others[0].title}.", "Leave one out.")
    return workload


def runs_command(recipe: Recipe) -> bool:
    """Return whether the recipe's last stage is one program, in place of tests."""
    return any(workload.runs_command for workload in _selected_workloads(recipe))


def provider_of(workload: WorkloadSpec) -> ProviderSpec:
    return next(spec for feature in _installed for spec in feature.providers if spec.name == workload.provider)
