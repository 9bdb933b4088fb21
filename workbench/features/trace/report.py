"""A profile, or a comparison of two, as a report."""

import shlex
from fnmatch import fnmatch
from pathlib import Path

from workbench.base.reports.blocks import Fact, Facts, Gap, Heading, Line, Report, Table, Title, Tone, marked
from workbench.base.settings import Home
from workbench.base.text import counted, ratio_words
from workbench.base.vocabulary import Level
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.features.trace.files import FORMS, XPLANE, log_folder_of
from workbench.features.trace.model import Kernel, KernelChange, Profile, ProfileComparison

ONE_RUN_EACH = "One profile each can't tell a small change from noise."
# A C++ template's name can have thousands of characters.
_LONGEST_NAME = 60


def run_note(home: Home, record: Record) -> Report:
    if not record.recipe.profile or not RunFolder(home, record.id).trace.exists():
        return []
    return [Line(f"Its kernels by time: workbench trace {record.id}", Tone.MUTED)]


def profile_report(profile: Profile, top: int | None, *, steps_only: bool = True) -> Report:
    kernels = [kernel for kernel in profile.kernels if kernel.is_in_steps or not steps_only]
    total = sum(kernel.step_seconds for kernel in kernels)
    rows = [
        [
            brief_time(each.step_seconds),
            share(each, total),
            f"{each.calls:,}",
            kernel_words(each),
            _end_of(place_of(each, profile)),
        ]
        for each in kernels[:top]
    ]
    report: Report = [Title(describe_profile(profile)), *warning_lines(profile.warnings), Gap()]
    report.append(Table(("TIME", "SHARE", "CALLS", "KERNEL", _scope_heading(rows)), rows))
    if rest := kernels[len(rows) :]:
        time = brief_time(sum(kernel.step_seconds for kernel in rest))
        report.append(Line(f"{counted(len(rest), 'more kernel')}: {time}.", Tone.MUTED))
    report += set_up_lines(profile, are_shown=not steps_only)
    return [*report, Heading("To see its timeline"), Facts(viewers(profile), indent=1)]


def comparison_report(a: Profile, b: Profile, comparison: ProfileComparison, top: int | None) -> Report:
    return [
        Title(f"A: {describe_profile(a)}"),
        Title(f"B: {describe_profile(b)}"),
        *change_blocks(comparison, top=top),
        Line(ONE_RUN_EACH, Tone.MUTED),
        Heading("To see their timelines"),
        Facts(
            [Fact(f"{side} in {name}", how) for side, each in (("A", a), ("B", b)) for name, how in viewers(each)], 1
        ),
    ]


def change_blocks(comparison: ProfileComparison, labels: tuple[str, str] = ("A", "B"), top: int | None = 15) -> Report:
    """Return the kernels by their change in time, for a report that has a heading of its own."""
    rows = [
        [signed_time(each.change), *both_times(each), change_words(each), _end_of(each.scope)]
        for each in comparison.kernels[:top]
    ]
    report: Report = [
        Line(describe_change(comparison)),
        *warning_lines(comparison.warnings),
        Gap(),
        Table(("CHANGE", *labels, "KERNEL", _scope_heading(rows)), rows),
    ]
    if rest := comparison.kernels[len(rows) :]:
        change = signed_time(sum(each.change for each in rest))
        report.append(Line(f"{counted(len(rest), 'more kernel')}: {change}.", Tone.MUTED))
    return report


def _scope_heading(rows: list[list[str]]) -> str:
    return "SCOPE" if any(row[-1] for row in rows) else ""


def _end_of(scope: str) -> str:
    """A scope's start is the same for most kernels."""
    return scope if len(scope) <= _LONGEST_NAME else f"…{scope[1 - _LONGEST_NAME :]}"


def set_up_lines(profile: Profile, *, are_shown: bool = False) -> list[Line]:
    outside = [kernel for kernel in profile.kernels if not kernel.is_in_steps]
    if not outside:
        return []
    time = brief_time(sum(kernel.seconds for kernel in outside))
    how = "In the table, but not in the first line's total" if are_shown else "Left out"
    return [Line(f"{how}: {counted(len(outside), 'kernel')} outside the steps, {time} in all.", Tone.MUTED)]


def warning_lines(warnings: list[str]) -> list[Line]:
    return [marked(warning, Level.WARNING) for warning in warnings]


def describe_extent(profile: Profile) -> str:
    steps = counted(profile.steps, "step") + (f" of {profile.module}" if profile.module else "")
    return f"{steps} on {counted(profile.devices, 'GPU' if profile.platform == 'GPU' else 'CPU device')}"


def describe_profile(profile: Profile) -> str:
    return f"{describe_extent(profile)}. Kernels take {brief_time(profile.step_seconds)} for each step and device."


def describe_change(comparison: ProfileComparison) -> str:
    before = sum(each.step_seconds for each in comparison.kernels)
    after = sum(each.other_step_seconds for each in comparison.kernels)
    ratio = f" ({ratio_words(after / before)})" if before else ""
    return f"Kernel time for each step and device: {brief_time(before)} → {brief_time(after)}{ratio}."


def brief_time(seconds: float) -> str:
    """Return a kernel's kind of time, such as 4.28 µs or 296 ms."""
    for unit, length in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds / length < 999.5:
            return f"{round(seconds / length, 2):.3g} {unit}"
    return f"{seconds:,.2f} s"


def signed_time(seconds: float) -> str:
    return f"{'-' if seconds < 0 else '+'}{brief_time(abs(seconds))}" if seconds else "0"


def share(kernel: Kernel, total: float) -> str:
    return f"{kernel.step_seconds / total:.1%}" if total else "-"


def both_times(change: KernelChange) -> tuple[str, str]:
    before = brief_time(change.step_seconds) if change.calls else "-"
    after = brief_time(change.other_step_seconds) if change.other_calls else "-"
    return before, after


def place_of(kernel: Kernel | KernelChange, profile: Profile) -> str:
    """Return the scope, or else the module if that is not the steps' own. The CPU's events have no scope."""
    return kernel.scope or ("" if kernel.module == profile.module else kernel.module)


def kernel_words(kernel: Kernel) -> str:
    return _words(kernel.op, kernel.name)


def change_words(change: KernelChange) -> str:
    before = _words(change.op, change.name)
    after = _words(change.other_op, change.other_name)
    if before == after:
        return before
    has_same_kernel = change.name == change.other_name
    return f"{change.op if has_same_kernel and change.op else before} → {after}"


def _words(op: str, name: str) -> str:
    """Return the operation, with its kernel where that is not just named after it."""
    name = name.replace(".kd", "").removeprefix("void ")
    is_named_after_op = name.replace(".", "_") == op.replace(".", "_").replace("-", "_") or name == op
    if is_named_after_op:
        return op
    words = f"{op}: {name}" if op else name
    return words if len(words) <= _LONGEST_NAME else f"{words[: _LONGEST_NAME - 1]}…"


def viewers(profile: Profile) -> list[Fact]:
    """Return how to open the profile, or that of its first process, in the viewers that can read it."""
    file = Path(profile.files[0])
    is_xplane = file.suffix == ".pb"
    beside = [path for path in sorted(file.parent.iterdir()) if path.name.startswith(file.name.partition(".")[0] + ".")]
    as_json = file if not is_xplane else _first_like(beside, *FORMS[1:])
    as_xplane = file if is_xplane else _first_like(beside, XPLANE)
    facts = []
    if as_json:
        facts.append(Fact("Perfetto", f"open https://ui.perfetto.dev, and give it {as_json}"))
    else:
        facts.append(Fact("Perfetto", "needs the .trace.json.gz that JAX wrote beside this file"))
    if as_xplane and (folder := log_folder_of(as_xplane)):
        facts.append(Fact("XProf", f"uvx xprof --logdir {shlex.quote(str(folder))}"))
    elif as_xplane:
        capture = shlex.quote(f"logs/plugins/profile/{as_xplane.name.partition('.')[0]}")
        copy = f"mkdir -p {capture} && cp {shlex.quote(str(as_xplane))} {capture}"
        facts.append(Fact("XProf", f"{copy} && uvx xprof --logdir logs"))
    return facts


def _first_like(paths: list[Path], *patterns: str) -> Path | None:
    return next((path for pattern in patterns for path in paths if fnmatch(path.name, pattern)), None)
