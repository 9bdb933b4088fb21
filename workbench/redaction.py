"""Keeping secrets out of all that is shown or stored: logins in URLs, and the values of variables named like one."""

import os
import re
from collections.abc import Iterable
from typing import Any

import msgspec

HIDDEN = "***"
_URL_LOGIN = re.compile(r"(?<=://)(?!git@)[^/\s@\"']+@")
_URL_SECRET = re.compile(r"(?i)([?&][\w-]*(?:token|signature|sig|key|secret|credential)=)[^&\s\"'\\]+")
_SECRET_WORD = r"(?i:token|secret|password|passwd|credentials?|api[_-]?key|access[_-]key|authorization)"
# A model has settings like eos_token_id, so in lower case the word must come last.
_SECRET_NAME = re.compile(rf"(?:.*[_-])?{_SECRET_WORD}(?:_[A-Z0-9_]+)?|[A-Z0-9_]*_(?:KEY|PAT)")
_ASSIGNMENT = re.compile(r"(?=(?:^|=)([\w-]+)=(.+))", re.DOTALL)
TOKEN_FORMATS = re.compile(r"\b(?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA)[\w-]{12,}|\bhf_[A-Za-z0-9]{30,}")
# A shorter value is hidden only beside its name, since by itself it would match ordinary words and numbers.
_SHORTEST_ALONE = 8

_replacements: dict[str, str] = {}


def is_secret(name: str, value: str) -> bool:
    if not _SECRET_NAME.fullmatch(name) or re.fullmatch(r"(?i)\d{0,5}|true|false|\*+", value):
        return False
    return not (os.path.isabs(value) and os.path.exists(value))


def note_secrets(words: Iterable[str]) -> None:
    """From now on, hide the secrets that these words assign, as in NAME=VALUE or --action_env=NAME=VALUE."""
    global _replacements
    found = dict(_replacements)
    for word in words:
        for name, value in _ASSIGNMENT.findall(word):
            if is_secret(name, value):
                found[f"{name}={value}"] = f"{name}={HIDDEN}"
                # A log is written line by line, and a shell quotes an apostrophe apart from its neighbours.
                found |= {part: HIDDEN for part in (value, *re.split(r"['\n]", value)) if len(part) >= _SHORTEST_ALONE}
    _replacements = dict(sorted(found.items(), key=lambda pair: -len(pair[0])))


def without_credentials(text: str) -> str:
    """Hide the logins and tokens in any URLs that `text` holds."""
    if "://" not in text:
        return text
    return _URL_SECRET.sub(rf"\1{HIDDEN}", _URL_LOGIN.sub(f"{HIDDEN}@", text))


def without_secrets(text: str) -> str:
    for secret, replacement in _replacements.items():
        text = text.replace(secret, replacement)
    return without_credentials(text)


def public_json(value: object) -> bytes:
    encoded = msgspec.json.encode(value)
    traces = (msgspec.json.encode(secret.removeprefix(shown[:-3]))[1:-1] for secret, shown in _replacements.items())
    if b"://" not in encoded and not any(trace in encoded for trace in traces):
        return encoded
    return msgspec.json.encode(_public(msgspec.json.decode(encoded)))


def _public(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _public(inner, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [_public(inner) for inner in value]
    if isinstance(value, str):
        return HIDDEN if f"{name}={value}" in _replacements else without_secrets(value)
    return value


note_secrets(f"{name}={value}" for name, value in os.environ.items())
