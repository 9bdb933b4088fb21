"""How the replay of one HLO or StableHLO module ended."""

from enum import StrEnum

import msgspec

from workbench.adapters.logs.signature import Signature


class ModuleVerdict(StrEnum):
    OK = "ok"
    # Offline, where nothing runs.
    COMPILED = "compiled"
    CRASH = "crash"
    ERROR = "error"
    MISMATCH = "mismatch"
    NAN = "nan"
    HANG = "hang"
    # It could not be replayed, which says nothing of the compiler.
    UNSUPPORTED = "unsupported"

    @property
    def is_fault(self) -> bool:
        return self not in (ModuleVerdict.OK, ModuleVerdict.COMPILED, ModuleVerdict.UNSUPPORTED)


_WORDS = {
    ModuleVerdict.OK: "ran, and was not compared",
    ModuleVerdict.COMPILED: "compiled",
    ModuleVerdict.CRASH: "crashes",
    ModuleVerdict.ERROR: "ends in an error",
    ModuleVerdict.MISMATCH: "gives a wrong result",
    ModuleVerdict.NAN: "gives a NaN",
    ModuleVerdict.HANG: "hangs",
    ModuleVerdict.UNSUPPORTED: "can't be replayed",
}


class ModuleResult(msgspec.Struct):
    """`reference` is what the result was held against, or None if it was not compared."""

    verdict: ModuleVerdict
    signature: Signature | None = None
    instructions: int = 0
    reference: str | None = None
    compile_seconds: float | None = None
    run_seconds: float | None = None
    # What was printed or what differed, in a line.
    detail: str = ""
    # Set when there was a reference, and it could not run the module.
    why_not_compared: str = ""

    def summary(self) -> str:
        if self.verdict == ModuleVerdict.OK and self.reference:
            return f"the module agrees with its reference, {self.reference}"
        return f"the module {_WORDS[self.verdict]}"

    def sentence(self) -> str:
        words = f"{self.summary()}: {self.detail}" if self.detail else f"{self.summary()}."
        return words[0].upper() + words[1:]

    def outcome(self, *, has_passed: bool) -> str:
        """A run that looks into a fault passes once it has its answer."""
        return f"looked into why {self.summary()}" if has_passed and self.verdict.is_fault else self.summary()
