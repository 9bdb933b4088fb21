"""What makes two failures the same."""

from enum import StrEnum

import msgspec


class Symptom(StrEnum):
    CRASH = "crash"
    ERROR = "error"
    HANG = "hang"
    NAN = "nan"
    MISMATCH = "mismatch"


class Signature(msgspec.Struct, frozen=True):
    """Two failures are the same when their signatures are equal.

    `code` is XLA's status. `message` is kept only for crashes and XLA's own errors, since an assertion's text varies.
    """

    kind: Symptom
    signal: str = ""
    exception: str = ""
    code: str = ""
    message: str = ""

    def __str__(self) -> str:
        signal = f"signal {self.signal}" if self.signal else ""
        parts = [part for part in (signal, self.exception, self.code, self.message) if part]
        return ": ".join(parts) or _SYMPTOM_WORDS[self.kind]


_SYMPTOM_WORDS = {
    Symptom.CRASH: "crashed",
    Symptom.ERROR: "fails",
    Symptom.HANG: "timed out",
    Symptom.NAN: "NaN loss",
    Symptom.MISMATCH: "wrong result",
}
