"""Keeping secrets out of all that is shown or stored, without changing the commits, paths and ids that we rely on.

A secret is known by its name (`HF_TOKEN=…`, `--password …`), by its place in a URL, or by its shape (`hf_…`). Once it
has been seen beside its name, its bare value is hidden too, in logs and in the free text of records.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from enum import Enum
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, cast

import msgspec

from workbench.base.json_values import JsonObject, distinct_strings, encode

T = TypeVar("T")
HIDDEN = "***"

# A password may hold / and @. But in host:8080/repo@main the colon starts a port, unless a host's name follows the @.
URL_LOGIN = re.compile(
    r"""(?<=://)(?!git@)(?:
        [^/\s@"']++@
      | [^/\s@"':\[]*+:(?!\d*/)[^\s@"']{1,256}+@
      | (?!localhost:)[\w-]++:\d*+/[^\s@"']{0,256}+@(?=[\w.-]{1,256}\.[a-z]{2,}[:/])
    )(?:[^/\s@"']*+@)*""",
    re.VERBOSE,
)
_URL_SECRET = re.compile(r"(?i)([?&][\w-]{0,64}(?:token|signature|sig|key|secret|credential|password)=)[^&\s\"'\\]+")
TOKEN_FORMATS = re.compile(
    r"\b(?:(?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|dckr_pat_|pypi-AgE|ya29\.|sk-(?:ant|proj)-)[\w-]{12,}"
    r"|hf_[A-Za-z0-9]{30,})"
)
# Text without any of these can't match TOKEN_FORMATS. Looking for a word is much quicker than trying a pattern.
_TOKEN_STARTS = (
    "hf_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat-", "xox", "AKIA", "pypi-", "ya29", "sk-",
)  # fmt: skip

_SECRET_WORD = (
    r"(?i:token|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|secret|private)[_-]?key|authorization)"
)
# Text can match _SECRET_WORD only with one of these, or with "key" and a kind of key.
_SECRET_STEMS = ("token", "secret", "passw", "passphrase", "credential", "authorization")
_KINDS_OF_KEY = ("api", "access", "private")
# Models have settings like eos_token_id, so in a lower-case name the secret word must come last.
# XLA has compiler passes, so PASS counts only after a word such as DB.
_SECRET_NAME = re.compile(
    rf"[\w-]*{_SECRET_WORD}(?:_[A-Z0-9_]+)?"
    r"|[A-Z0-9_]*_(?:KEY|PAT|JWT|AUTH|COOKIE)"
    r"|(?:[A-Z0-9_]*_)?(?:DB|MYSQL|REDIS|SMTP|SSH|PROXY|REGISTRY|DOCKER|ADMIN|USER)_?(?:PASS|PWD)"
)
# Names that only look secret: switches, a tokenizer's tokens, keys that name something, and the paths of secrets.
_HARMLESS_NAME = re.compile(
    r"(?i)-*(?:no|use|ask|skip|with|without)[_-].*"
    r"|(?:.*[_-])?(?:eos|bos|pad|unk|sep|cls|mask|stop|max|min|per|next)[_-]token(?:_IDS?)?"
    r"|(?:.*_)?(?:cache|sort|primary|partition|public|prng|rng)_key"
    r"|.*_(?:file|path|dir)"
)
_LONGEST_NAME = 100
# The NAME of NAME=VALUE, at the start of a word or after another =.
_ASSIGNED_NAME = re.compile(rf"(?:^|(?<==))([\w-]{{1,{_LONGEST_NAME}}}+)=(?=.)", re.DOTALL)
_VALUE = r"""(?P<value>'[^'\n]{1,4096}+'|"[^"\n]{1,4096}+"|[^\s"'\x1b]++)"""
# A secret's name and value, as a shell traces a command or as Python prints its arguments.
# A lower-case name counts only as an option, because JAX's tracebacks are full of token=token.
_NAMED_IN_TEXT = re.compile(
    rf"(?<![\w-])(?=[\w-]{{0,40}}?{_SECRET_WORD})"
    rf"(?P<name>--?[\w-]{{1,80}}+|[A-Z0-9_]{{1,80}}+(?==))(?:[= ]|['\"], ?(?=['\"]))(?!['\"]?[-=$]){_VALUE}"
)
_HEADER = re.compile(r"(?i)(authorization[\"']?[:=] ?[\"']?(?:bearer|basic|token) )([^\s\"'\x1b]+)")
# A value that is distinct enough to hide wherever it stands. A shorter one would match ordinary words and numbers.
_DISTINCT = re.compile(r".{8}|(?=.*\d)(?=.*[a-zA-Z]).{6}", re.DOTALL)

# The fields of records that hold what programs printed, what we said of it, or words that users pass on to programs.
_FREE_TEXT = frozenset({
    "message", "fix", "cause", "text", "output", "lines", "warnings", "problem", "skipped", "seen", "diff", "markdown",
    "command", "argv", "options", "plain_pytest", "variables", "settings", "made_from", "differences", "commands",
    "facts", "index_url", "find_links",
})  # fmt: skip
# These fields may name a download, and some servers want a token in its path.
_DOWNLOADS = ("wheel", "rocm", "each_rocm", "file", "url")
_NO_TEXT = (int, float, Enum)
# These fields keep their URLs, since two tests whose parameters differ only in a login must stay two tests.
_TEST_IDS = ("id", "tests", "test")

_SSH_ACCOUNT = re.compile(r"(git\+)?ssh://[\w.-]+@")

# The secrets that have been seen so far, longest first, each with the text that takes its place.
_replacements: dict[str, str] = {}

# Takes a string of a record, the name of its field, and whether it is free text. Returns the string to keep.
_TextChange = Callable[[str, str, bool], str]


def _is_secret_name(name: str) -> bool:
    if len(name) > _LONGEST_NAME:
        return False
    return bool(_SECRET_NAME.fullmatch(name)) and not _HARMLESS_NAME.fullmatch(name)


def is_secret(name: str, value: str) -> bool:
    """Return whether a variable or an option with this name and this value holds a secret."""
    if not _is_secret_name(name):
        return False
    is_switch_or_hidden = re.fullmatch(r"(?i)[01]?|true|false|\*+", value)
    is_count = re.fullmatch(r"\d{1,5}", value) and "pass" not in name.lower()
    is_file = os.path.isabs(value) and os.path.exists(value)
    return not (is_switch_or_hidden or is_count or is_file)


def is_secret_option(option: str, value: str) -> bool:
    """Return whether two words of a command are like `--password VALUE`."""
    return option.startswith("-") and not value.startswith("-") and is_secret(option, value)


def note_secrets(words: Iterable[str]) -> None:
    """From now on, hide the secrets that these words give: NAME=VALUE, --action_env=NAME=VALUE, --name VALUE, a URL."""
    global _replacements
    words = list(words)
    found: dict[str, str] = {}
    values = [value for option, value in pairwise(words) if is_secret_option(option, value)]
    for word in words:
        if assigned := _assigned_secret(word):
            name, value = assigned
            found[f"{name}={value}"] = f"{name}={HIDDEN}"
            values.append(value)
        values += _secrets_inside(word)
    for value in values:
        # A log is written line by line, and a shell quotes an apostrophe apart from its neighbours.
        for part in (value, *re.split(r"['\n]", value)):
            if _DISTINCT.match(part):
                found[part] = HIDDEN
    if found:
        # One secret may hold another, so the longest is replaced first. Other threads keep reading the old table.
        known = _replacements | found
        _replacements = {secret: known[secret] for secret in sorted(known, key=len, reverse=True)}


def _assigned_secret(word: str) -> tuple[str, str] | None:
    """Return the name and value of the secret that `word` assigns, as in NAME=VALUE or --env=NAME=VALUE."""
    for found in _ASSIGNED_NAME.finditer(word):
        if _SECRET_NAME.fullmatch(found[1]):
            value = word[found.end() :]
            return (found[1], value) if is_secret(found[1], value) else None
    return None


def _secrets_inside(word: str) -> list[str]:
    """Return the secrets within a word that is a shell script, a header or a URL."""
    secrets = []
    for found in _NAMED_IN_TEXT.finditer(word):
        value = found["value"].strip("'\";&|)")
        if is_secret(found["name"], value):
            secrets.append(value)
    for login in URL_LOGIN.finditer(word):
        _user, _, password = login[0].removesuffix("@").partition(":")
        secrets.append(password)
    secrets += [header[2] for header in _HEADER.finditer(word)]
    return secrets


def without_credentials(text: str) -> str:
    """Return `text` with the logins and tokens of its URLs hidden."""
    if "://" not in text:
        return text
    text = URL_LOGIN.sub(f"{HIDDEN}@", text)
    return _URL_SECRET.sub(rf"\1{HIDDEN}", text)


def without_secrets(text: str) -> str:
    """Return free text, such as a log, with every secret hidden."""
    return _hide_in_text(text, _replacements)


def _replace(text: str, replacements: dict[str, str]) -> str:
    for secret, replacement in replacements.items():
        text = text.replace(secret, replacement)
    return text


def _hide_in_text(text: str, replacements: dict[str, str]) -> str:
    text = _replace(text, replacements)
    if _may_name_secret(text):
        text = _HEADER.sub(rf"\1{HIDDEN}", text)
        text = _NAMED_IN_TEXT.sub(_hide_named_value, text)
    return _hide_token_formats(without_credentials(text))


def _may_name_secret(text: str) -> bool:
    """Every line of a log passes through here, and looking for a word is much quicker than trying a pattern."""
    lowered = text.lower()
    if any(stem in lowered for stem in _SECRET_STEMS):
        return True
    return "key" in lowered and any(kind in lowered for kind in _KINDS_OF_KEY)


def _hide_named_value(found: re.Match[str]) -> str:
    if not is_secret(found["name"], found["value"].strip("'\"")):
        return found[0]
    return found[0].removesuffix(found["value"]) + HIDDEN


def _hide_token_formats(text: str) -> str:
    for start in _TOKEN_STARTS:
        if start in text:
            return TOKEN_FORMATS.sub(HIDDEN, text)
    return text


def printable(text: str) -> str:
    """Spell out the bytes of a file name or an argument that are not UTF-8, as in caf\\xe9. JSON can't hold them."""
    if text.isascii():
        return text
    return re.sub(r"[\ud800-\udfff]", lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", text)


def public_json(value: object, *, indented: bool = False) -> bytes:
    """Return a record as JSON, without its secrets."""
    # Going through every field is slow, and most records have no secret. JSON can't hold a name that is not UTF-8.
    with suppress(UnicodeEncodeError):
        content = encode(value, indented=indented)
        if not _may_hold_secret(content):
            return content
    return encode(public(value), indented=indented)


def _may_hold_secret(content: bytes) -> bool:
    """Return whether any string of this JSON has a secret in it, or is the name of one."""
    strings = distinct_strings(content)
    text = "\n".join(strings)
    return without_secrets(text) != text or any(map(_is_secret_name, strings))


def public(record: T) -> T:
    """Return a copy of a record without its secrets. Its commits, hashes, paths, names and statuses stay whole."""
    record, structured_text = _hide_in_structured_fields(record)
    # A value that the record has to show anyway, such as its commit, is left in its commands and messages too.
    secrets = {secret: hidden for secret, hidden in _replacements.items() if secret not in structured_text}

    def hide_in_free_text(text: str, _field: str, is_free_text: bool) -> str:
        return _hide_in_text(text, secrets) if is_free_text else text

    return cast(T, _map_text(record, cache(hide_in_free_text)))


def _hide_in_structured_fields(record: T) -> tuple[T, str]:
    """Return a copy of a record with no plain secret in its commits, paths, names and ids, and the text of those.

    These fields are never searched for a secret's bare value, which may be part of a hash or a path by chance.
    """
    assignments = {secret: hidden for secret, hidden in _replacements.items() if hidden != HIDDEN}
    texts: list[str] = []

    def hide(text: str, field: str, is_free_text: bool) -> str:
        text = printable(text)
        if is_free_text:
            return text
        if field not in _TEST_IDS:
            text = _replace(text, assignments)
            # The name of an SSH account is no secret, and a repeated run needs it.
            if not _SSH_ACCOUNT.match(text):
                text = without_credentials(text)
        text = _hide_token_formats(text)
        texts.append(text)
        return text

    copy = _map_text(record, cache(hide))
    return copy, "\0".join(texts)


def _map_text(value: Any, change: _TextChange, field: str = "", is_free_text: bool = False) -> Any:
    """Return a copy of `value` with `change` applied to each string, and without the values of secret names."""
    if isinstance(value, str) and not isinstance(value, Enum):
        is_download = field in _DOWNLOADS and "://" in value
        return change(value, field, is_free_text or is_download)
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.replace(value, **_map_fields(msgspec.structs.asdict(value), change))
    if isinstance(value, list | tuple):
        return _map_items(value, change, field, is_free_text)
    if isinstance(value, dict):
        return {_printable_key(key): _map_entry(key, inner, change, is_free_text) for key, inner in value.items()}
    if isinstance(value, JsonObject):
        fields = value.to_json()
        changed = _map_fields(fields, change, value.free_text_fields())
        return value.from_json(fields | changed) if changed else value
    return value


def _map_fields(fields: dict[str, Any], change: _TextChange, free_text: Collection[str] = ()) -> dict[str, Any]:
    """Return the fields that change. Most hold no text, and a list of a thousand runs must not pay for those."""
    changed = {}
    for name, value in fields.items():
        if value and not isinstance(value, _NO_TEXT):
            copy = _map_entry(name, value, change, name in free_text)
            if copy is not value and copy != value:
                changed[name] = copy
    return changed


def _map_items(sequence: list[Any] | tuple[Any, ...], change: _TextChange, field: str, is_free_text: bool) -> Any:
    items = [_map_text(item, change, field, is_free_text) for item in sequence]
    may_be_command = is_free_text and all(isinstance(item, str) for item in items)
    if may_be_command:
        items[1:] = [HIDDEN if is_secret_option(option, word) else word for option, word in pairwise(items)]
    sequence_type: Any = type(sequence)
    is_named_tuple = hasattr(sequence, "_fields")
    return sequence_type(*items) if is_named_tuple else sequence_type(items)


def _map_entry(key: Any, value: Any, change: _TextChange, is_free_text: bool) -> Any:
    """Return the copy of one field of a record, or of one value of a dictionary."""
    if is_free_text and isinstance(key, str) and isinstance(value, str) and is_secret(key, value):
        return HIDDEN
    # A step's `env` holds variables, while a recipe's and a record's name an environment.
    holds_variables = key == "env" and isinstance(value, dict)
    return _map_text(value, change, key, is_free_text or key in _FREE_TEXT or holds_variables)


def _printable_key(key: Any) -> Any:
    return printable(key) if isinstance(key, str) else key


def _note_inherited_secrets() -> None:
    for name, value in os.environ.items():
        note_secrets([f"{name}={value}"])


# This runs on import, so that no process of ours can write anything before it knows its secrets.
_note_inherited_secrets()
