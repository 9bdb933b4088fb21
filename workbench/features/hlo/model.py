"""The files of XLA's dumps, and what is told from them."""

import re
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import msgspec

AS_GIVEN = "before_optimizations"
AS_OPTIMISED = "after_optimizations"
STABLEHLO = "module.mlir"
MEMORY_REPORT = f"{AS_OPTIMISED}-memory-usage-report"
BUFFER_ASSIGNMENT = f"{AS_OPTIMISED}-buffer-assignment"
# The dump after a pass starts with the pass's number, as in 0010.simplify.after_dce.before_cse.
PASS_NUMBER = re.compile(r"^\d{4,}\.")
# A pipeline's own name may begin with after_, so the last one counts.
PASS_NAME = re.compile(r"^(?P<number>\d{4,})\.(?P<pipeline>.*)\.after_(?P<name>.*)\.before_.*")


class Group(StrEnum):
    """The kinds of a module's files, in the order in which they are shown."""

    MEMORY = "memory report"
    PROGRAM = "program"
    PASSES = "passes"
    BUFFERS = "buffers and thunks"
    CODE = "generated code"
    OTHER = "settings and others"


class Dump(NamedTuple):
    """A module at one stage of its compilation. A module that was compiled twice is `jit_f`, then `jit_f#2`."""

    module: str
    stage: str
    path: Path

    @property
    def is_hlo(self) -> bool:
        """False for what XLA dumps beside the program, such as LLVM IR and buffer assignments."""
        return self.stage in (AS_GIVEN, AS_OPTIMISED) or self.group == Group.PASSES

    @property
    def group(self) -> Group:
        if self.stage == MEMORY_REPORT:
            return Group.MEMORY
        if self.stage in (STABLEHLO, AS_GIVEN, "after_spmd_partitioner", AS_OPTIMISED):
            return Group.PROGRAM
        if self.path.suffix in (".ll", ".mlir", ".ptx", ".s", ".ttir", ".log"):
            return Group.CODE
        if PASS_NUMBER.match(self.stage):
            return Group.PASSES
        return Group.BUFFERS if self.stage.startswith((AS_OPTIMISED, "thunk_")) else Group.OTHER

    def text(self) -> str:
        return self.path.read_text(errors="replace")


# By module, in the order of compilation.
Modules = dict[str, list[Dump]]


class DumpSet(NamedTuple):
    """The dumps of one run, folder or file. `label` is what messages and diffs call it."""

    label: str
    place: Path
    modules: Modules
    is_one_file: bool = False


class Memory(msgspec.Struct, frozen=True):
    """Bytes on each device. `limit` is the part of a GPU that JAX takes by default."""

    arguments: int
    outputs: int
    aliased: int
    temporaries: int
    total: int
    limit: int | None


class Summary(msgspec.Struct, frozen=True):
    """An optimised module, with the fields of a record's `compiled`. What the dump does not tell is None."""

    name: str
    target: str
    memory: Memory | None
    fits: bool | None
    fusions: int
    custom_calls: int
    collectives: int
    # The three counts in detail, such as {"kLoop fusion": 12, "__cublas$lt$matmul": 2, "all-reduce": 1}.
    kinds: dict[str, int]


class Registers(msgspec.Struct, frozen=True):
    """What one GPU kernel needs for each thread."""

    kernel: str
    vector_registers: int
    scalar_registers: int
    vector_spills: int
    scalar_spills: int
    scratch_bytes: int

    @property
    def spills(self) -> int:
        return self.vector_spills + self.scalar_spills


class SpillChange(msgspec.Struct, frozen=True):
    """A kernel's spilled registers in two compilations. None stands for one that has no such kernel."""

    kernel: str
    before: int | None
    after: int | None


class Parting(msgspec.Struct, frozen=True):
    """Where two compilations of a module part for good."""

    # False if the programs differ from the start, and never become the same.
    were_alike: bool
    # The pass that makes the difference on each side. None for a side that it leaves alone, or if no dump shows it.
    pass_a: str | None
    pass_b: str | None
    # The first dumps that differ.
    file_a: str
    file_b: str
    # The passes of which only one side has a dump, at any time. XLA dumps those that change the program.
    only_a: list[str] = []
    only_b: list[str] = []
    # The pattern of --xla_dump_hlo_pass_re, if it left passes out.
    only_passes: str = ""


class DumpComparison(msgspec.Struct, frozen=True):
    """`a` and `b` pair up by place. The largest module that differs comes first, and `parting` is about that one."""

    a: list[Summary]
    b: list[Summary]
    first_pass: str | None
    # None if every pair is the same program.
    parting: Parting | None
    spills: list[SpillChange]
    # Without code objects on both sides, an empty `spills` says nothing.
    knows_spills: bool
    # How many of the pairs differ, and the modules that have no partner.
    differing: int
    only_a: list[str]
    only_b: list[str]
