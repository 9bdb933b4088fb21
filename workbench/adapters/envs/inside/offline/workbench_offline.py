"""Compile-only AMD GPUs for a program under `--backend offline`: from workbench_offline import devices

Give `jax.ShapeDtypeStruct`s a sharding on these devices, then call `jax.jit(f).lower(...).compile()`.
Nothing can be executed on them. Whatever else the program computes runs on the CPU.
"""

from __future__ import annotations

import importlib
import json
import os
import pkgutil
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import jax

__all__ = ["Unsupported", "devices", "targets"]


class Unsupported(RuntimeError):
    """This release of JAX lacks one of the private names that compiling offline rests on."""


def targets() -> list[str]:
    """Return the gfx targets of this run."""
    return list(_description_files())


def devices(target: str | None = None) -> list[Any]:
    """Return the GPUs of `--topology`, for `target` or else for the run's first target."""
    files = _description_files()
    target = target or next(iter(files))
    if target not in files:
        raise ValueError(f"This run has no target {target}. Its --gfx is {','.join(files)}.")
    make_topology = topology_factory()
    description = Path(files[target]).read_text(encoding="utf-8-sig")
    # XLA counts slices, hosts and GPUs.
    topology = make_topology("", target_config=description, topology=f"1x{os.environ['WORKBENCH_TOPOLOGY']}")
    return list(_private(topology, "_make_compile_only_devices")())


@cache
def topology_factory() -> Any:
    """Load the ROCm plugin, and return its function that makes a topology from a description."""
    bridge = importlib.import_module("jax._src.xla_bridge")
    factories = _private(bridge, "_topology_factories")
    if "rocm" not in factories:
        # JAX would only log why a plugin fails, so it is started by hand.
        plugin = plugin_module()
        _pretend_there_is_a_gpu(plugin)
        plugin.initialize()
        # JAX starts each plugin again with its backends, and a plugin can't be registered twice.
        plugin.initialize = lambda: None  # type: ignore[attr-defined]
    if "rocm" not in factories:
        raise Unsupported(_lacks("a topology factory for ROCm"))
    return factories["rocm"]


def plugin_module() -> ModuleType:
    """Import the pjrt wheel's loader, whose name holds ROCm's major version."""
    plugins = importlib.import_module("jax_plugins")
    for module in pkgutil.iter_modules(plugins.__path__):
        if module.name.startswith("xla_rocm"):
            return importlib.import_module(f"jax_plugins.{module.name}")
    raise ImportError("This environment has no ROCm pjrt wheel.")


def _pretend_there_is_a_gpu(plugin: ModuleType) -> None:
    """Make the plugin's loader count one GPU, or it would not register. Releases count in one of three places."""

    def one_gpu(stop_at: int | None = None) -> int:
        return 1

    hardware = importlib.import_module("jax._src.hardware_utils")
    hardware.num_available_amd_gpus = one_gpu  # type: ignore[attr-defined]
    plugin.count_amd_gpus = one_gpu  # type: ignore[attr-defined]
    if extension := getattr(plugin, "rocm_plugin_extension", None):
        extension.get_device_count = one_gpu


def _description_files() -> dict[str, str]:
    files: dict[str, str] = json.loads(os.environ["WORKBENCH_GPU_SPECS"])
    return files


def _private(owner: object, name: str) -> Any:
    """Return a private attribute of JAX's, or raise Unsupported when this release lacks it."""
    if not hasattr(owner, name):
        raise Unsupported(_lacks(f"the private name {name}"))
    return getattr(owner, name)


def _lacks(what: str) -> str:
    return f"JAX {jax.__version__} can't compile offline, because it lacks {what}."
