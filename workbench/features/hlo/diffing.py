"""The lines that differ between two dumps, or between the dumps of two runs."""

from collections import Counter

from workbench.adapters.sources.text_diff import unified_diff
from workbench.features.hlo.model import PASS_NUMBER, Dump, DumpSet
from workbench.features.hlo.numbering import without_numbering
from workbench.features.hlo.pairing import pair_modules
from workbench.features.hlo.service import select_stages

NO_DIFFERENCE = "They differ in nothing but numbering."


def diff_texts(before: str, after: str, labels: tuple[str, str]) -> list[str]:
    """Return a unified diff of two HLO texts, or no lines when they differ in nothing but numbering."""
    if lines := unified_diff(without_numbering(before), without_numbering(after), labels):
        return lines
    # Fresh numbers shift below any insertion, so they are used only when nothing else differs.
    old = without_numbering(before, keep_wiring=True)
    new = without_numbering(after, keep_wiring=True)
    return unified_diff(old, new, labels)


def diff_sets(old: DumpSet, new: DumpSet, stage: str = "") -> list[str]:
    """Return the diff of each module with its partner. A module or a dump without one gets a line that says so."""
    if old.is_one_file and new.is_one_file:
        return diff_texts(_only_dump(old).text(), _only_dump(new).text(), (old.label, new.label))
    for side in (old, new):
        if side.is_one_file:
            stage = stage or PASS_NUMBER.sub("", _only_dump(side).stage)
    pairing = pair_modules(old.modules, new.modules)
    lines = []
    for old_name, new_name in pairing.pairs:
        before = select_stages(old.modules[old_name], stage)
        after = select_stages(new.modules[new_name], stage)
        lines += _diff_module(before, after, (f"{old.label} {old_name}", f"{new.label} {new_name}"))
    if not old.is_one_file and not new.is_one_file:
        lines += [f"Only in {old.label}: {name}" for name in pairing.only_old]
        lines += [f"Only in {new.label}: {name}" for name in pairing.only_new]
    elif not pairing.pairs:
        lines.append(f"No module of {old.label} is like one of {new.label}. Choose one with --module.")
    return lines


def _only_dump(side: DumpSet) -> Dump:
    ((dump,),) = side.modules.values()
    return dump


def _diff_module(before: list[Dump], after: list[Dump], labels: tuple[str, str]) -> list[str]:
    old = _by_pass(before)
    new = _by_pass(after)
    lines: list[str] = []
    for key in old | new:
        name, _occurrence = key
        if key in old and key in new:
            lines += diff_texts(old[key].text(), new[key].text(), (f"{labels[0]} {name}", f"{labels[1]} {name}"))
        else:
            lines.append(f"Only in {labels[key in new]}: {name}")
    return lines


def _by_pass(dumps: list[Dump]) -> dict[tuple[str, int], Dump]:
    """Return the dumps by their pass's name and occurrence. A pass keeps those when another is added before it."""
    by_pass = {}
    occurrences: Counter[str] = Counter()
    for dump in dumps:
        name = PASS_NUMBER.sub("", dump.stage)
        occurrences[name] += 1
        by_pass[name, occurrences[name]] = dump
    return by_pass
