"""A plan: a recipe resolved to exact commits, checks and commands. Plain data."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

import msgspec

from workbench.adapters.envs.environment import EnvSpec
from workbench.adapters.host.gpu import Gpu
from workbench.adapters.host.rocm import Rocm
from workbench.adapters.host.tools import Download
from workbench.adapters.sources.source import Source
from workbench.base.checks import Check
from workbench.base.errors import BadInput
from workbench.base.json_values import JsonObject, convert
from workbench.base.process import Step
from workbench.base.storage import Stored, load
from workbench.base.vocabulary import Level, StageName
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder

Section = TypeVar("Section", bound=msgspec.Struct)


class Resolved(JsonObject):
    """The recipe's sources as exact trees, with the user's patches on.

    `sources` has the four that are properties here, and those of the workload under their recipe keys.
    """

    def __init__(
        self, sources: Mapping[str, Source | None], notes: Sequence[Check] = (), dropped: Sequence[str] = ()
    ) -> None:
        self.sources = dict(sources)
        self.notes = list(notes)
        # The forks' commits that did not apply, as `xla:COMMIT`.
        self.dropped = list(dropped)
        # By the path of a file of the user's that the workload reads, the copy that a repeat of the run reads.
        self.kept_files: dict[str, str] = {}

    @property
    def jax(self) -> Source | None:
        return self.sources.get("jax")

    @property
    def xla(self) -> Source | None:
        return self.sources.get("xla")

    @property
    def plugin_repo(self) -> Source | None:
        return self.sources.get("plugin_repo")

    @property
    def plugin_xla(self) -> Source | None:
        """JAX and rocm-jax each build with an XLA of their own."""
        return self.sources.get("plugin_xla")

    def fetched(self) -> dict[str, Source]:
        """Return the sources whose trees are on this machine. Bazel downloads any other by itself."""
        return {name: source for name, source in self.sources.items() if source and source.tree}

    def to_json(self) -> dict[str, Any]:
        kept = {"kept_files": self.kept_files} if self.kept_files else {}
        return {**self.sources, "notes": self.notes, "dropped": self.dropped, **kept}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        sources = dict(fields)
        notes = convert(sources.pop("notes", []), list[Check])
        dropped = convert(sources.pop("dropped", []), list[str])
        kept_files = convert(sources.pop("kept_files", {}), dict[str, str])
        resolved = cls(convert(sources, dict[str, Source | None]), notes, dropped)
        resolved.kept_files = kept_files
        return resolved


class Plan(Stored, kw_only=True):
    """The provider and the workload each add a section, which is read as `plan[WheelsPlan]`."""

    layout: str | None
    sources: dict[str, Source | None]
    targets: list[str]
    checks: list[Check] = []
    steps: list[Step] = []
    recipe: Recipe
    until: StageName
    env: EnvSpec
    resolved: Resolved
    # The programs from conda-forge that the run uses, whether or not they are here yet.
    downloads: list[Download] = []
    rocm: Rocm | None = None
    rocm_fingerprint: str = ""
    rocm_to_set_up: str = ""
    gpus: list[Gpu] = []
    # It is for a node or an image that could not be looked at, and is made again there.
    is_provisional: bool = False
    # The inherited variables that steer JAX, XLA and ROCm, and for a repeat those that the first run recorded.
    variables: dict[str, str] = {}
    earlier_variables: dict[str, str] | None = None
    # Offline: by target, the bytes that JAX would take of each GPU.
    memory_limits: dict[str, int] = {}
    # Runs with the same value chose the same workload on the same backend, and can be compared.
    selection: str = ""
    # A digest of whatever else decides the result, beyond the trees, the wheels and the machine.
    other_inputs: str = ""
    # Builds with the same value take about as long.
    build_kind: str = ""
    # What the provider and the workload say of themselves in a summary, each under a short name.
    facts: dict[str, str] = {}
    # The fields of all sections. In JSON they stand beside those above.
    sections: dict[str, Any] = {}

    def add(self, section: msgspec.Struct) -> None:
        self.sections.update(msgspec.structs.asdict(section))

    def __getitem__(self, kind: type[Section]) -> Section:
        try:
            section = convert(self.sections, kind)
        except msgspec.ValidationError as error:
            raise BadInput(f"The run's plan is damaged: {error}.", "Start it afresh with: workbench run") from None
        # From now on the plan holds these very objects, so that a change to one of them is saved with it.
        self.add(section)
        return section

    def to_json(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self)
        sections: dict[str, Any] = fields.pop("sections")
        return fields | sections

    @classmethod
    def decode(cls, content: bytes) -> Self:
        fields = msgspec.json.decode(content, type=dict[str, Any])
        sections = {name: value for name, value in fields.items() if name not in cls.__struct_fields__}
        return convert(fields | {"sections": sections}, cls)

    @property
    def errors(self) -> list[Check]:
        return [check for check in self.checks if check.level == Level.ERROR]

    @property
    def warnings(self) -> list[str]:
        """Those that still matter once the run has ended."""
        warnings = [check for check in self.checks if check.level == Level.WARNING]
        return [check.message for check in warnings if check.id != "build-changes"]


def stored_plan(folder: RunFolder) -> Plan:
    if (plan := load(folder.plan_file, Plan)) is None:
        raise BadInput(f"The plan of run {folder.id} is damaged.", "Start it afresh with: workbench run")
    return plan
