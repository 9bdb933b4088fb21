"""GPU targets, TheRock's families of them, and which of them XLA accepts."""

import re
from collections.abc import Iterable

from workbench.base.errors import BadInput, suggest

# TheRock's targets by kind: data-centre, discrete and integrated GPUs.
_TARGETS_BY_KIND = {
    "dcgpu": "gfx908 gfx90a gfx942 gfx950 gfx1250",
    "dgpu": "gfx900 gfx906 gfx1010 gfx1011 gfx1012 gfx1030 gfx1031 gfx1032 gfx1034 gfx1100 gfx1101 gfx1102 "
    "gfx1200 gfx1201",
    "igpu": "gfx90c gfx1033 gfx1035 gfx1036 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153",
}
KIND = {target: kind for kind, targets in _TARGETS_BY_KIND.items() for target in targets.split()}
# The compiler knows these targets, and TheRock has no packages for them.
_UNPACKAGED = ("gfx803", "gfx902", "gfx904", "gfx909", "gfx940", "gfx941", "gfx1013", "gfx1251")
# Each generic target, with a pattern for the targets that its code runs on.
GENERIC = {
    "gfx9-generic": r"gfx90[02469c]",
    "gfx9-4-generic": r"gfx94[012]|gfx950",
    "gfx10-1-generic": r"gfx101\d",
    "gfx10-3-generic": r"gfx103\d",
    "gfx11-generic": r"gfx11[05]\d",
    "gfx12-generic": r"gfx120\d",
}
SUPPORTED_BY_EVERY_XLA = "gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1101 gfx1103 gfx1150 gfx1151 gfx1200 gfx1201"
# The best known cards of each target.
CARDS = {
    "gfx942": ("MI300X", "MI325X", "MI300A", "MI308X"),
    "gfx950": ("MI350X", "MI355X"),
    "gfx90a": ("MI210", "MI250", "MI250X"),
    "gfx908": ("MI100",),
    "gfx906": ("MI50", "MI60"),
    "gfx1201": ("RX9070", "RX9070XT", "R9700"),
    "gfx1200": ("RX9060XT",),
    "gfx1100": ("RX7900XTX", "RX7900XT", "W7900", "W7800"),
    "gfx1101": ("RX7800XT", "RX7700XT", "W7700"),
    "gfx1030": ("RX6900XT", "RX6800", "RX6800XT", "W6800"),
}
XLA_SUPPORT_FILES = ("xla/stream_executor/rocm/rocm_compute_capability.h", "xla/stream_executor/device_description.h")


def _group_of(target: str) -> str:
    """Return a target's group, such as gfx110X for gfx1100. Of the gfx9 targets, only gfx942 has one beyond itself."""
    if target.startswith("gfx9") and target != "gfx942":
        return target
    return target[:-1] + "X"


def _families() -> dict[str, list[str]]:
    """Return the targets of each of TheRock's families, which are named KIND-all, GROUP-KIND and GROUP-all."""
    families: dict[str, list[str]] = {}
    for target, kind in KIND.items():
        group = _group_of(target)
        for name in (f"{kind}-all", f"{group}-{kind}", f"{group}-all"):
            families.setdefault(name, []).append(target)
    return families


FAMILIES = _families()


def target_of_card(name: str) -> str:
    """Return the target of a card such as MI300X. Any other name is returned as it is."""
    return next((target for target, cards in CARDS.items() if name.upper() in cards), name)


def expand_targets(names: Iterable[str], detected: Iterable[str] = ()) -> list[str]:
    """Return the sorted targets that these targets and families mean. A `detected` one is valid though new to us."""
    known = {name.lower(): [name] for name in (*KIND, *_UNPACKAGED, *GENERIC, *detected)}
    known |= {name.lower(): targets for name, targets in FAMILIES.items()}
    targets: set[str] = set()
    for name in names:
        if name.lower() not in known:
            choices = [*KIND, *FAMILIES, *GENERIC, *(card for cards in CARDS.values() for card in cards)]
            examples = "Give a target such as gfx942, a card such as MI300X, or a family such as gfx94X-dcgpu."
            fix = suggest(name, choices, examples)
            raise BadInput(f"'{name}' is no gfx target or TheRock family.", fix)
        targets.update(known[name.lower()])
    return sorted(targets)


def covers(compiled: Iterable[str], target: str) -> bool:
    """Return whether code for one of the `compiled` targets runs on `target`."""
    return any(name == target or re.fullmatch(GENERIC.get(name, ""), target) for name in compiled)


def supported_in_source(header: str) -> list[str]:
    """Return the targets that XLA accepts, from the text of one of `XLA_SUPPORT_FILES`."""
    found = re.search(r"kSupportedGfxVersions\[\]\s*=?\s*\{(.*?)\}", header, re.DOTALL)
    return re.findall(r'"(gfx\w+)"', found[1]) if found else []
