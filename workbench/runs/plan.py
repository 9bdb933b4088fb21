"""A plan: a recipe resolved to exact commits, checks and commands. Plain data."""

import msgspec

from workbench.envs.environment import EnvSpec
from workbench.host.gpu import Gpu
from workbench.host.rocm import Rocm
from workbench.host.tools import Download
from workbench.process import Step
from workbench.recipe import STAGES, Recipe
from workbench.runs.checks.check import Check
from workbench.sources.source import Source
from workbench.storage import Stored
from workbench.testing.runner import Job
from workbench.wheels.prebuilt import Prebuilt


class Resolved(msgspec.Struct):
    """The recipe's sources with the user's patches on. JAX and rocm-jax each build with an XLA of their own."""

    jax: Source | None = None
    xla: Source | None = None
    plugin_repo: Source | None = None
    plugin_xla: Source | None = None
    notes: list[Check] = []

    def fetched(self) -> dict[str, Source]:
        named = {"jax": self.jax, "xla": self.xla, "plugin_repo": self.plugin_repo, "plugin_xla": self.plugin_xla}
        return {name: source for name, source in named.items() if source and source.tree}


class PlannedWheel(msgspec.Struct):
    kind: str
    origin: str
    layout: str | None
    sources: dict[str, Source]
    package: str
    version: str
    key: str = ""
    prebuilt: Prebuilt | None = None
    # Ids of workarounds that go into a copy of the prebuilt wheel.
    workarounds: list[str] = []


class Build(msgspec.Struct):
    """One command that makes some of the wheels."""

    name: str
    kinds: list[str]
    # By folder, what it must hold: a source with the pin's patches and any workarounds on.
    checkouts: dict[str, Source]
    step: Step
    # Where to look for the wheels. The first is emptied before the build.
    outputs: list[str]
    may_hold_stale_wheels: bool = False
    output_base: str = ""
    # All that can make Bazel start over, to tell the next build what changed.
    settings: dict[str, str] = {}
    made_from: dict[str, str] = {}


class Plan(Stored, kw_only=True):
    layout: str | None
    sources: dict[str, Source | None]
    targets: list[str]
    wheels: list[PlannedWheel]
    checks: list[Check]
    steps: list[Step]
    recipe: Recipe
    until: str
    env: EnvSpec
    resolved: Resolved
    # The stable folder that builds run in, and the programs to link into its bin.
    slot: str
    links: dict[str, str] = {}
    # The programs from conda-forge that the builds use, whether or not they are here yet.
    downloads: list[Download] = []
    builds: list[Build] = []
    is_full_build: bool = False
    rocm: Rocm | None = None
    rocm_fingerprint: str = ""
    rocm_to_set_up: str = ""
    gpus: list[Gpu] = []
    smoke: Step | None = None
    tests: Job | None = None

    @property
    def errors(self) -> list[Check]:
        return [check for check in self.checks if check.level == "error"]


def stages_until(last: str) -> tuple[str, ...]:
    return STAGES[: STAGES.index(last) + 1]
