"""The lab's findings as a report."""

from pathlib import Path

from workbench.adapters.logs.diagnosis import module_fault_of
from workbench.adapters.logs.rules import ModuleFault
from workbench.base.reports.blocks import Code, Fact, Facts, Heading, Line, Report, Table, Tone
from workbench.base.settings import Home
from workbench.base.text import counted, duration
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.module_result import ModuleResult
from workbench.engine.records.record import Record
from workbench.features.lab.model import Blame, Findings, FirstNan, Shrunk, read_findings

_LONGEST_MODULE_SHOWN = 40
_HAS_FAULT = {True: "has the fault", False: "does not have it", None: "can't tell"}


def run_note(home: Home, record: Record) -> Report:
    """Return the findings in a few lines, for the end of a run's report."""
    if record.module is None:
        return _way_to_the_lab(record)
    findings = read_findings(RunFolder(home, record.id))
    lines = [_size_and_times(record.module), *findings.notes]
    if findings.shrunk:
        lines.append(f"{_shrunk_words(findings.shrunk)} It is in {findings.shrunk.file}")
    if findings.blame:
        lines.append(_guilty_words(findings.blame))
    if findings.nan and findings.nan.instruction:
        lines.append(_nan_words(findings.nan))
    if findings.report:
        lines.append(f"The report is {findings.report}")
    return [Line(line) for line in lines]


def _way_to_the_lab(record: Record) -> Report:
    fault = module_fault_of(record.findings)
    if fault is None or record.command is None:
        return []
    if fault == ModuleFault.NAN:
        return [Line(f"To look for the NaN in its modules: workbench lab nan {record.id}")]
    return [Line(f"To find and shrink its module: workbench lab triage {record.id}")]


def findings_report(record: Record, findings: Findings, *, with_module: bool = False) -> Report:
    """Return all that has been found so far. `with_module` reads the smallest module, and shows it if it is short."""
    report: Report = []
    if result := record.module:
        report.append(Line(result.sentence()))
        report.append(Line(_size_and_times(result), Tone.MUTED))
    report += [Line(note, Tone.MUTED) for note in findings.notes]
    if findings.nan and findings.nan.instruction:
        report += _nan_blocks(findings.nan)
    if shrunk := findings.shrunk:
        report += [Heading("The smallest module"), Line(_shrunk_words(shrunk))]
        if with_module:
            report.append(Line(shrunk.file))
        if with_module and shrunk.after <= _LONGEST_MODULE_SHOWN:
            report.append(Code(Path(shrunk.file).read_text().rstrip()))
    if findings.blame:
        report += blame_blocks(findings.blame)
    report += release_blocks(findings)
    if findings.report:
        hint = "Read it before you share it. Its folder has reproduce.py, which needs only the wheels."
        report += [Heading("The report"), Line(findings.report), Line(hint, Tone.MUTED)]
    return report


def _size_and_times(result: ModuleResult) -> str:
    parts = [counted(result.instructions, "instruction")]
    for verb, seconds in (("compiled", result.compile_seconds), ("ran", result.run_seconds)):
        if seconds is not None:
            parts.append(f"{verb} in {duration(seconds) if seconds >= 1 else f'{1000 * seconds:.3g} ms'}")
    if result.reference:
        parts.append(f"reference: {result.reference}")
    return f"{', '.join(parts)}."


def _shrunk_words(shrunk: Shrunk) -> str:
    if shrunk.after >= shrunk.before:
        # StableHLO's operations may become more instructions as HLO.
        return (
            f"It has {counted(shrunk.after, 'instruction')}, and is no smaller after {counted(shrunk.trials, 'trial')}."
        )
    words = (
        f"Shrunk from {shrunk.before:,} to {counted(shrunk.after, 'instruction')} in {counted(shrunk.trials, 'trial')}"
    )
    return f"{words}, and {shrunk.shape_trials} more for its shapes." if shrunk.shape_trials else f"{words}."


def _guilty_words(blame: Blame) -> str:
    return f"The guilty pass is {blame.guilty}. {blame.evidence}" if blame.guilty else blame.evidence


def blame_blocks(blame: Blame) -> Report:
    report: Report = [Heading("What is to blame"), Line(_guilty_words(blame))]
    if blame.passes:
        report.append(Line(f"Switching off any one of these passes cures it: {', '.join(blame.passes)}."))
    else:
        report.append(Line("Switching off one pass does not cure it."))
    if blame.flags:
        report.append(Line(f"It needs these flags, and none can be left out: {' '.join(blame.flags)}"))
    report.append(Heading("Ways round"))
    whole = blame.cures if blame.cures_whole is None else blame.cures_whole
    partial = [cure for cure in blame.cures if cure not in whole]
    if whole:
        report += [Line("Any one of these in XLA_FLAGS avoids it:"), Code("\n".join(whole))]
    if partial:
        report += [Line("These avoid it in the smallest module, and not in the whole:"), Code("\n".join(partial))]
    if not blame.cures:
        report.append(Line("Leave one of those flags out." if blame.flags else "None of the known switches avoids it."))
    return report


def _nan_words(found: FirstNan) -> str:
    loop = ", inside a loop" if found.in_loop else ""
    return f"The first NaN or infinity is made by {found.instruction}{loop}."


def _nan_blocks(found: FirstNan) -> Report:
    unknown = "not in this module's text"
    facts = [Fact("opcode", found.opcode or ""), Fact("scope", found.op_name or unknown)]
    report: Report = [Heading("The first NaN"), Line(_nan_words(found))]
    report.append(Facts([*facts, Fact("source", found.source or unknown)], indent=1))
    if not found.reaches_output:
        report.append(Line("No output holds a NaN, so it may do no harm.", Tone.MUTED))
    return report


def release_blocks(findings: Findings) -> Report:
    if not findings.releases:
        return []
    rows = [[each.version, each.verdict, f"{_HAS_FAULT[each.has_fault]} {each.detail}"] for each in findings.releases]
    report: Report = [Heading("Releases"), Table(("Release", "Verdict", "This fault"), rows)]
    if findings.first_bad:
        report.append(Line(f"The first bad release is {findings.first_bad}."))
    return report
