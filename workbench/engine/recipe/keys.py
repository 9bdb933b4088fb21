"""Recipe keys. Each is declared once, and that gives its flag, its place in a form and its reading."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

import msgspec

from workbench.base.errors import BadInput, suggest
from workbench.base.redaction import note_secrets
from workbench.base.settings import Settings
from workbench.base.toml_limits import LONG_NUMBER, LONGEST_WORD
from workbench.base.typed_files import as_switch, split_names

T = TypeVar("T")
Choice = TypeVar("Choice", bound=StrEnum)
Number = TypeVar("Number", int, int | None)

# Takes a key's name, one typed word and the folder that paths are relative to. Returns the word in its tidy form.
Reader = Callable[[str, str, Path], str]


class Group(StrEnum):
    """The form's groups of keys, in their order. A feature may add one of its own, by giving its title."""

    SOURCE = "Source"
    HARDWARE = "Hardware"
    BUILD = "Build"
    # Of these keys, the form shows those of the chosen workload.
    WORKLOAD = "Then"
    ON_TOP = "Patches and cherry-picks"
    DEBUGGING = "Debugging"
    ENVIRONMENT = "Environment"
    GPUS = "GPUs and ROCm"
    PLACE = "Container or Slurm"
    PREBUILT = "Mirrors and prebuilt wheels"
    BAZEL = "Bazel and compiler"
    OTHERS = "Other options"


class Options:
    """A group of keys, as a view of a recipe: `recipe[JaxTestOptions].retries`."""

    # The one command that reads these keys, if not all do.
    ONLY_FOR: ClassVar[str] = ""
    GROUP: ClassVar[str] = Group.OTHERS

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values

    @classmethod
    def declared_keys(cls) -> list["Key[Any]"]:
        return [key for key in vars(cls).values() if isinstance(key, Key)]

    @classmethod
    def implied_values(cls, given: Mapping[str, Any], base: Path) -> dict[str, Any]:
        """Return the values that follow from those that a file or a command line has just given."""
        return {}

    def values_from_settings(self, settings: Settings) -> dict[str, Any]:
        """Return the changes that bring in those of the user's settings that decide which workload runs."""
        return {}

    def values_for_flags(self) -> dict[str, Any]:
        """Return the changes that say with flags what only a file can hold."""
        return {}


@dataclass(eq=False, repr=False)
class Key(ABC, Generic[T]):
    """`position` is the key's place in a stored recipe, whose text is hashed. A new key takes the next free one."""

    position: int
    metavar: str
    help: str
    _: KW_ONLY
    # What a form calls it.
    label: str
    # The title of its group in the form, which by default is that of its `Options`.
    group: str = ""
    # Stored recipes leave the default out, so it can never change.
    default: T
    choices: Sequence[str] = ()
    read: Reader | None = None
    # By default the name, with dashes.
    flag: str = ""
    # Takes the recipe's value and a flag's, where the flag does not simply replace it.
    merge: Callable[[T, T], T] | None = None
    # The keys that are dropped when a flag gives this one.
    replaces: Sequence[str] = ()
    # A flag that gives it drops the choice of any other workload.
    selects_workload: bool = False
    # It holds words for another program, which may have a secret anywhere in them.
    is_free_text: bool = False
    # Its words are a program's arguments, so `--hf_token ***` is filled in again from HF_TOKEN.
    holds_arguments: bool = False
    # It says something of this machine or this user and nothing of the work, so an export leaves it out.
    is_personal: bool = False
    is_always_stored: bool = False
    # The commands that read it besides the one that its group is only for.
    also_for: Sequence[str] = ()

    STORED_AS: ClassVar[Any] = str
    # Whether it is an ordinary option of the command line, and whether a form can take it.
    HAS_OPTION: ClassVar[bool] = True
    FITS_ONE_LINE: ClassVar[bool] = True

    def __set_name__(self, owner: type[Options], name: str) -> None:
        self.owner = owner
        self.name = name
        self.group = self.group or owner.GROUP
        self.flag = self.flag or "--" + name.replace("_", "-")

    @overload
    def __get__(self, options: None, owner: type) -> Self: ...

    @overload
    def __get__(self, options: Options, owner: type) -> T: ...

    def __get__(self, options: Options | None, owner: type) -> Self | T:
        return self if options is None else self.value_in(options.values)

    def is_read_by(self, command: str) -> bool:
        return self.owner.ONLY_FOR in ("", command) or command in self.also_for

    def value_in(self, values: Mapping[str, Any]) -> T:
        value: T = values.get(self.name, self.default)
        return value

    def from_json(self, value: Any) -> Any:
        """Return a stored value. Raise ValueError if it has the wrong type."""
        return msgspec.convert(value, self.STORED_AS)

    @abstractmethod
    def parse(self, typed: Any, base: Path) -> Any:
        """Return a value from a file or a flag as it is stored, with its paths made absolute from `base`."""

    def as_text(self, value: T) -> str:
        """Return the value as it would be typed into a form."""
        return "" if value is None else str(value)

    def as_flags(self, value: T) -> list[str]:
        return self._flag_with(self.as_text(value))

    def _flag_with(self, word: str) -> list[str]:
        return [f"{self.flag}={word}"] if self.flag.startswith("--") else [self.flag, word]

    def _one_word(self, typed: Any) -> str:
        if isinstance(typed, bool) or not isinstance(typed, str | int) or "\0" in str(typed):
            raise BadInput(f"{self.name} can't be {typed!r}.", f'Write it like {self.name} = "{self.metavar}".')
        return str(typed).strip()

    def _tidy(self, word: str, base: Path) -> str:
        if LONG_NUMBER.search(word):
            raise BadInput(f"{self.name} has a number past the limit of {LONGEST_WORD:,} characters.", "Check it.")
        if self.read:
            word = self.read(self.name, word, base)
        if self.choices:
            word = word.lower()
            if word not in self.choices:
                raise BadInput(f"{self.name} can't be '{word}'.", suggest(word, self.choices))
        return word


@dataclass(eq=False, repr=False, kw_only=True)
class TextKey(Key[str]):
    """One word or line."""

    default: str = ""

    def parse(self, typed: Any, base: Path) -> str:
        text = self._one_word(typed)
        return self._tidy(text, base) if text else self.default


@dataclass(eq=False, repr=False, kw_only=True)
class EnumKey(Key[Choice]):
    """One member of the enum that its default belongs to."""

    def __post_init__(self) -> None:
        self.choices = [member.value for member in type(self.default)]

    def value_in(self, values: Mapping[str, Any]) -> Choice:
        return type(self.default)(values.get(self.name, self.default))

    def from_json(self, value: Any) -> str:
        return type(self.default)(value).value

    def parse(self, typed: Any, base: Path) -> str:
        text = self._one_word(typed)
        return self._tidy(text, base) if text else self.default


@dataclass(eq=False, repr=False, kw_only=True)
class NumberKey(Key[Number]):
    """A whole number."""

    least: int = 1

    STORED_AS = int | None

    def parse(self, typed: Any, base: Path) -> Number:
        text = self._one_word(typed)
        if not text:
            return self.default
        if not re.fullmatch(r"[0-9]{1,9}(\.0*)?", text) or int(float(text)) < self.least:
            raise BadInput(f"{self.name} can't be '{text}'.", f"Give a whole number, {self.least} or more.")
        return int(float(text))


@dataclass(eq=False, repr=False, kw_only=True)
class SwitchKey(Key[bool]):
    """On or off."""

    default: bool = False

    STORED_AS = bool

    def parse(self, typed: Any, base: Path) -> bool:
        is_on = as_switch(typed)
        if is_on is None:
            raise BadInput(f"{self.name} can't be {typed!r}.", "Write true or false.")
        return is_on

    def as_text(self, value: bool) -> str:
        return "on" if value else "off"

    def as_flags(self, value: bool) -> list[str]:
        return [self.flag]


@dataclass(eq=False, repr=False, kw_only=True)
class ListKey(Key[list[str]]):
    """A list. When it is typed as one string, that is split as a shell would, since an item may hold commas."""

    default: list[str] = field(default_factory=list)
    # A pattern at which each item is split further.
    separator: str = ""

    STORED_AS = list[str]

    def parse(self, typed: Any, base: Path) -> list[str]:
        items = [self._tidy(item, base) for item in self.split(typed)]
        note_secrets(items)
        return items

    def split(self, typed: Any) -> list[str]:
        if isinstance(typed, list | tuple):
            items = [self._one_word(item) for item in typed]
        else:
            items = [word.removesuffix(",") for word in self._shell_words(typed)]
        if self.separator:
            items = [part.strip() for item in items for part in re.split(self.separator, item)]
        return [item for item in items if item]

    def _shell_words(self, typed: Any) -> list[str]:
        try:
            return shlex.split(self._one_word(typed))
        except ValueError as error:
            raise BadInput(f"{self.name}: {error}.", "Close the quote, or write a list.") from None

    def as_text(self, value: list[str]) -> str:
        return shlex.join(value)

    def as_flags(self, value: list[str]) -> list[str]:
        return [word for item in value for word in self._flag_with(item)]


class NamesKey(ListKey):
    """A list of short names, between commas or spaces."""

    def split(self, typed: Any) -> list[str]:
        items = typed if isinstance(typed, list | tuple) else [typed]
        return split_names([self._one_word(item) for item in items])

    def as_text(self, value: list[str]) -> str:
        return ",".join(value)

    def as_flags(self, value: list[str]) -> list[str]:
        return self._flag_with(self.as_text(value))


# Every key by its name: the engine's first, and then each feature's.
KEYS: dict[str, Key[Any]] = {}
# The defaults that a stored recipe spells out.
ALWAYS_STORED: dict[str, Any] = {}
# By each name, flag and position, the key that has it.
_CLAIMS: dict[str | int, Key[Any]] = {}


def register_keys(options: type[Options]) -> None:
    for key in options.declared_keys():
        claims = (key.name, key.flag, key.position)
        for other in (_CLAIMS.get(claim, key) for claim in claims):
            if other is not key:
                raise ValueError(f"The keys {other.name} and {key.name} claim the same name, flag or position.")
        _CLAIMS.update(dict.fromkeys(claims, key))
        KEYS[key.name] = key
        if key.is_always_stored:
            ALWAYS_STORED[key.name] = key.default


def keys_only_for(command: str) -> list[str]:
    """Return the names of the keys that this command reads and a run does not. With no command, those that all read."""
    return [name for name, key in KEYS.items() if command in (key.owner.ONLY_FOR, *key.also_for)]
