"""Finding the first instruction that makes a NaN or an infinity, and where the user's program has it."""

import re
from collections.abc import Sequence

from workbench.base.errors import BadInput
from workbench.features.lab.hlo.nan_probe import Probe
from workbench.features.lab.model import FirstNan
from workbench.features.lab.outcomes import failure_of
from workbench.features.lab.programs import Program
from workbench.features.lab.trials import Trials


def find_first_nan(trials: Trials, program: Program, flags: Sequence[str]) -> FirstNan:
    """Run the module once, with a test after each instruction that could make one."""
    if program.graph is None:
        raise BadInput("XLA can't turn this module into HLO.", "'workbench lab run' shows why.")
    probe = Probe(program.graph)
    # Fast maths would take the tests themselves for always false.
    flags = [flag for flag in flags if "fast_math" not in flag]
    (reply,) = trials.replayer.do([trials.job("execute", Program.of(probe.module), flags, reads_first=True)])
    if not reply.is_sound:
        raise BadInput(f"The module does not run with the tests in it: {failure_of(reply).detail}", "Shrink it first.")
    if not reply.result["first"]:
        return FirstNan(reaches_output=reply.result["has_nan"])
    instruction, is_in_loop = probe.suspects[reply.result["first"] - 1]
    metadata = instruction.attributes.get("metadata", "")
    return FirstNan(
        instruction=instruction.name,
        opcode=instruction.opcode,
        op_name=_field(metadata, "op_name"),
        source=source_of(metadata, program.graph.locations),
        in_loop=is_in_loop,
        reaches_output=reply.result["has_nan"],
    )


def _field(text: str, name: str) -> str | None:
    found = re.search(rf'\b{name}=(?:"((?:[^"\\]|\\.)*)"|(\d+))', text)
    return found and (found[2] or re.sub(r"\\(['\"\\])", r"\1", found[1]))


def source_of(metadata: str, tables: dict[str, dict[str, str]]) -> str | None:
    """Return FILE:LINE. Newer releases keep it in tables at the top of the module."""
    if file := _field(metadata, "source_file"):
        return f"{file}:{_field(metadata, 'source_line')}"

    def row(table: str, text: str, key: str) -> str:
        return tables.get(table, {}).get(_field(text, key) or "", "")

    location = row("FileLocations", row("StackFrames", metadata, "stack_frame_id"), "file_location_id")
    file = row("FileNames", location, "file_name_id").strip('"')
    return f"{file}:{_field(location, 'line')}" if file else None
