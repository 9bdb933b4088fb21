"""One file of XLA's dumps."""

import re
from pathlib import Path
from typing import NamedTuple

AS_GIVEN = "before_optimizations"
AS_OPTIMISED = "after_optimizations"
# The dump after a pass starts with the pass's number, as in 0010.simplify.after_dce.before_cse.
PASS_NUMBER = re.compile(r"^\d{4}\.")


class Dump(NamedTuple):
    """A module at one stage of its compilation. A module that was compiled twice is `jit_f`, then `jit_f#2`."""

    module: str
    stage: str
    path: Path

    @property
    def is_hlo(self) -> bool:
        """False for what XLA dumps beside the program, such as LLVM IR and buffer assignments."""
        return self.stage in (AS_GIVEN, AS_OPTIMISED) or bool(PASS_NUMBER.match(self.stage))

    def text(self) -> str:
        return self.path.read_text(errors="replace")


# By module, in the order of compilation.
Modules = dict[str, list[Dump]]


class DumpSet(NamedTuple):
    """The dumps of one run or folder. `label` is what messages and diffs call it."""

    label: str
    modules: Modules
