"""Environments, stored wheels and gc, as reports."""

import shlex
import time
from collections.abc import Sequence
from pathlib import Path

from workbench.adapters.envs.environment import EnvState
from workbench.adapters.envs.verify import Damage
from workbench.adapters.wheels.inspection import Inspection
from workbench.adapters.wheels.metadata import Wheel
from workbench.base.reports.blocks import Heading, Line, Report, Table, Title, Tone, marked
from workbench.base.text import ago, size
from workbench.base.vocabulary import Level
from workbench.features.environments.model import Cleanup, Leftover, StoredWheel

_USERS_NAMED = 3
_FOLDERS_NAMED = 3


def store_report(wheels: Sequence[StoredWheel]) -> Report:
    if not wheels:
        return [Line("No wheels are stored yet. A run stores what it builds or downloads.")]
    rows = []
    for wheel in wheels:
        entry = wheel.entry
        used = ago(time.time() - wheel.last_used)
        rows.append([entry.title, size(entry.size), entry.run or "", used, ", ".join(wheel.environments), entry.origin])
    return [Table(("WHEEL", "SIZE", "RUN", "USED", "ENVIRONMENTS", "FROM"), rows)]


def environments_report(states: Sequence[EnvState]) -> Report:
    if not states:
        return [Line("There are no environments yet. A run makes one.")]
    report: Report = []
    for state in states:
        report.append(Line(f"{state.spec.name}  {state.spec.python}"))
        report += _wheel_lines(state.wheels) or [Line("no wheels", indent=2)]
    return report


def switch_report(name: str, wheels: Sequence[Wheel]) -> Report:
    if not wheels:
        return [Line(f"'{name}' now has: no wheels of ours")]
    return [Line(f"'{name}' now has:"), *_wheel_lines(wheels)]


def _wheel_lines(wheels: Sequence[Wheel]) -> list[Line]:
    return [Line(f"{Path(wheel.file).name}  {wheel.sha256[:10]}", indent=2) for wheel in wheels]


def damage_report(damages: Sequence[Damage]) -> Report:
    return [marked(str(damage), Level.ERROR) for damage in damages]


def inspection_report(wheel: Inspection) -> Report:
    lines = [f"Targets: {', '.join(wheel.targets) or 'none, since it holds no GPU code'}"]
    lines += [f"GPU compiler: {stamp}" for stamp in wheel.gpu_compilers]
    lines.append(f"Needs: {', '.join(wheel.needs) or 'no libraries'}")
    lines.append(f"Debug info: {'yes' if wheel.debug_info else 'no'}")
    built_in = []
    if wheel.has_linker:
        built_in.append("a linker")
    if wheel.has_bitcode:
        built_in.append("the device bitcode")
    if built_in:
        lines.append(f"Built in: {' and '.join(built_in)}")
    return [Title(f"{wheel.name} {wheel.version}"), *(Line(line, indent=1) for line in lines)]


def describe_cleanup(cleanup: Cleanup) -> str:
    sentences = [f"Wheels and caches take {size(cleanup.size)}, and the limit is {size(cleanup.limit)}."]
    sentences.append(f"{size(cleanup.freed)} goes." if cleanup.remove else "Nothing goes.")
    if cleanup.size - cleanup.freed > cleanup.limit:
        users = cleanup.users[:_USERS_NAMED] or ["another run"]
        if len(cleanup.users) > _USERS_NAMED:
            users.append("and others")
        sentences.append(f"{size(cleanup.kept_in_use)} is in use and stays, for {'; '.join(users)}.")
    return " ".join(sentences)


def gc_report(cleanup: Cleanup, leftovers: Sequence[Leftover]) -> Report:
    report: Report = [Line(describe_cleanup(cleanup))]
    if leftovers:
        report.append(Heading("These go only when you ask:"))
    for kind in leftovers:
        report.append(Line(f"{kind.what.capitalize()} ({kind.count:,}): {size(kind.size)}. {kind.how_to_remove}"))
        for folder in kind.folders[:_FOLDERS_NAMED]:
            report.append(Line(f"{size(folder.size):>7}  {shlex.quote(folder.path)}", Tone.MUTED, indent=1))
    return report
