"""Modules in summary, alone or against their partners, as a report."""

import shlex

from workbench.base.reports.blocks import Code, Gap, Line, Report, Table, Tone, marked
from workbench.base.text import counted, ratio_words, size
from workbench.base.vocabulary import Level
from workbench.features.hlo.model import DumpComparison, Memory, Parting, Registers, SpillChange, Summary
from workbench.features.hlo.summary import family_of

_ROWS_SHOWN = 10
_MEMORY_PARTS = ("arguments", "outputs", "aliased", "temporaries")


def summary_blocks(summaries: list[Summary], registers: list[Registers]) -> Report:
    rows = [
        [each.name, each.target, each.fusions, each.custom_calls, each.collectives, _peak_memory(each)]
        for each in summaries
    ]
    report: Report = [Table(("MODULE", "TARGET", "FUSIONS", "CUSTOM CALLS", "COLLECTIVES", "PEAK MEMORY"), rows)]
    if not registers:
        return report
    spilling = [
        [each.kernel, each.vector_spills, each.scalar_spills, size(each.scratch_bytes), each.vector_registers]
        for each in registers
        if each.spills
    ]
    report += [Gap(), Line(f"Kernels that spill registers: {len(spilling):,} of {len(registers):,}.")]
    if spilling:
        report.append(Table(("KERNEL", "VGPR SPILLS", "SGPR SPILLS", "SCRATCH", "VGPRS"), spilling))
    return report


def comparison_blocks(comparison: DumpComparison, labels: tuple[str, str] = ("A", "B")) -> Report:
    """Return the figures, the first pass and the spills, for a report that has a heading of its own."""
    a, b = comparison.a[0], comparison.b[0]
    name = a.name if a.name == b.name else f"{a.name} → {b.name}"
    report: Report = [Table((name, *labels, "CHANGE"), _figure_rows(a, b)), Gap()]
    if comparison.parting:
        report += _parting_blocks(comparison.parting, labels)
    else:
        report.append(Line("The optimised HLO is the same on both sides, apart from names and source locations."))
    if others := [each.name for each in comparison.a[1 : comparison.differing]]:
        report.append(Line(f"Other modules that differ: {_some(others)}."))
    for label, names in zip(labels, (comparison.only_a, comparison.only_b), strict=True):
        if names:
            report.append(Line(f"Only {label} has {_some(names)}."))
    if comparison.knows_spills:
        report += _spill_blocks(comparison.spills, labels)
    return report


def _peak_memory(summary: Summary) -> str:
    if summary.memory is None:
        return "unknown"
    too_large = f", more than {size(summary.memory.limit or 0)}" if summary.fits is False else ""
    return size(summary.memory.total) + too_large


def _figure_rows(a: Summary, b: Summary) -> list[list[str]]:
    rows = _memory_rows(a.memory, b.memory) if a.memory and b.memory else []
    changed_kinds = [kind for kind in sorted(a.kinds | b.kinds) if a.kinds.get(kind) != b.kinds.get(kind)]
    for family in ("fusions", "custom_calls", "collectives"):
        rows.append(_count_row(family.replace("_", " "), getattr(a, family), getattr(b, family)))
        for kind in changed_kinds:
            if family_of(kind) == family:
                rows.append(_count_row(f"· {kind}", a.kinds.get(kind, 0), b.kinds.get(kind, 0)))
    return rows


def _count_row(name: str, old: int, new: int) -> list[str]:
    return [name, f"{old:,}", f"{new:,}", f"{new - old:+,}" if old != new else ""]


def _memory_rows(a: Memory, b: Memory) -> list[list[str]]:
    figures = {"peak memory": (a.total, b.total)}
    figures |= {f"· {part}": (getattr(a, part), getattr(b, part)) for part in _MEMORY_PARTS}
    return [
        [name, size(old), size(new), _memory_change(old, new)]
        for name, (old, new) in figures.items()
        if old != new or name == "peak memory"
    ]


def _memory_change(old: int, new: int) -> str:
    if old == new:
        return ""
    ratio = f" ({ratio_words(new / old)})" if old else ""
    return f"{'+' if new > old else '-'}{size(abs(new - old))}{ratio}"


def _parting_blocks(parting: Parting, labels: tuple[str, str]) -> Report:
    report: Report = [Line(_describe_parting(parting, labels))]
    if parting.only_passes:
        caution = f"Only passes that match '{parting.only_passes}' were dumped, so it may be one before that."
        report.append(marked(caution, Level.WARNING))
    report.append(Code(shlex.join(["workbench", "hlo", parting.file_a, parting.file_b]), "sh"))
    if parting.only_a or parting.only_b:
        report.append(Line("The first difference need not be the one that matters. Passes at work on one side alone:"))
    for label, names in zip(labels, (parting.only_a, parting.only_b), strict=True):
        if names:
            report.append(Line(f"{label}: {_some(names)}", indent=1))
    return report


def _describe_parting(parting: Parting, labels: tuple[str, str]) -> str:
    a, b = parting.pass_a, parting.pass_b
    if not parting.were_alike:
        return "The programs already differ as they are given to XLA, and no pass makes them the same."
    if a and b:
        if a == b:
            return f"They part at the pass {a}, which gets the same program on both sides."
        return f"They part where {labels[0]} runs the pass {a}, and {labels[1]} runs {b}."
    if a or b:
        return f"They part at the pass {a or b}, which changes the program there only in {labels[0 if a else 1]}."
    return "They part inside XLA, at a step that has no dump. With --dump-passes all, each pass has one."


def _spill_blocks(spills: list[SpillChange], labels: tuple[str, str]) -> Report:
    if not spills:
        return [Line("No kernel spills more or fewer registers.", Tone.MUTED)]
    begun = sum(not change.before for change in spills)
    sentence = f"Spilled registers change in {counted(len(spills), 'kernel')}."
    line = marked(f"{sentence} {begun:,} began to spill.", Level.WARNING) if begun else Line(sentence)
    rows = [
        [change.kernel, *("-" if count is None else f"{count:,}" for count in (change.before, change.after))]
        for change in spills[:_ROWS_SHOWN]
    ]
    return [Gap(), line, Table(("KERNEL", *labels), rows)]


def _some(names: list[str]) -> str:
    rest = len(names) - _ROWS_SHOWN
    return ", ".join(names[:_ROWS_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")
