"""This machine as one recipe sees it. Each fact is looked up once, and only when it is asked for."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from workbench.envs.environment import EnvSpec, choose_environment
from workbench.host import tools
from workbench.host.detect import Detection, choose_gpus, detect_gpus, targets_of
from workbench.host.gpu import Gpu
from workbench.host.rocm import Rocm, find_rocm, rocm_at
from workbench.host.rocm_setup import RocmChoice, choose_rocm, is_sdk
from workbench.recipe import Recipe
from workbench.settings import Home
from workbench.upstream.gfx import expand_targets


@dataclass
class Needs:
    """What a run asks of the machine. Only these are checked."""

    runs_on_gpu: bool = False
    builds_for_rocm: bool = False
    names_rocm_wheels: bool = False
    installs: bool = False
    # A cold build of XLA. The practice project is not one.
    large_build: bool = False
    clang: bool = False
    host_compiler: bool = False
    patchelf: bool = False
    # By the version that a commit asks for, the Bazel that will be used.
    bazels: dict[str, tools.Bazel] = field(default_factory=dict)
    jax_version: str = ""
    python_versions: list[str] = field(default_factory=list)
    # The targets that XLA's source accepts, when that source is at hand.
    xla_targets: list[str] = field(default_factory=list)


class Machine:
    def __init__(self, home: Home, recipe: Recipe) -> None:
        self.home = home
        self.recipe = recipe
        self.variables = os.environ | recipe.variables()

    @cached_property
    def _installed_rocm(self) -> Rocm | None:
        if self.recipe.rocm and Path(self.recipe.rocm).is_dir():
            return rocm_at(Path(self.recipe.rocm))
        if not self.recipe.into:
            return find_rocm(self.variables)
        # The user's environment may hold ROCm's pip SDK.
        beside = os.path.dirname(self.environment.python)
        return find_rocm(self.variables | {"PATH": f"{beside}:{self.variables.get('PATH', '')}"})

    @cached_property
    def detection(self) -> Detection:
        return detect_gpus(self._installed_rocm, self.variables)

    @cached_property
    def gpus(self) -> list[Gpu]:
        return choose_gpus(self.detection.gpus, self.recipe.gpus)

    @cached_property
    def targets(self) -> list[str]:
        if not self.recipe.gfx:
            return targets_of(self.gpus)
        return expand_targets(self.recipe.gfx, (gpu.target for gpu in self.detection.gpus))

    @cached_property
    def rocm_choice(self) -> RocmChoice:
        if not self.recipe.rocm:
            return RocmChoice(self._installed_rocm)
        return choose_rocm(self.home, self.recipe, self.targets if is_sdk(self.recipe) else [])

    @property
    def rocm(self) -> Rocm | None:
        return self.rocm_choice.rocm

    @property
    def rocm_major(self) -> int | None:
        return self.recipe.rocm_major or (self.rocm.major if self.rocm else None)

    @cached_property
    def rocm_fingerprint(self) -> str:
        return self.rocm.fingerprint() if self.rocm else ""

    @cached_property
    def environment(self) -> EnvSpec:
        return choose_environment(self.home, self.recipe)

    @cached_property
    def clang(self) -> tools.Compiler | None:
        return tools.find_clang(self.home, self.recipe.clang, self.rocm)
