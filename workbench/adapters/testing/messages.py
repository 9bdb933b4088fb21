"""What workbench_pytest.py tells the runner, one JSON line at a time."""

import msgspec

from workbench.adapters.testing.results import Evidence
from workbench.base.vocabulary import Outcome


class Attempt(msgspec.Struct):
    """How one try at a test ended. `details` holds its traceback."""

    outcome: Outcome
    message: str = ""
    seconds: float = 0.0
    details: str = ""
    # Only the runner knows these two. They mean what they do in a Result.
    signal: str = ""
    missing: bool = False


class CollectionProblem(Attempt, kw_only=True):
    """A file or a class that pytest skipped or could not collect."""

    id: str


class _Message(msgspec.Struct, tag_field="event"):
    pass


class FileCollected(_Message, tag="collected"):
    """The first message. `deselected` holds the tests that -k or -m left out."""

    tests: list[str]
    deselected: list[str]
    multi_gpu: list[str]
    problems: list[CollectionProblem]
    evidence: Evidence
    startup_seconds: float


class NextTestWanted(_Message, tag="next"):
    """pytest asks for one test ahead, since it must know the next test to know which fixtures to keep."""


class TestStarted(_Message, tag="start"):
    """`output_offset` is the number of bytes that the process has printed so far."""

    output_offset: int


class TestEnded(_Message, tag="result"):
    output_offset: int
    attempt: Attempt


class SessionFinished(_Message, tag="finished"):
    """The last message. pytest stops early for an option such as -x."""

    stopped_early: bool


Message = FileCollected | NextTestWanted | TestStarted | TestEnded | SessionFinished
_decoder = msgspec.json.Decoder(Message)


def decode_message(line: bytes) -> Message:
    message: Message = _decoder.decode(line)
    return message
