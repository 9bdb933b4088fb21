"""The known kinds of failure. Each TOML file beside this one holds one topic, and a feature can add its own."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

# Where two rules of one weight match the same line, the earlier one comes first.
_TOPICS = (
    "machine",
    "building",
    "installing",
    "starting",
    "transformer_engine",
    "versions",
    "gpu_faults",
    "collectives",
    "memory",
    "libraries",
    "compiling",
    "training",
    "distributed",
    "endings",
)

# What to add to a run's recipe, by key.
Settings = dict[str, list[str]]


class Blame(StrEnum):
    """Whose fault it is when a build fails in a rule's way."""

    CODE = "code"
    MACHINE = "machine"
    # Whoever gave the option that the line names: the commit or the user.
    OPTION = "option"


class Weight(StrEnum):
    """How well a line explains a failure, best first."""

    ROOT_CAUSE = "root cause"
    ERROR = "error"
    # A Python exception that no rule knows.
    EXCEPTION = "exception"
    # The process died, and the line does not say why.
    DEATH = "death"
    # A call failed, and the reason may well lie with another rank.
    VAGUE = "vague"
    # An exception that another one followed in a chain.
    HANDLED = "handled"
    # What other failures lead to, such as waiting in vain for a rank that has died.
    CONSEQUENCE = "consequence"
    # A warning that a failure is likely to follow.
    WARNING = "warning"
    # A line that merely looks like an error.
    UNKNOWN = "unknown"
    MAYBE_HARMLESS = "maybe harmless"


ORDER = {weight: index for index, weight in enumerate(Weight)}


class ModuleFault(StrEnum):
    """What replaying the program's module by itself is likely to show."""

    NAN = "nan"
    CRASH = "crash"


class Trait(StrEnum):
    """What is known of a run or its machine, on which advice can depend.

    The name of its workload is a trait too, and so is each of the `signs` that its log shows.
    """

    TESTS = "tests"
    CPU = "cpu"
    OFFLINE = "offline"
    WSL = "wsl"
    # JAX was told to take nine tenths of the GPU's memory, or more.
    LARGE_POOL = "large pool"
    # Whether its XLA has --xla_gpu_detect_nan. For a log from elsewhere, neither is known.
    NAN_CHECK = "nan check"
    NO_NAN_CHECK = "no nan check"


class Advice(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Takes the place of a rule's own `fix` and `settings`, when all these traits hold."""

    when: list[str]
    fix: str
    settings: Settings = {}
    # Added to the rule's own fix for a log from elsewhere, which may not show whether the traits hold.
    aside: str = ""


class Clue(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A sentence to add to the cause, if a nearby line of the same process matches."""

    pattern: str
    says: str


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    # A line can match only if it holds one of these, in any case. A digit in a word stands for any digits.
    words: list[str]
    # It is tried on what the program printed, without any launcher's prefix. A group named `rank` says whom the
    # line is about, where that is not who printed it.
    pattern: str
    # These two may use the pattern's named groups, {quote} for the line's message, and {source} for its C++ file.
    cause: str
    fix: str
    # Whether the fix is known to have worked for somebody.
    confirmed: bool = False
    settings: Settings = {}
    # The first that fits is used.
    advice: list[Advice] = []
    clue: Clue | None = None
    weight: Weight = Weight.ROOT_CAUSE
    blames: Blame = Blame.CODE
    module_fault: ModuleFault | None = None
    # Patterns of which one of the same process's last lines must match the first, and none the second.
    after: str = ""
    unless_after: str = ""
    # It counts only near the log's end, and only if nothing later matches this pattern.
    unless_later: str = ""
    # It also counts in a line that was logged as mere information.
    in_notices: bool = False
    # Traits of a run, any of which makes its line a matter of course.
    harmless_when: list[str] = []
    # It is only for a line that no other rule knows.
    is_fallback: bool = False
    # Rules whose lines merely follow from this one, and whose own explanation would then be wrong.
    explains: list[str] = []


class _File(msgspec.Struct, forbid_unknown_fields=True):
    rule: list[Rule] = []
    # By the id of another file's rule, advice that goes before that rule's own.
    advice: dict[str, list[Advice]] = {}
    # By trait, a pattern that gives it away in a log.
    signs: dict[str, str] = {}


class RuleBook(NamedTuple):
    rules: list[Rule]
    signs: dict[str, str]
    # By sieved word, the indexes of the rules that have it.
    by_word: dict[bytes, list[int]]


_added_files: list[Path] = []


def use_added_files(paths: Iterable[Path]) -> None:
    """Take the features' files of rules as well. They are read when a log first is."""
    _added_files[:] = paths
    rule_book.cache_clear()


@cache
def rule_book() -> RuleBook:
    # Every command loads this module, and few of them read a log.
    import tomllib

    from workbench.adapters.logs.logfile import sieve

    paths = [*(Path(__file__).with_name(f"{topic}.toml") for topic in _TOPICS), *_added_files]
    files = [msgspec.convert(tomllib.loads(path.read_text()), _File) for path in paths]
    book = RuleBook([], {trait: sign for file in files for trait, sign in file.signs.items()}, {})
    for index, rule in enumerate(rule for file in files for rule in file.rule):
        added = [advice for file in files for advice in file.advice.get(rule.id, ())]
        book.rules.append(msgspec.structs.replace(rule, advice=[*added, *rule.advice]))
        for word in rule.words:
            book.by_word.setdefault(sieve(word.encode()), []).append(index)
    return book


def rules() -> list[Rule]:
    return rule_book().rules
