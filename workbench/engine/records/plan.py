"""A plan: a recipe resolved to exact commits, checks and commands. Plain data."""

import msgspec

from workbench.adapters.bazel.outside import Outside
from workbench.adapters.envs.environment import EnvSpec
from workbench.adapters.host.gpu import Gpu
from workbench.adapters.host.rocm import Rocm
from workbench.adapters.host.tools import Download
from workbench.adapters.sources.source import Source
from workbench.adapters.store.prebuilt import Prebuilt
from workbench.adapters.testing.runner import Job
from workbench.base.checks import Check
from workbench.base.errors import BadInput
from workbench.base.process import Step
from workbench.base.storage import Stored, load
from workbench.engine.recipe.model import STAGES, Recipe
from workbench.engine.records.folder import RunFolder


class Resolved(msgspec.Struct):
    """The recipe's sources with the user's patches on. JAX and rocm-jax each build with an XLA of their own."""

    jax: Source | None = None
    xla: Source | None = None
    plugin_repo: Source | None = None
    plugin_xla: Source | None = None
    notes: list[Check] = []
    maxtext: Source | None = None
    # The forks' commits that did not apply, as `xla:COMMIT`.
    dropped: list[str] = []

    def fetched(self) -> dict[str, Source]:
        named = {"jax": self.jax, "xla": self.xla, "plugin_repo": self.plugin_repo, "plugin_xla": self.plugin_xla}
        named["maxtext"] = self.maxtext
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
    outside: Outside = Outside()


class MaxTextPlan(msgspec.Struct):
    """It comes from a release's `wheel`, or else from the plan's resolved source."""

    title: str
    requirements: list[str]
    wheel: str = ""
    # The JAX that its requirements were locked for.
    locked_jax: str = ""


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
    # The programs from conda-forge that the run uses, whether or not they are here yet.
    downloads: list[Download] = []
    builds: list[Build] = []
    is_full_build: bool = False
    rocm: Rocm | None = None
    rocm_fingerprint: str = ""
    rocm_to_set_up: str = ""
    gpus: list[Gpu] = []
    smoke: Step | None = None
    tests: Job | None = None
    # The last stage's command, in place of the tests.
    command: Step | None = None
    maxtext: MaxTextPlan | None = None
    # It is for a node or an image that could not be looked at, and is made again there.
    is_provisional: bool = False
    # The inherited variables that steer JAX, XLA and ROCm, and for a repeat those that the first run recorded.
    variables: dict[str, str] = {}
    earlier_variables: dict[str, str] | None = None
    # Offline: by target, the bytes that JAX would take of each GPU.
    memory_limits: dict[str, int] = {}

    @property
    def errors(self) -> list[Check]:
        return [check for check in self.checks if check.level == "error"]

    @property
    def prebuilt_version(self) -> str:
        fetched = [wheel.prebuilt for wheel in self.wheels if wheel.prebuilt]
        return next((wheel.version for wheel in fetched if not wheel.file and not wheel.is_private), "")

    @property
    def warnings(self) -> list[str]:
        """Those that still matter once the run has ended."""
        return [check.message for check in self.checks if check.level == "warning" and check.id != "build-changes"]


def stages_until(last: str) -> tuple[str, ...]:
    return STAGES[: STAGES.index(last) + 1]


def stored_plan(folder: RunFolder) -> Plan:
    if (plan := load(folder.plan_file, Plan)) is None:
        raise BadInput(f"The plan of run {folder.id} is damaged.", "Start it afresh with: workbench run")
    return plan
