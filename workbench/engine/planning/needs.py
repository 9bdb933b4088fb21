"""What a run needs of the machine, and of its sources."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from workbench.adapters.host import tools
from workbench.adapters.upstream.rocm_parts import RocmParts
from workbench.base.vocabulary import PLUGIN_KINDS, WheelKind


@dataclass
class Needs:
    """What a run asks of the machine. Only these are checked."""

    runs_on_gpu: bool = False
    compiles_offline: bool = False
    builds_for_rocm: bool = False
    names_rocm_wheels: bool = False
    installs: bool = False
    # A cold build of XLA itself, and not of a small plugin.
    large_build: bool = False
    # How many jobs it has, if the user has said.
    build_jobs: int | None = None
    clang: bool = False
    host_compiler: bool = False
    patchelf: bool = False
    debugger: bool = False
    # By the version that a commit asks for, the Bazel that will be used.
    bazels: dict[str, tools.Bazel] = field(default_factory=dict)
    jax_version: str = ""
    python_versions: list[str] = field(default_factory=list)
    # The targets that XLA's source accepts, when that source is at hand.
    xla_targets: list[str] = field(default_factory=list)
    # Likewise, what that source needs of ROCm.
    rocm_parts: RocmParts | None = None
    # The store keys of the plugin and pjrt wheels. Those that are stored can be looked into.
    wheel_keys: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SourceNeeds:
    """What a provider will do with the sources."""

    built: Sequence[WheelKind] = ()
    # The wheels that the backend loads.
    loaded: Sequence[WheelKind] = ()
    # The user's own command builds all of them from JAX's source.
    has_own_build_command: bool = False
    # The release that the other wheels come from, if the recipe names one.
    release: str = ""
    # XLA is built by itself, so JAX is needed only to say which XLA it pins.
    xla_alone: bool = False

    @property
    def builds_plugin(self) -> bool:
        return any(kind in PLUGIN_KINDS for kind in self.built)

    @property
    def builds_xla(self) -> bool:
        """Whether XLA goes into a built wheel that the backend loads, or is built by itself."""
        return self.xla_alone or any(kind != WheelKind.JAX and kind in self.loaded for kind in self.built)
