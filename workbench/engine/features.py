"""What a feature can add to the workbench, and the list of those that this process has.

A manifest names its code by a target such as "launch.commands:plan", which is imported when it is first used. So
`--help` and `runs` need not load what they do not use.
"""

import pkgutil
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any

from msgspec import Struct

from workbench.adapters.logs.rules import use_added_files
from workbench.base.errors import BadInput
from workbench.base.vocabulary import StageName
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


class CommandSpec(Struct, frozen=True):
    """`target` is a click command. `help` is the first line of its help, and its docstring is the rest."""

    name: str
    target: str
    section: HelpSection
    help: str


class ProviderSpec(Struct, frozen=True):
    """Makes what workloads need. `planner` is a `ProviderPlanner`, and `stages` is a `ProviderStages`."""

    name: str
    planner: str
    stages: str
    # A function of a `Plan` that returns what the provider will do, as `Fact`s such as "Build: plugin, pjrt".
    words: str
    # The stages that it has no use for, and that its runs go without.
    unused_stages: Sequence[StageName] = ()
    # Otherwise it builds XLA by itself.
    uses_jax: bool = True


class WorkloadSpec(Struct, frozen=True, kw_only=True):
    """What a run does in its last stage. `planner` is a `WorkloadPlanner`, and `runner` is a `WorkloadRunner`."""

    # Its field in a plan's JSON, and its name in a sentence.
    name: str
    title: str
    # What screens call its stage, which in JSON is always "test".
    stage_label: str
    # Returns what a recipe runs, in a few words such as "2 test files".
    describe: Callable[[Recipe], str]
    planner: str
    runner: str
    provider: str
    # None for the one that runs when a recipe selects no other.
    is_selected: Callable[[Recipe], bool] | None
    # The keys that the form shows while it is chosen. The first one selects it.
    form_fields: Sequence[str]
    # The value that choosing it in the form gives to that key. Without one, the user is asked.
    usual_value: str = ""
    # The values that choosing it in the form gives to other keys.
    also_sets: Mapping[str, str] = {}
    # It runs one program and fills the record's `command`, and not its `tests`.
    runs_command: bool = False
    # The page on which its tests are chosen, if that is not the tab of the usual workload.
    page: str = ""
    # Its keys that may name a repository, which is then resolved and kept like JAX's.
    source_keys: Sequence[str] = ()
    # Whether it may import packages that the user installed by hand, which only the user's environment has.
    may_use_own_packages: Callable[[Recipe], bool] = lambda _recipe: False


class LauncherSpec(Struct, frozen=True):
    """Starts runs elsewhere than on this machine. `target` is a `Launcher`."""

    target: str
    is_selected: Callable[[Recipe], bool]


class PageSpec(Struct, frozen=True):
    """A screen of the app. `target` is a `Page`, and `id` is its name in walkthroughs and in the app's saved state."""

    id: str
    target: str
    # A page with a key is a tab. Any other is opened from another page.
    key: str = ""
    # It is a `RunPage`, and so gets the actions that are for `ANY_RUN_PAGE`.
    shows_run: bool = False


# Among an action's `pages`: each page that shows a run, or has one selected.
ANY_RUN_PAGE = "any run"


class RunHas(StrEnum):
    """What a run must have for the footer to offer an action on it."""

    ANYTHING = "anything"
    NOT_ENDED = "not ended"
    ENDED = "ended"
    FAILED = "failed"
    # A command or a module that failed, or a test that crashed.
    FAILED_PROGRAM = "failed program"
    TESTS = "tests"
    FAILED_TESTS = "failed tests"
    WHEELS = "wheels"
    DUMPS = "dumps"
    RANKS = "ranks"
    PROFILE = "profile"
    SIZED_PROGRAMS = "sized programs"


class ActionSpec(Struct, frozen=True, kw_only=True):
    """A key that a feature adds to the app, or to pages of other features. `id` is its name in walkthroughs."""

    id: str
    key: str
    # A function of the page, or of the app if there are no `pages`.
    target: str
    help: str
    pages: Sequence[str] = ()
    # A word or two. Wherever a key is used, its label starts with the same word.
    label: str
    # Otherwise only the help and the palette list it.
    in_footer: bool = True
    when: RunHas = RunHas.ANYTHING
    # Wherever a failed test is shown, its key is named beside it.
    is_about_test: bool = False

    def claims(self) -> list[str]:
        places = [f"the page {page}" for page in self.pages] or ["the app"]
        return [f"{name} in {place}" for place in places for name in (f"the action {self.id}", f"the key {self.key}")]


class StudySpec(Struct, frozen=True, kw_only=True):
    """A series of runs with one answer. `folder` is a subclass of `StudyFolder`."""

    # As in that class, and at the start of its runs' `study`.
    noun: str
    folder: str
    # The id of the `StudyPage` that follows one of them.
    page: str
    # A function of a `Home` and such a study that returns a `StudySummary`.
    summary: str


class Feature(Struct, frozen=True):
    name: str
    options: Sequence[type[Options]] = ()
    commands: Sequence[CommandSpec] = ()
    providers: Sequence[ProviderSpec] = ()
    workloads: Sequence[WorkloadSpec] = ()
    launchers: Sequence[LauncherSpec] = ()
    studies: Sequence[StudySpec] = ()
    # Functions of a `Home` and a `Record` that return blocks for the end of that run's report.
    run_notes: Sequence[str] = ()
    # Files in its folder with rules and advice for `explain`, in the form that adapters/logs/rules describes.
    failure_rules: Sequence[str] = ()
    # The ids of its checks that can be errors, and so can be overruled.
    checks: Sequence[str] = ()
    pages: Sequence[PageSpec] = ()
    actions: Sequence[ActionSpec] = ()
    # By recipe key, a function of a `Home` and a `Recipe` that returns the `Suggestion`s for the form to offer.
    suggestions: Mapping[str, str] = {}
    # By recipe key, the tab on which it is chosen.
    chosen_on: Mapping[str, str] = {}
    # Subclasses of `AppExtension`.
    app_extensions: Sequence[str] = ()

    def claims(self) -> list[str]:
        """Return the names that no other feature may have."""
        return [
            f"the feature {self.name}",
            *(f"the command {command.name}" for command in self.commands),
            *(f"the provider {provider.name}" for provider in self.providers),
            *(f"the workload {workload.name}" for workload in self.workloads),
            *(f"the page {page.id}" for page in self.pages),
            *(f"the key {page.key} in the app" for page in self.pages if page.key),
            *(claim for action in self.actions for claim in action.claims()),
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
    folder = Path(__file__).parents[1] / "features"
    use_added_files(folder / feature.name / name for feature in features for name in feature.failure_rules)
    _installed[:] = features


def installed_features() -> Sequence[Feature]:
    return _installed


def load_target(target: str) -> Any:
    return pkgutil.resolve_name(f"workbench.features.{target}")


def all_pages() -> list[PageSpec]:
    return [page for feature in _installed for page in feature.pages]


def all_actions() -> list[ActionSpec]:
    return [action for feature in _installed for action in feature.actions]


def all_studies() -> list[StudySpec]:
    return [study for feature in _installed for study in feature.studies]


def find_study(name: str) -> tuple[StudySpec, int] | None:
    """Return the kind and the number of the study that a run's record names."""
    noun, _, number = name.partition(" ")
    spec = next((spec for spec in all_studies() if spec.noun == noun), None)
    return (spec, int(number)) if spec and number.isdecimal() else None


def all_workloads() -> list[WorkloadSpec]:
    return [workload for feature in _installed for workload in feature.workloads]


def selected_workloads(recipe: Recipe) -> list[WorkloadSpec]:
    selected = [workload for workload in all_workloads() if workload.is_selected and workload.is_selected(recipe)]
    return selected or [workload for workload in all_workloads() if workload.is_selected is None]


def workload_of(recipe: Recipe) -> WorkloadSpec:
    workload, *others = selected_workloads(recipe)
    if others:
        raise BadInput(f"A recipe can't have both {workload.title} and {others[0].title}.", "Leave one out.")
    return workload


def runs_command(recipe: Recipe) -> bool:
    """Return whether the recipe's last stage is one program, in place of tests."""
    return any(workload.runs_command for workload in selected_workloads(recipe))


def provider_of(workload: WorkloadSpec) -> ProviderSpec:
    return next(spec for feature in _installed for spec in feature.providers if spec.name == workload.provider)
