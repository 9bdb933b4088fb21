"""JAX's scope for the operations of a CPU profile. Its events lack it, and the run's HLO dumps have it."""

import re
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from workbench.features.hlo.listing import dump_at, list_dumps
from workbench.features.hlo.model import AS_OPTIMISED
from workbench.features.trace.model import Profile

_NAMED = re.compile(r'^ +(?:ROOT )?%?(?P<op>[\w.-]+) = .*?, metadata=\{[^{}]*?op_name="(?P<scope>[^"]*)"', re.MULTILINE)


def with_scopes(profile: Profile, dumps: Path) -> Profile:
    if any(kernel.scope for kernel in profile.kernels):
        return profile
    known = _scopes_in(dumps, {kernel.module for kernel in profile.kernels})
    return replace(
        profile, kernels=[replace(each, scope=known.get((each.module, each.op), "")) for each in profile.kernels]
    )


def _scopes_in(dumps: Path, modules: set[str]) -> dict[tuple[str, str], str]:
    """Return the scope by module and operation. Where two compilations of a module disagree, there is none."""
    scopes = defaultdict(set)
    for name, files in list_dumps(dumps).items():
        module = name.partition("#")[0]
        if module in modules and (optimised := dump_at(files, AS_OPTIMISED)):
            for found in _NAMED.finditer(optimised.text()):
                scopes[module, found["op"]].add(found["scope"])
    return {key: found.pop() for key, found in scopes.items() if len(found) == 1}
