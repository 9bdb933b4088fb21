"""Finding the same work in two profiles, although XLA numbers and names its operations anew in each compilation."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from workbench.base.text import counted
from workbench.features.trace.model import Kernel, KernelChange, Profile, ProfileComparison

_NUMBERING = re.compile(r"[._]\d+(?=[._]|$)|\.(?:kd|clone|remat\d*)(?=\.|$)")
# Older releases have this level in every scope.
_MAIN_SCOPE = "jit(main)/"


class _Traits(NamedTuple):
    """A kernel's names without what drifts. The module is None for that of the steps, whatever its name."""

    module: str | None
    scope: str
    op: str
    name: str


class _Candidate(NamedTuple):
    kernel: Kernel
    traits: _Traits


# The kernels of each profile that are the same work. One list may be empty.
_Match = tuple[list[Kernel], list[Kernel]]
# From the surest likeness to the weakest. Each gives what must be equal, or None where it says nothing of a kernel.
_LIKENESSES: tuple[Callable[[_Traits], object], ...] = (
    lambda traits: traits,
    # A library chose another kernel for the operation.
    lambda traits: (traits.module, traits.scope, traits.op) if traits.op else None,
    # The same line of the program became another kind of operation.
    lambda traits: (traits.module, traits.scope) if "/" in traits.scope else None,
    # The scope was renamed.
    lambda traits: (traits.module, traits.op, traits.name),
    lambda traits: (traits.module, traits.op) if traits.op else None,
)


def compare_profiles(a: Profile, b: Profile, *, steps_only: bool = True) -> ProfileComparison:
    """Return each kernel's time in both profiles, for each step and device.

    Work outside the steps is left out, since dividing it by different numbers of steps would make it look changed.
    """
    matches = list(_matches(_candidates(a), _candidates(b)))
    warnings = list(dict.fromkeys([*a.warnings, *b.warnings]))
    if a.platform != b.platform:
        warnings.append(f"One profile is of a {a.platform} and the other of a {b.platform}.")
    if a.module != b.module:
        warnings.append(f"A step is {a.module or 'the whole profile'} in one, and {b.module or 'all'} in the other.")
    if steps_only:
        in_steps = [(old, new) for old, new in matches if any(kernel.is_in_steps for kernel in (*old, *new))]
        if left_out := len(matches) - len(in_steps):
            warnings.append(f"This leaves out {counted(left_out, 'kernel')} that ran only outside the steps.")
        matches = in_steps
    changes = [_change(old, new, a.steps * a.devices) for old, new in matches]
    changes.sort(key=lambda change: abs(change.change), reverse=True)
    return ProfileComparison(a.devices, a.steps, b.devices, b.steps, changes, warnings)


def _candidates(profile: Profile) -> list[_Candidate]:
    candidates = []
    for kernel in profile.kernels:
        module = None if kernel.module and kernel.module == profile.module else kernel.module
        # A scope begins with the jitted function, which the module already stands for.
        scope = re.sub(r"^p?jit\([^/]*\)", "", kernel.scope.replace(_MAIN_SCOPE, ""))
        candidates.append(_Candidate(kernel, _Traits(module, scope, _stem(kernel.op), _stem(kernel.name))))
    return candidates


def _stem(name: str) -> str:
    return _NUMBERING.sub("", name)


def _matches(old: list[_Candidate], new: list[_Candidate]) -> Iterator[_Match]:
    for likeness in _LIKENESSES:
        old_groups = _grouped(old, likeness)
        new_groups = _grouped(new, likeness)
        shared = [key for key in old_groups if key is not None and key in new_groups]
        for key in shared:
            yield from _within_group(old_groups[key], new_groups[key])
        old = [each for each in old if likeness(each.traits) is None or likeness(each.traits) not in new_groups]
        new = [each for each in new if likeness(each.traits) is None or likeness(each.traits) not in old_groups]
    yield from (([each.kernel], []) for each in old)
    yield from (([], [each.kernel]) for each in new)


def _grouped(candidates: list[_Candidate], likeness: Callable[[_Traits], object]) -> dict[object, list[Kernel]]:
    groups = defaultdict(list)
    for kernel, traits in candidates:
        groups[likeness(traits)].append(kernel)
    return dict(groups)


def _within_group(old: list[Kernel], new: list[Kernel]) -> list[_Match]:
    """Pair alike kernels by their full names if those are the same on both sides, or else take them together.

    Once the numbers have shifted, fusion.3 of one profile may be fusion.4 of the other, and any pairing would guess.
    """
    old_by_name = {(kernel.op, kernel.name): kernel for kernel in old}
    new_by_name = {(kernel.op, kernel.name): kernel for kernel in new}
    if old_by_name.keys() == new_by_name.keys() and len(old) == len(new) == len(old_by_name):
        return [([kernel], [new_by_name[name]]) for name, kernel in old_by_name.items()]
    return [(old, new)]


def _change(old: list[Kernel], new: list[Kernel], shares: int) -> KernelChange:
    first = _as_one(old or new)
    second = _as_one(new or old)
    other_step_seconds = sum(kernel.step_seconds for kernel in new)
    return KernelChange(
        name=first.name,
        op=first.op,
        module=first.module,
        scope=first.scope,
        calls=sum(kernel.calls for kernel in old),
        seconds=sum(kernel.seconds for kernel in old),
        step_seconds=sum(kernel.step_seconds for kernel in old),
        other_name=second.name,
        other_op=second.op,
        other_calls=sum(kernel.calls for kernel in new),
        other_seconds=other_step_seconds * shares,
        other_step_seconds=other_step_seconds,
    )


class _Names(NamedTuple):
    name: str
    op: str
    module: str
    scope: str


def _as_one(kernels: list[Kernel]) -> _Names:
    """Return the names for a row of kernels, which come slowest first, such as "fusion.7 and 2 more"."""

    def joined(names: list[str]) -> str:
        others = len(set(names)) - 1
        return f"{names[0]} and {others} more" if others else names[0]

    name = joined([kernel.name for kernel in kernels])
    op = joined([kernel.op for kernel in kernels])
    return _Names(name, op, kernels[0].module, kernels[0].scope)
