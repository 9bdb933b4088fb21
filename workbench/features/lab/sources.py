"""Finding the modules in what the user named: a file, a dump folder or a run."""

import re
from pathlib import Path
from typing import NamedTuple

from workbench.base.errors import BadInput, suggest
from workbench.features.hlo.listing import list_dumps
from workbench.features.hlo.model import AS_GIVEN, AS_OPTIMISED
from workbench.features.lab.flags import flags_of_dump

_STABLEHLO = "module.mlir"


class Given(NamedTuple):
    name: str
    path: Path
    # The flags that its dump records.
    flags: list[str]
    # False for a module of a dump whose compilation never ended.
    was_compiled: bool = True


def modules_in(place: Path, wanted: str, *, prefers_stablehlo: bool) -> list[Given]:
    """Return the modules whose names fit `wanted`: first those that never finished compiling, then the newest."""
    if not place.exists():
        raise BadInput(f"{place} does not exist.", "Give an HLO or StableHLO file, a dump folder, or a run's number.")
    if not place.is_dir():
        return [Given(place.name, place, _dumped_flags(place))]
    modules = _dumped_modules(place, prefers_stablehlo)
    if not modules:
        raise BadInput(f"{place} has no module as it was given to XLA.", "Dump it with --dump-hlo, or name the file.")
    chosen = [each for each in modules if each.name == wanted] or [each for each in modules if wanted in each.name]
    if not chosen:
        fix = suggest(wanted, [each.name for each in modules], f"'workbench hlo {place}' lists them.")
        raise BadInput(f"The dump has no module '{wanted}'.", fix)
    return sorted(chosen, key=lambda each: (each.was_compiled, -each.path.stat().st_mtime_ns))


def _dumped_modules(folder: Path, prefers_stablehlo: bool) -> list[Given]:
    """StableHLO is what JAX really gave to XLA, and has all its constants. Only HLO gives exact figures offline."""
    modules = []
    unmatched = set(folder.rglob(_STABLEHLO))
    for name, dumps in list_dumps(folder).items():
        stages = {dump.stage: dump.path for dump in dumps}
        if text := stages.get(AS_GIVEN):
            stablehlo = _stem_of(text) / _STABLEHLO
            path = stablehlo if prefers_stablehlo and stablehlo in unmatched else text
            modules.append(Given(name, path, _dumped_flags(text), AS_OPTIMISED in stages))
            unmatched.discard(stablehlo)
    dumped = {each.name for each in modules}
    for path in sorted(unmatched):
        # XLA died before it had HLO, or it is a release that names this folder after the time.
        name = re.sub(r"^module_\d+\.|_\d{10,}$", "", path.parent.name)
        if name not in dumped or path.parent.name.startswith("module_"):
            modules.append(Given(name, path, _dumped_flags(path), was_compiled=False))
    return modules


def _stem_of(path: Path) -> Path:
    """Return what all files of one dumped module begin with, such as module_0003.jit_f."""
    return path.parent if path.name == _STABLEHLO else path.with_name(path.name.partition(f".{AS_GIVEN}")[0])


def _dumped_flags(path: Path) -> list[str]:
    options = Path(f"{_stem_of(path)}.debug_options")
    return flags_of_dump(options.read_text(errors="replace")) if options.is_file() else []
