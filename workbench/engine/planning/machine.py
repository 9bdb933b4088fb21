"""This machine as one recipe sees it. Each fact is looked up once, and only when it is asked for."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import msgspec

from workbench.adapters.envs.choosing import choose_environment, choose_environment_in
from workbench.adapters.envs.environment import EnvSpec
from workbench.adapters.host import tools
from workbench.adapters.host.containers import Engine, Image, mounted
from workbench.adapters.host.detect import Detection, choose_gpus, detect_gpus, targets_of
from workbench.adapters.host.gpu import Gpu
from workbench.adapters.host.pythons import Python
from workbench.adapters.host.rocm import Rocm, find_rocm, rocm_at, rocm_in
from workbench.adapters.host.rocm_setup import RocmChoice, choose_rocm
from workbench.adapters.offline.descriptions import Description, describe_targets, read_description
from workbench.adapters.offline.empty_libraries import without_empty_libraries
from workbench.adapters.upstream.gfx import expand_targets
from workbench.base.errors import BadInput
from workbench.base.process import Container
from workbench.base.settings import Home
from workbench.base.vocabulary import Backend
from workbench.engine.planning.manylinux import ImageRecipe, manylinux_recipe
from workbench.engine.planning.toolchain import AbsentImageToolchain, HostToolchain, ImageToolchain, Toolchain
from workbench.engine.recipe.model import MANYLINUX, Recipe

_OLDEST_OFFLINE_ROCM = 7


class Machine:
    """`repeated` holds the variables of an earlier run, which take the place of this process's own."""

    def __init__(
        self,
        home: Home,
        recipe: Recipe,
        *,
        is_login_node: bool = False,
        builds_plugin: bool = False,
        repeated: Mapping[str, str] | None = None,
    ) -> None:
        self.home = home
        self.recipe = recipe
        self.is_login_node = is_login_node
        self._builds_plugin = builds_plugin
        self.repeated = dict(repeated or {})
        library_path = self.repeated.get("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH", ""))
        if library_path != without_empty_libraries(library_path):
            self.repeated["LD_LIBRARY_PATH"] = without_empty_libraries(library_path)
        self.inherited = os.environ | self.repeated
        self.variables = self.inherited | recipe.variables()
        # The Python version, and its download where this machine lacks it. The planner may choose it.
        self._python = recipe.python
        self.python_download: tools.Download | None = None

    @property
    def is_provisional(self) -> bool:
        """Whether the run will be on a node or in an image that can't be looked at yet, and is planned again there."""
        return self.is_login_node or (bool(self.recipe.container) and self.image is None)

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.home, self.recipe.container_option)

    @cached_property
    def image_recipe(self) -> ImageRecipe | None:
        return manylinux_recipe(self.home, self.recipe) if self.recipe.container == MANYLINUX else None

    @cached_property
    def image(self) -> Image | None:
        if self.recipe.container and self.recipe.own_python:
            flag = "--into" if self.recipe.into else "--installed"
            raise BadInput(f"{flag} names a Python outside the container.", "Leave one of the two out.")
        if not self.recipe.container or self.is_login_node:
            return None
        return self.engine.inspect_image(self.image_recipe.tag if self.image_recipe else self.recipe.container)

    @cached_property
    def container(self) -> Container | None:
        if self.image is None:
            return None
        home = self.home
        container = self.engine.container(self.image.id)
        # The image has no account for this user, and Bazel wants a name and a home.
        container = container.with_options(f"--env=HOME={home.build}", f"--env=USER=user{os.getuid()}")
        # Podman refuses to mount a folder that is not there, and a run with published wheels has built nothing.
        home.build.mkdir(parents=True, exist_ok=True)
        container = mounted(container, home.data, home.build)
        if self.rocm and not self.rocm.in_image:
            container = mounted(container, self.rocm.path, read_only=True)
        return container

    @cached_property
    def _installed_rocm(self) -> Rocm | None:
        if self.recipe.rocm and Path(self.recipe.rocm).is_dir():
            return rocm_at(Path(self.recipe.rocm))
        if not self.recipe.own_python:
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
        """The gfx targets to build or compile for."""
        if self.recipe.is_offline:
            spec = self.recipe.gpu_spec
            described = [read_description(Path(spec)).target] if spec else []
            return expand_targets(self.recipe.gfx, described) or described
        if not self.recipe.gfx:
            return targets_of(self.gpus)
        return expand_targets(self.recipe.gfx, (gpu.target for gpu in self.detection.gpus))

    @cached_property
    def absent_gpus(self) -> list[Description]:
        """The GPUs that the offline backend compiles for."""
        return describe_targets(self.targets, self.recipe.gpu_spec)

    @cached_property
    def rocm_choice(self) -> RocmChoice:
        if self.recipe.container == MANYLINUX or (self.recipe.container and not self.recipe.rocm):
            return RocmChoice(rocm_in(self.image.facts) if self.image else None)
        if self.is_login_node and self.recipe.rocm.startswith("/") and not os.path.exists(self.recipe.rocm):
            return RocmChoice(None)
        if not self.recipe.rocm:
            return RocmChoice(self._installed_rocm)
        wanted = self.recipe.rocm_request
        return choose_rocm(self.home, wanted, self.targets if wanted.is_sdk else [])

    @property
    def rocm(self) -> Rocm | None:
        return self.rocm_choice.rocm

    @property
    def rocm_major(self) -> int | None:
        """The number in the ROCm wheels' names."""
        installed = self.rocm.major if self.rocm else None
        if self.recipe.is_offline and not self._builds_plugin:
            # Published wheels load without ROCm, so an old or absent one need not name them.
            return self.recipe.rocm_major or max(installed or 0, _OLDEST_OFFLINE_ROCM)
        return self.recipe.rocm_major or installed

    @cached_property
    def rocm_fingerprint(self) -> str:
        return self.rocm.fingerprint() if self.rocm else ""

    @cached_property
    def environment(self) -> EnvSpec:
        wanted = self.recipe.replace(python=self._python).env_request
        if self.image and self.container:
            return choose_environment_in(self.home, wanted, self.image, self.container)
        spec = choose_environment(self.home, wanted)
        if self.python_download:
            return msgspec.structs.replace(spec, base=Python(f"{self.python_download.folder}/bin/python", self._python))
        return spec

    def validate_environment(self) -> None:
        """Raise BadInput now if the recipe's environment and Python contradict each other."""
        _ = self.environment

    @property
    def python_is_decided(self) -> bool:
        """Whether the recipe names a Python, or an environment that has one."""
        recipe = self.recipe
        has_environment = bool(recipe.env) and (self.home.envs / recipe.env / "env.json").exists()
        return bool(recipe.python or recipe.own_python or has_environment)

    def use_python(self, version: str) -> None:
        """Use this version in place of the workbench's own. If it is missing, the run fetches it."""
        self._python = version
        if not self.toolchain.has_python(version):
            self.python_download = tools.download(self.home, "python", version)
        del self.environment

    @cached_property
    def toolchain(self) -> Toolchain:
        clang = self.recipe.clang
        runs_on_rocm = self.recipe.backend == Backend.ROCM
        if self.image:
            return ImageToolchain(self.image, clang)
        if self.recipe.container:
            return AbsentImageToolchain(self.home, clang, lambda: self.rocm, runs_on_rocm=runs_on_rocm)
        # A clang that the user named may be on the nodes alone.
        return HostToolchain(
            self.home, "" if self.is_login_node else clang, lambda: self.rocm, runs_on_rocm=runs_on_rocm
        )
