"""Which module of one dump is which of another."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from workbench.features.hlo.model import Dump, Modules

_SIGNATURE = re.compile(r"entry_computation_layout=\{(.*?)\}(?:, [a-z_]+=|$)")
_LAYOUT_OR_COMMENT = re.compile(r"\{[^{}]*\}|/\*.*?\*/")


class Pairing(NamedTuple):
    pairs: list[tuple[str, str]]
    only_old: list[str]
    only_new: list[str]


class _Traits(NamedTuple):
    name: str
    # The shapes of its arguments and results.
    signature: str


_LIKENESSES: tuple[Callable[[_Traits], object], ...] = (
    lambda traits: traits,
    lambda traits: traits.name,
    lambda traits: traits.signature,
)


def pair_modules(old: Modules, new: Modules) -> Pairing:
    """Pair by name and shapes, then by either alone. If one module is left on each side, those are a pair too.

    So an extra compilation of jit_f on one side does not shift all the later ones.
    """
    left_old = {name: _traits_of(name, dumps) for name, dumps in old.items()}
    left_new = {name: _traits_of(name, dumps) for name, dumps in new.items()}
    partners = {}
    for likeness in _LIKENESSES:
        waiting = defaultdict(list)
        for name, traits in left_new.items():
            waiting[likeness(traits)].append(name)
        for name, traits in list(left_old.items()):
            if likeness(traits) and waiting[likeness(traits)]:
                partners[name] = waiting[likeness(traits)].pop(0)
                del left_old[name], left_new[partners[name]]
    if len(left_old) == len(left_new) == 1:
        partners[left_old.popitem()[0]] = left_new.popitem()[0]
    return Pairing([(name, partners[name]) for name in old if name in partners], list(left_old), list(left_new))


def _traits_of(name: str, dumps: list[Dump]) -> _Traits:
    header = ""
    if first := next((dump for dump in dumps if dump.is_hlo), None):
        with first.path.open(errors="replace") as file:
            header = file.readline()
    found = _SIGNATURE.search(header)
    return _Traits(name.partition("#")[0], _LAYOUT_OR_COMMENT.sub("", found[1]) if found else "")
