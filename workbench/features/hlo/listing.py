"""Sorting the files of a dump folder by module, and by stage within a module."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from workbench.features.hlo.model import AS_GIVEN, AS_OPTIMISED, STABLEHLO, Dump, Group, Modules

# --xla_dump_include_timestamp puts a time in front.
_FILE_NAME = re.compile(r"(?:(?P<time>\d+)\.)?module_(?P<number>\d+)\.(?P<rest>.+?)(?:\.txt)?")
# A module's own name may hold dots, so it is learnt from the files whose stage is known.
_WITH_KNOWN_STAGE = re.compile(rf"(?P<module>.+?)\.(?:{AS_GIVEN}|(?:sm_[\d.]+a?_|[\w:+-]*_)?(?:[cg]pu_){AS_OPTIMISED})")
# XLA leaves the module's name out of a file name that would be too long.
_WITHOUT_MODULE = re.compile(rf"\d{{4}}\.|{AS_GIVEN}|[\w:+-]*{AS_OPTIMISED}")
# JAX 0.8 and some later releases name a module's own folder after the time.
_FOLDER_WITH_TIME = re.compile(r"(?P<module>.+)_(?P<time>\d{10,})")
# The optimised program's file names the GPU and the backend too, as in gfx942_gpu_after_optimizations.
_OPTIMISED_FOR_GPU = re.compile(rf"^(?!\d{{4}}\.)[\w.:+-]*?_{AS_OPTIMISED}")
_BINARY_SUFFIXES = (".o", ".pb", ".hsaco", ".cubin", ".bc", ".gz")
_PROGRAM_ORDER = {STABLEHLO: 0, AS_GIVEN: 1, AS_OPTIMISED: 3}


class _Compilation(NamedTuple):
    """One compilation of a module. Each process numbers its own, so only folders or times tell processes apart."""

    folder: Path
    time: int
    number: int
    module: str


class _File(NamedTuple):
    stage: str
    path: Path


def list_dumps(folder: Path) -> Modules:
    """Return each module's dumps: the program as given, after each pass, as optimised, and then the rest."""
    compilations = _compilations_in(folder)
    ordered = {compilation: compilations[compilation] for compilation in sorted(compilations)}
    _add_folders_with_times(folder, ordered)
    modules: Modules = {}
    times_compiled: Counter[str] = Counter()
    for compilation, files in ordered.items():
        module = compilation.module
        times_compiled[module] += 1
        if times_compiled[module] > 1:
            module += f"#{times_compiled[module]}"
        dumps = [Dump(module, file.stage, file.path) for file in files]
        modules[module] = sorted(dumps, key=lambda dump: (_phase_of(dump), _naturally(dump.stage)))
    return modules


def dump_of_file(path: Path) -> Dump:
    """Return a file that the user named, which may have been renamed or written by hand."""
    with path.open(errors="replace") as file:
        start = file.read(10_000)
    header = re.search(r"^(?:HloModule |module @)([\w.-]+)", start, re.MULTILINE)
    name = _FILE_NAME.fullmatch(path.name)
    if name:
        module, stage = _split(name["rest"], [header[1]] if header else [])
        return Dump(module or path.stem, stage, path)
    if not header or path.suffix == ".mlir":
        return Dump(header[1] if header else path.stem, path.name, path)
    return Dump(header[1], AS_OPTIMISED if "is_scheduled=true" in start else AS_GIVEN, path)


def grouped(dumps: list[Dump]) -> dict[Group, list[Dump]]:
    """Return one module's dumps as they are shown, with the memory report first."""
    groups = {group: [dump for dump in dumps if dump.group == group] for group in Group}
    groups[Group.PROGRAM].sort(key=lambda dump: _PROGRAM_ORDER.get(dump.stage, 2))
    return {group: members for group, members in groups.items() if members}


def is_folded(group: Group, members: list[Dump]) -> bool:
    """Return whether a group is shown as one row until the user opens it."""
    return group not in (Group.MEMORY, Group.PROGRAM) and len(members) > 1


def dump_at(dumps: list[Dump], stage: str) -> Dump | None:
    return next((dump for dump in dumps if dump.stage == stage), None)


def _compilations_in(folder: Path) -> dict[_Compilation, list[_File]]:
    by_number: defaultdict[tuple[Path, int], list[tuple[Path, re.Match[str]]]] = defaultdict(list)
    for path in sorted(folder.rglob("*module_*")):
        if (name := _FILE_NAME.fullmatch(path.name)) and path.suffix not in _BINARY_SUFFIXES:
            # Shardy dumps a module's MLIR into a folder beside the rest.
            parent = path.parent.parent if path.parent.name == "shardy" and path.parent != folder else path.parent
            by_number[parent, int(name["number"])].append((path, name))
    compilations: defaultdict[_Compilation, list[_File]] = defaultdict(list)
    for (parent, number), entries in by_number.items():
        known = [found["module"] for _, name in entries if (found := _WITH_KNOWN_STAGE.fullmatch(name["rest"]))]
        # XLA writes some of a module's files without the time. Those with one come first here.
        times: dict[str, int] = {}
        for path, name in entries:
            module, files = _files_of(path, name["rest"], known)
            module = module or next(iter(known), f"module_{name['number']}")
            times[module] = int(name["time"] or times.get(module, 0))
            if files:
                compilations[_Compilation(parent, times[module], number, module)] += files
    return compilations


def _files_of(path: Path, rest: str, known_modules: list[str]) -> tuple[str, list[_File]]:
    """Return the module that a file or a module's own folder belongs to, and the files."""
    if path.is_dir():
        return rest, _files_in(path)
    module, stage = _split(rest, known_modules)
    return module, [_File(stage, path)] if path.is_file() else []


def _split(rest: str, known_modules: list[str]) -> tuple[str, str]:
    """Return the module, which may be missing, and the stage in what follows module_NNNN in a file's name."""
    module = max((name for name in known_modules if rest.startswith(f"{name}.")), key=len, default="")
    if not module and "." in rest and not _WITHOUT_MODULE.match(rest):
        module = rest.partition(".")[0]
    stage = rest.removeprefix(f"{module}.")
    return module, _OPTIMISED_FOR_GPU.sub(AS_OPTIMISED, stage)


def _files_in(folder: Path) -> list[_File]:
    paths = [path for path in folder.iterdir() if path.is_file() and path.suffix not in _BINARY_SUFFIXES]
    prefix = "shardy/" if folder.parent.name == "shardy" else ""
    return [_File(prefix + path.name, path) for path in paths if not _FILE_NAME.fullmatch(path.name)]


def _add_folders_with_times(folder: Path, compilations: dict[_Compilation, list[_File]]) -> None:
    """Give the nth such folder of a name to the nth compilation of that name, or else list it by itself."""
    by_module: defaultdict[tuple[Path, str], list[tuple[int, Path]]] = defaultdict(list)
    for path in sorted(folder.rglob(STABLEHLO)):
        name = _FOLDER_WITH_TIME.fullmatch(path.parent.name)
        if name and not _FILE_NAME.fullmatch(path.parent.name):
            by_module[path.parent.parent, name["module"]].append((int(name["time"]), path.parent))
    for (parent, module), folders in by_module.items():
        owners = [each for each in compilations if (each.folder, each.module) == (parent, module)]
        if len(owners) != len(folders):
            owners = [_Compilation(parent, time, -1, module) for time, _ in folders]
        for owner, (_, own_folder) in zip(owners, folders, strict=True):
            compilations.setdefault(owner, []).extend(_files_in(own_folder))


def _phase_of(dump: Dump) -> int:
    """Return how late a dump is listed: first the HLO in the order of compilation, and then group by group."""
    if dump.is_hlo:
        return {AS_GIVEN: 0, AS_OPTIMISED: 2}.get(dump.stage, 1)
    return 3 + list(Group).index(dump.group)


def _naturally(name: str) -> list[tuple[str, int]]:
    """Return a key that puts part_2 before part_10."""
    return [(words, int(digits or -1)) for words, digits in re.findall(r"(\D*)(\d*)", name)]
