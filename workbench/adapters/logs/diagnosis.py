"""Why a log ended in failure.

`scanning` finds the rows that hold a word of one of the `rules`, and `lines` takes each apart. `sightings` follows each
process through them, `ordering` decides what came first, and `wording` and `situation` give the cause and the advice.
"""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from workbench.adapters.logs.finding import Finding as Finding
from workbench.adapters.logs.rules import Blame, ModuleFault, rules
from workbench.adapters.logs.situation import Situation

_LOCATION = re.compile(r"(?<![\w/.-])([\w./+@~-]+\.\w+|[\w./+@~-]*BUILD):(\d+)(?::(\d+))?: ")


class Location(NamedTuple):
    path: str
    line: int
    column: int


def blame_of(finding: Finding) -> Blame:
    return next(rule.blames for rule in rules() if rule.id == finding.id)


def module_fault_of(findings: Sequence[Finding]) -> ModuleFault | None:
    """Return the fault that the likeliest cause points to in one of the program's modules, if it does."""
    return next((rule.module_fault for finding in findings[:1] for rule in rules() if rule.id == finding.id), None)


def diagnose(path: Path, start: int = 0, situation: Situation | None = None) -> list[Finding]:
    """Return the findings in a log from byte `start` on, likeliest first. A log that shows no failure has none."""
    # Every command loads this module, and only those that read a log should compile its patterns.
    from workbench.adapters.logs.logfile import LogFile
    from workbench.adapters.logs.ordering import likeliest_first
    from workbench.adapters.logs.rows import Excerpts
    from workbench.adapters.logs.sightings import find_sightings
    from workbench.adapters.logs.wording import finding_of

    situation = situation or Situation()
    with closing(LogFile(path)) as log:
        excerpts = Excerpts(log, start)
        sightings = find_sightings(log, start, excerpts)
        groups = likeliest_first([each for each in sightings if not (each.rule and situation.expects(each.rule))])
        if groups:
            situation = situation.with_traits_of(excerpts.both_ends())
        return [finding_of(group, excerpts, situation) for group in groups]


def location_in(text: str) -> Location | None:
    """Return the file, line and column that a compiler's message points to, or None."""
    found = _LOCATION.search(text)
    if found is None:
        return None
    path, line, column = found.groups(default="1")
    return Location(path, int(line), int(column))
