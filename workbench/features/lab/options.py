"""The recipe keys of the lab."""

import re
from enum import StrEnum
from pathlib import Path

from workbench.base.errors import BadInput, suggest
from workbench.engine.recipe import readers
from workbench.engine.recipe.keys import EnumKey, Group, NumberKey, Options, TextKey

INTERPRETER = "interpreter"
CPU = "cpu"
NO_REFERENCE = "none"
_RUN = re.compile(r"run:\s*(\d{1,11})", re.IGNORECASE)


class Task(StrEnum):
    RUN = "run"
    SHRINK = "shrink"
    BLAME = "blame"
    NAN = "nan"
    TRIAGE = "triage"


def run_named(text: str) -> str:
    """Return the number in `run:N`, or "" for any other text."""
    found = _RUN.fullmatch(text)
    return found[1] if found else ""


def _module(key: str, text: str, base: Path) -> str:
    return f"run:{run_named(text)}" if run_named(text) else readers.path(key, text, base)


def _reference(_key: str, text: str, _base: Path) -> str:
    if run_named(text):
        return f"run:{run_named(text)}"
    if found := re.fullmatch(r"(?i)(?:jax-)?v?(\d+(?:\.\d+){2,3})", text):
        return found[1]
    names = (INTERPRETER, CPU, NO_REFERENCE)
    if text.lower() not in names:
        guess = suggest(text, names)
        raise BadInput(f"reference can't be '{text}'.", f"{guess} It may also be a release such as 0.12.0, or run:N.")
    return text.lower()


class LabOptions(Options):
    GROUP = Group.WORKLOAD

    hlo = TextKey(
        91,
        "FILE",
        "Replay an HLO or StableHLO module, a dump folder, or run:N.",
        label="HLO module",
        read=_module,
        selects_workload=True,
    )
    lab = EnumKey(
        92, "TASK", "What is done with it: run, shrink, blame, nan or triage.", label="Task", default=Task.RUN
    )
    reference = TextKey(
        93,
        "WHAT",
        "interpreter, cpu, a release, run:N or none. By default the best that can run it.",
        label="Reference",
        read=_reference,
    )
    hlo_module = TextKey(
        94, "NAME", "Which module of a dump. By default one that shows a fault.", label="Which module", flag="--module"
    )
    seed = NumberKey[int](95, "N", "Chooses the module's random inputs.", label="Seed", default=0, least=0)
    releases = NumberKey[int](
        96, "N", "How many of the newest releases a triage downloads and tries.", label="Releases", default=4, least=0
    )
    of_test = TextKey(97, "ID", "With run:N, the test whose module is wanted.", label="Of the test")
    timed_runs = NumberKey[int](
        200,
        "N",
        "Time up to N warm runs of the module, for about half a second, and give their median.",
        label="Timed runs",
        default=0,
        least=0,
    )
