"""The pass at which two compilations of one module part for good.

Passes are not compared by name, since a release may add, drop or rename one. We look for the last form of the program
that both compilations reach, at whatever pass. Earlier differences have healed, so the next change is the answer.
"""

import re
from difflib import SequenceMatcher
from functools import cached_property

from workbench.features.hlo.fingerprint import fingerprint, instruction_count
from workbench.features.hlo.listing import dump_at
from workbench.features.hlo.model import PASS_NAME, Dump, Parting

_START = "pipeline-start"


class _Form:
    """The program as one dump has it. A large module has hundreds, so few are kept or fingerprinted."""

    def __init__(self, dump: Dump) -> None:
        self.dump = dump
        self.size = instruction_count(dump.text())
        found = PASS_NAME.match(dump.stage)
        self.pipeline, self.after = (found["pipeline"], found["name"]) if found else ("", dump.stage)

    @cached_property
    def fingerprint(self) -> int:
        return fingerprint(self.dump.text())

    def is_same(self, other: "_Form") -> bool:
        return self.size == other.size and self.fingerprint == other.fingerprint


def find_parting(a_dumps: list[Dump], b_dumps: list[Dump]) -> Parting | None:
    """Return where two modules part, or None if they end as the same program. Each needs at least one dump of HLO."""
    a = [_Form(dump) for dump in a_dumps if dump.is_hlo]
    b = [_Form(dump) for dump in b_dumps if dump.is_hlo]
    if a[-1].is_same(b[-1]):
        return None
    shared = _last_shared(a, b)
    if shared is None:
        return Parting(False, None, None, str(a[0].dump.path), str(b[0].dump.path))
    last_a, last_b = shared
    changes_a, changes_b = _who_changes_first(a, last_a, b, last_b)
    form_a = a[last_a + 1] if changes_a else a[last_a]
    form_b = b[last_b + 1] if changes_b else b[last_b]
    return Parting(
        were_alike=True,
        pass_a=_pass_that_made(a, last_a + 1) if changes_a else None,
        pass_b=_pass_that_made(b, last_b + 1) if changes_b else None,
        file_a=str(form_a.dump.path),
        file_b=str(form_b.dump.path),
        only_a=_passes_without_counterpart(a_dumps, b_dumps),
        only_b=_passes_without_counterpart(b_dumps, a_dumps),
        only_passes=_narrow_pattern(a_dumps) or _narrow_pattern(b_dumps),
    )


def _last_shared(a: list[_Form], b: list[_Form]) -> tuple[int, int] | None:
    for in_a in reversed(range(len(a))):
        for in_b in reversed(range(len(b))):
            if a[in_a].is_same(b[in_b]):
                return in_a, in_b
    return None


def _pass_that_made(forms: list[_Form], place: int) -> str | None:
    """Return the pass whose change first shows in this dump, or None if it has no dump."""
    form: _Form | None = forms[place]
    if forms[place].after == _START:
        # A pass such as spmd-partitioning runs a pipeline of its own, and its dump comes after that pipeline's.
        form = next((later for later in forms[place:] if later.pipeline == forms[place - 1].pipeline), None)
    return form.after if form and form.pipeline and form.after != _START else None


def _who_changes_first(a: list[_Form], last_a: int, b: list[_Form], last_b: int) -> tuple[bool, bool]:
    """Return which side leaves the shared form earlier in the order of passes. Both do at one pass, or in a tie."""
    if last_a == len(a) - 1 or last_b == len(b) - 1:
        return last_a < len(a) - 1, last_b < len(b) - 1
    if _pass_that_made(a, last_a + 1) == _pass_that_made(b, last_b + 1):
        return True, True
    first_a, first_b = _first_of_same(a, last_a), _first_of_same(b, last_b)
    turns_a, turns_b = _turns(a[first_a + 1 :], b[first_b + 1 :])
    turn_a, turn_b = turns_a[last_a - first_a], turns_b[last_b - first_b]
    return turn_a <= turn_b, turn_b <= turn_a


def _first_of_same(forms: list[_Form], place: int) -> int:
    while place > 0 and forms[place - 1].is_same(forms[place]):
        place -= 1
    return place


def _turns(a: list[_Form], b: list[_Form]) -> tuple[list[int], list[int]]:
    """Line both lists of passes up, and return each dump's turn. Passes that can't be lined up share a turn."""
    names_a, names_b = ([(form.pipeline, form.after) for form in forms] for forms in (a, b))
    turns_a: list[int] = []
    turns_b: list[int] = []
    for kind, start_a, end_a, start_b, end_b in SequenceMatcher(None, names_a, names_b, autojunk=False).get_opcodes():
        turn = start_a + start_b
        if kind == "equal":
            turns_a += range(turn, turn + end_a - start_a)
            turns_b += range(turn, turn + end_b - start_b)
        else:
            turns_a += [turn] * (end_a - start_a)
            turns_b += [turn] * (end_b - start_b)
    return turns_a, turns_b


def _passes_without_counterpart(dumps: list[Dump], others: list[Dump]) -> list[str]:
    ours, theirs = (
        [found["name"] for dump in each if (found := PASS_NAME.match(dump.stage))] for each in (dumps, others)
    )
    # A pipeline inside another has a dump under its own name too.
    pipelines = {found["pipeline"] for dump in dumps if (found := PASS_NAME.match(dump.stage))}
    return [name for name in dict.fromkeys(ours) if theirs and name not in theirs and name not in pipelines]


def _narrow_pattern(dumps: list[Dump]) -> str:
    options = dump_at(dumps, "debug_options")
    found = options and re.search(r'^xla_dump_hlo_pass_re: "(.*)"', options.text(), re.MULTILINE)
    return found[1] if found and found[1] not in (".*", ".+") else ""
