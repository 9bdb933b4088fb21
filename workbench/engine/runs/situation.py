"""What a run knows of itself that the advice on its failure depends on."""

import mmap
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from workbench.adapters.logs.rules import Trait
from workbench.adapters.logs.situation import Situation
from workbench.base.vocabulary import Backend
from workbench.engine.features import workload_of
from workbench.engine.records.plan import Plan

_POOL_VARIABLES = ("XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION")
_LARGE_POOL = 0.9
_NAN_CHECK = b"xla_gpu_detect_nan"


def situation_of(plan: Plan, root: Path = Path("/")) -> Situation:
    recipe = plan.recipe
    workload = workload_of(recipe)
    variables = plan.variables | (plan.steps[-1].env if plan.steps else {}) | recipe.variables()
    holds = {
        Trait.CPU: recipe.backend == Backend.CPU,
        Trait.OFFLINE: recipe.is_offline,
        Trait.WSL: (root / "dev/dxg").exists(),
        Trait.LARGE_POOL: _has_large_pool(variables),
    }
    traits = {workload.name, *(trait for trait, does_hold in holds.items() if does_hold)}
    values = {key: recipe.value(key) for key in ("set_env", "xla_flag", *workload.form_fields)}
    settings = {key: list(value) for key, value in values.items() if isinstance(value, list | tuple)}
    return Situation(frozenset(traits), settings)


def _has_large_pool(variables: Mapping[str, str]) -> bool:
    for name in _POOL_VARIABLES:
        with suppress(KeyError, ValueError):
            return float(variables[name]) >= _LARGE_POOL
    return False


def with_nan_check(situation: Situation, site_packages: Path) -> Situation:
    """Add whether XLA can look for NaNs by itself. It does so only on a GPU, and aborts at a flag that it lacks."""
    plugins = [] if Trait.CPU in situation.traits else site_packages.glob("jax_plugins/xla_rocm*/xla_rocm_plugin.so")
    # No version number tells this of a build from somebody's own commit.
    has_check = any(_holds(plugin, _NAN_CHECK) for plugin in plugins)
    return situation._replace(traits=situation.traits | {Trait.NAN_CHECK if has_check else Trait.NO_NAN_CHECK})


def _holds(path: Path, word: bytes) -> bool:
    # An empty file can't be mapped.
    with (
        suppress(OSError, ValueError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return content.find(word) >= 0
    return False
