"""A folder of XLA's dumps: its modules and their passes, and what differs between two such folders."""

import difflib
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from workbench.base.errors import BadInput

_FILE = re.compile(r"module_(\d+)\.([^.]+)\.(.+?)(?:\.txt)?")
_BINARY = (".o", ".pb", ".hsaco", ".cubin", ".bc", ".gz")
_FIRST, _LAST = "before_optimizations", "after_optimizations"
# Where an instruction came from in the Python program is no part of what it computes.
_LOCATIONS = re.compile(r"^(?:FileNames|FunctionNames|FileLocations|StackFrames)\n(?:\d+ .*\n)*", re.MULTILINE)
_METADATA = re.compile(r', metadata=\{(?:[^{}"]|"(?:[^"\\]|\\.)*")*\}')
_NAME = re.compile(r"%[\w.-]+|(?<![\w.%-])[A-Za-z_][\w-]*(?:\.[A-Za-z_][\w-]*)*\.\d[\w.-]*")


class Dump(NamedTuple):
    """A module that was compiled several times is `jit_f`, then `jit_f#2`."""

    module: str
    stage: str
    path: Path

    @property
    def is_hlo(self) -> bool:
        return self.stage in (_FIRST, _LAST) or bool(re.match(r"\d{4}\.", self.stage))

    def text(self) -> str:
        return self.path.read_text(errors="replace")


def list_dumps(folder: Path) -> dict[str, list[Dump]]:
    """By module in the order of compilation: the program as given, after each pass, as optimised, then the rest."""
    files: dict[tuple[Path, int, str], list[tuple[str, Path]]] = {}
    for path in folder.rglob("module_*"):
        if path.is_file() and path.suffix not in _BINARY and (found := _FILE.fullmatch(path.name)):
            # The backend and the GPU are part of the last file's name.
            stage = re.sub(rf"^(?!\d{{4}}\.)[\w.:+-]*?_{_LAST}", _LAST, found[3])
            files.setdefault((path.parent, int(found[1]), found[2]), []).append((stage, path))
    modules: dict[str, list[Dump]] = {}
    seen: Counter[str] = Counter()
    for (_, _, name), stages in sorted(files.items()):
        seen[name] += 1
        module = name if seen[name] == 1 else f"{name}#{seen[name]}"
        dumps = [Dump(module, stage, path) for stage, path in stages]
        modules[module] = sorted(
            dumps, key=lambda d: (not d.is_hlo, d.path.suffix == ".ll", d.stage != _FIRST, d.stage == _LAST, d.stage)
        )
    return modules


def choose(modules: dict[str, list[Dump]], module: str, stage: str) -> list[Dump]:
    """An exact name wins over names that only hold it. With no stage, the program as given and as optimised."""
    names = [module] if module in modules else [name for name in modules if module in name]
    dumps = [dump for name in names for dump in modules[name]]
    exact = [dump for dump in dumps if dump.stage in ((stage,) if stage else (_FIRST, _LAST))]
    return exact or [dump for dump in dumps if stage and stage in dump.stage]


def need_dumps(folder: Path, what: str) -> dict[str, list[Dump]]:
    if not (modules := list_dumps(folder)):
        raise BadInput(f"{what} has no HLO dumps.", "Run it with --dump-hlo.")
    return modules


def without_numbering(text: str, *, keep_wiring: bool = False) -> list[str]:
    """With `keep_wiring`, names are numbered afresh by first use, so that swapped operands still show."""
    names: dict[str, str] = {}
    uses: Counter[str] = Counter()

    def renamed(found: re.Match[str]) -> str:
        if found[0] not in names:
            base = re.sub(r"[._]\d+", "", found[0])
            uses[base] += 1
            names[found[0]] = f"{base}.{uses[base]}" if keep_wiring else base
        return names[found[0]]

    text = _NAME.sub(renamed, _METADATA.sub("", _LOCATIONS.sub("", text)))
    return [line for line in text.splitlines() if line.strip()]


def diff_texts(before: str, after: str, labels: tuple[str, str]) -> list[str]:
    # Fresh numbers shift below any insertion, so they are used only when nothing else differs.
    for keep_wiring in (False, True):
        old, new = (without_numbering(text, keep_wiring=keep_wiring) for text in (before, after))
        if old != new:
            return list(difflib.unified_diff(old, new, *labels, lineterm=""))
    return []


def diff_dumps(before: list[Dump], after: list[Dump], labels: tuple[str, str]) -> list[str]:
    # A pass keeps its name when another is added before it, and not its number.
    old, new = (_by_name(dumps) for dumps in (before, after))
    lines: list[str] = []
    for key in old | new:
        texts = [dumps[key].text() if key in dumps else "" for dumps in (old, new)]
        name = f"{key[0]} {key[1]}"
        lines += diff_texts(texts[0], texts[1], (f"{labels[0]} {name}", f"{labels[1]} {name}"))
    return lines


def _by_name(dumps: list[Dump]) -> dict[tuple[str, str, int], Dump]:
    named = {}
    seen: Counter[tuple[str, str]] = Counter()
    for dump in dumps:
        key = (dump.module, re.sub(r"^\d{4}\.", "", dump.stage))
        seen[key] += 1
        named[*key, seen[key]] = dump
    return named
