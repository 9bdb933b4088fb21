"""A folder of XLA's dumps: its modules and their passes, and what differs between two such folders."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from workbench.adapters.sources.text_diff import unified_diff
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.engine.records.folder import find_run
from workbench.features.hlo.model import AS_GIVEN, AS_OPTIMISED, PASS_NUMBER, Dump, DumpSet, Modules
from workbench.features.hlo.numbering import without_numbering

_FILE_NAME = re.compile(r"module_(?P<number>\d+)\.(?P<module>[^.]+)\.(?P<stage>.+?)(?:\.txt)?")
_BINARY_SUFFIXES = (".o", ".pb", ".hsaco", ".cubin", ".bc", ".gz")
# The optimised program's file names the GPU and the backend too, as in gfx942_gpu_after_optimizations.
_OPTIMISED_FOR_GPU = re.compile(rf"^(?!\d{{4}}\.)[\w.:+-]*?_{AS_OPTIMISED}")


class _Compilation(NamedTuple):
    """One compilation of a module. Each process numbers its own, and dumps into its own folder."""

    folder: Path
    number: int
    module: str


class _PassKey(NamedTuple):
    """What finds the same dump in another run. A pass keeps its name when another is added before it."""

    module: str
    pass_name: str
    occurrence: int


def find_dumps(home: Home, name: str) -> DumpSet:
    """Return the dumps in the folder, or else of the run, that the user named."""
    if Path(name).is_dir() and not name.isdecimal():
        dumps = DumpSet(name, list_dumps(Path(name)))
    else:
        dumps = DumpSet(f"Run {name}", list_dumps(find_run(home, name).dumps))
    if not dumps.modules:
        raise BadInput(f"{dumps.label} has no HLO dumps.", "Run it with --dump-hlo.")
    return dumps


def list_dumps(folder: Path) -> Modules:
    """Return each module's dumps: the program as given, after each pass, as optimised, and then the rest."""
    files: defaultdict[_Compilation, list[Dump]] = defaultdict(list)
    for path in folder.rglob("module_*"):
        name = _FILE_NAME.fullmatch(path.name)
        if name and path.is_file() and path.suffix not in _BINARY_SUFFIXES:
            stage = _OPTIMISED_FOR_GPU.sub(AS_OPTIMISED, name["stage"])
            compilation = _Compilation(path.parent, int(name["number"]), name["module"])
            files[compilation].append(Dump(name["module"], stage, path))
    modules: Modules = {}
    times_compiled: Counter[str] = Counter()
    for compilation in sorted(files):
        module = compilation.module
        times_compiled[module] += 1
        if times_compiled[module] > 1:
            module += f"#{times_compiled[module]}"
        dumps = [dump._replace(module=module) for dump in files[compilation]]
        modules[module] = sorted(dumps, key=lambda dump: (_phase_of(dump), dump.stage))
    return modules


def _phase_of(dump: Dump) -> int:
    """Return how late in a compilation a dump comes."""
    if dump.stage == AS_GIVEN:
        return 0
    if PASS_NUMBER.match(dump.stage):
        return 1
    if dump.stage == AS_OPTIMISED:
        return 2
    is_llvm_ir = dump.path.suffix == ".ll"
    return 4 if is_llvm_ir else 3


def select_dumps(modules: Modules, module: str, stage: str) -> list[Dump]:
    """Return the dumps of that module and stage. An exact name wins over names that only hold it.

    With no stage, return the program as given and as optimised.
    """
    dumps = modules[module] if module in modules else dumps_of_modules_like(modules, module)
    if not stage:
        return [dump for dump in dumps if dump.stage in (AS_GIVEN, AS_OPTIMISED)]
    exact = [dump for dump in dumps if dump.stage == stage]
    return exact or [dump for dump in dumps if stage in dump.stage]


def dumps_of_modules_like(modules: Modules, text: str) -> list[Dump]:
    """Return every dump of the modules whose names hold `text`."""
    return [dump for name, dumps in modules.items() if text in name for dump in dumps]


def diff_texts(before: str, after: str, labels: tuple[str, str]) -> list[str]:
    """Return a unified diff of two HLO texts, or no lines when they differ in nothing but numbering."""
    if lines := unified_diff(without_numbering(before), without_numbering(after), labels):
        return lines
    # Fresh numbers shift below any insertion, so they are used only when nothing else differs.
    old = without_numbering(before, keep_wiring=True)
    new = without_numbering(after, keep_wiring=True)
    return unified_diff(old, new, labels)


def diff_dumps(before: list[Dump], after: list[Dump], labels: tuple[str, str]) -> list[str]:
    """Return the diff of each dump with the same one in the other run. A dump that one run lacks is empty there."""
    old = _by_pass(before)
    new = _by_pass(after)
    lines: list[str] = []
    for key in old | new:
        old_text = old[key].text() if key in old else ""
        new_text = new[key].text() if key in new else ""
        name = f"{key.module} {key.pass_name}"
        lines += diff_texts(old_text, new_text, (f"{labels[0]} {name}", f"{labels[1]} {name}"))
    return lines


def _by_pass(dumps: list[Dump]) -> dict[_PassKey, Dump]:
    by_pass = {}
    occurrences: Counter[tuple[str, str]] = Counter()
    for dump in dumps:
        pass_name = PASS_NUMBER.sub("", dump.stage)
        occurrences[dump.module, pass_name] += 1
        by_pass[_PassKey(dump.module, pass_name, occurrences[dump.module, pass_name])] = dump
    return by_pass
