"""The signature of a test that did not pass."""

from workbench.adapters.logs.signature import Signature, Symptom
from workbench.adapters.logs.signature_reading import crash_signature, exception_signature
from workbench.adapters.testing.results import FAILURES, Result
from workbench.base.vocabulary import Outcome


def signature_of(result: Result) -> Signature | None:
    """Return how the test failed, or None if it passed, was skipped, did not run or does not exist."""
    if result.outcome not in (*FAILURES, Outcome.KNOWN_FAILED, Outcome.FLAKY) or result.missing:
        return None
    if result.outcome == Outcome.TIMED_OUT:
        return Signature(Symptom.HANG)
    if result.outcome == Outcome.CRASHED or result.signal:
        return crash_signature(result.signal, result.output)
    if result.outcome == Outcome.KNOWN_FAILED:
        # A known failure's message begins with the reason that it is known for.
        _reason, _, message = result.message.partition(": ")
        return exception_signature(message)
    return exception_signature(result.message)
