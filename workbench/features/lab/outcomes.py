"""How a replay ended, and telling a fault of the compiler from a failure of the replay itself."""

import re
import signal
from dataclasses import dataclass
from pathlib import Path

from workbench.adapters.host import resources
from workbench.adapters.logs.signature import Signature, Symptom
from workbench.adapters.logs.signature_reading import crash_signature, exception_signature, output_signature
from workbench.adapters.offline.compiled import Figures
from workbench.base.process import describe_exit
from workbench.base.text import one_line, size
from workbench.engine.records.module_result import ModuleVerdict
from workbench.features.lab.hlo import shapes
from workbench.features.lab.programs import Program
from workbench.features.lab.replayer import Reply

_LONGEST_DETAIL = 400
_FROM_THE_DUMP = "Give the dump's folder, whose module.mlir is what JAX gave to XLA."
_NEWER = "Check that it is HLO or StableHLO. If a newer release dumped it, dump it with this one, or use that one."
# What XLA says when the module, and not the compiler, lacks something. Each has its cause and what to do.
_NOT_THE_FAULT = (
    (
        r"Unknown flags? in XLA_FLAGS|Couldn't interpret value|Flag parsing failed|Illegal value for",
        "This build does not take one of XLA's flags",
        "Leave it out, or check its spelling.",
    ),
    (
        r"expected CustomCallOp with a sharding attribute",
        "The dump's shardings are too new for this release",
        "Dump it with --xla-flag=--xla_enable_hlo_sharding_v3=false.",
    ),
    (
        r"No FFI handler registered|No registered implementation for|[Cc]ustom call target .* (not|n't) ",
        "The module calls a library, or a kernel for another backend, that is not loaded here",
        "Replay it on the backend that it was made for. On a GPU or offline, "
        "--xla-flag=--xla_gpu_mock_custom_calls=true leaves such calls out.",
    ),
    (
        r"custom_partitioner|CustomSPMDPartitioning",
        "The module is partitioned by Python code, which a dump does not hold",
        "Replay the dump's after_spmd_partitioner file.",
    ),
    (r"xla\.sdy\.\w+", "Shardy can't read this module's shardings back from HLO text", _FROM_THE_DUMP),
    (
        r"The module needs \d+ devices",
        "There are too few devices",
        "Use more GPUs, --backend cpu or --backend offline.",
    ),
)
_LAST_WORDS = re.compile(r"Check failed.*|LLVM ERROR.*|^F\d{4} .*|.*(?:[Ee]rror|fault|Unknown flag).*", re.MULTILINE)
# A message may quote an instruction, whose names and notes change as the module shrinks.
_NAMES = re.compile(r"%[\w.-]+|(?<=HloInstruction )'[\w.-]+' |, metadata=\{[^}]*\}")
_LOG_PREFIX = re.compile(r"^F\d{4} [\d:.]+ +\d+ ")
_HOST_CALLS = re.compile(r"python_(?:cpu|gpu)_callback|is_host_transfer ?= ?true|\b(?:in|out)feed\b[( ]")


@dataclass
class Outcome:
    verdict: ModuleVerdict
    signature: Signature | None = None
    # Where it failed: "compile" or "run".
    phase: str = ""
    detail: str = ""
    # What to do about a module that is unsupported.
    fix: str = ""
    output: str = ""
    # What it was held against, and that reference's outputs. With none, why not.
    reference: str | None = None
    expected: Path | None = None
    why_not_compared: str = ""
    compile_seconds: float | None = None
    run_seconds: float | None = None
    figures: Figures | None = None

    def is_same_fault(self, other: "Outcome") -> bool:
        """A bare SIGSEGV has no message to tell it from another, so the phase counts too."""
        return self.verdict.is_fault and (self.signature, self.phase) == (other.signature, other.phase)

    def cures(self, fault: "Outcome") -> bool:
        """Another error is no cure, and neither is a result that could not be checked."""
        if fault.verdict == ModuleVerdict.MISMATCH:
            return self.reference is not None and self.verdict in (ModuleVerdict.OK, ModuleVerdict.NAN)
        # Random inputs may well give a NaN once the crash is out of the way.
        is_mere_nan = self.verdict == ModuleVerdict.NAN and fault.verdict != ModuleVerdict.NAN
        return is_mere_nan or self.verdict in (ModuleVerdict.OK, ModuleVerdict.COMPILED)


def unsupported(cause: str, fix: str, output: str = "") -> Outcome:
    return Outcome(ModuleVerdict.UNSUPPORTED, detail=cause, fix=fix, output=output)


def obstacle(program: Program, *, executes: bool) -> Outcome | None:
    """Return why replaying the module would fail by itself, or would show something other than the program did."""
    text = program.text
    if "is_scheduled=true" in text.partition("\n")[0]:
        fix = "Give the dump's before_optimizations file, or its folder."
        return unsupported("XLA has optimised this module already, and can't compile it again.", fix)
    if re.search(r"constant\(\{\.\.\.\}\)|dense_resource<__elided__>", text):
        fix = "Dump it again with --dump-hlo, or with --xla_dump_large_constants in XLA_FLAGS."
        return unsupported("The dump leaves out the values of its large constants.", fix)
    if not executes:
        return None
    if _HOST_CALLS.search(text):
        fix = "Take jax.debug.print and other callbacks out of the program, or only compile it: --backend offline."
        return unsupported("The module calls back into the Python program, which a dump does not hold.", fix)
    # NumPy draws each number in 64 bits.
    needed = (
        8 * sum(shapes.element_count(each.shape) for each in program.graph.entry.parameters) if program.graph else 0
    )
    if needed > resources.memory():
        fix = "Dump a smaller model, or only compile it: --backend offline."
        return unsupported(f"Making the module's inputs would take {size(needed)} of memory.", fix)
    return None


def last_words(reply: Reply) -> str:
    """Return, in a line, why a job did not end well."""
    if reply.timed_out:
        return "it ran out of time"
    if error := reply.result.get("error"):
        return one_line(error)[:_LONGEST_DETAIL]
    found = _LAST_WORDS.search(reply.output)
    words = _LOG_PREFIX.sub("", one_line(found[0])) if found else ""
    return f"{describe_exit(reply.exit_code)}: {words}".rstrip(": ")[:_LONGEST_DETAIL]


def failure_of(reply: Reply) -> Outcome:
    """Return the outcome of a job that did not end well."""
    error = reply.result.get("error", "")
    words = last_words(reply)
    output = f"{reply.output}{error}"
    for pattern, cause, fix in _NOT_THE_FAULT:
        if re.search(pattern, error or (reply.output if reply.phase == "prepare" else words)):
            return unsupported(f"{cause}: {words}", fix, output)
    if reply.exit_code == -signal.SIGKILL:
        return unsupported("The replay was killed, most likely for lack of memory.", "Try --test-workers 1.", output)
    if reply.phase not in ("compile", "run"):
        return unsupported(f"This build can't read the module: {words}", f"{_NEWER} {_FROM_THE_DUMP}", output)
    if reply.timed_out:
        doing = "compiling" if reply.phase == "compile" else "running"
        return Outcome(ModuleVerdict.HANG, Signature(Symptom.HANG), reply.phase, f"it did not finish {doing} in time.")
    if error:
        return Outcome(
            ModuleVerdict.ERROR, exception_signature(_NAMES.sub("", error)), reply.phase, words, output=output
        )
    signature = output_signature(_NAMES.sub("", output))
    if reply.exit_code < 0:
        signature = crash_signature(describe_exit(reply.exit_code).removeprefix("signal "), _NAMES.sub("", output))
    return Outcome(ModuleVerdict.CRASH, signature, reply.phase, words, output=output)


def endless_loop() -> Outcome:
    cause = "The module did not end in time. It has a loop that depends on its data, and the inputs are random."
    return unsupported(cause, "Try another --seed, or a longer --command-timeout.")
