"""JSON for our own types."""

import io
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, Self, TypeVar

import msgspec

T = TypeVar("T")


class JsonObject(ABC):
    """A value that is stored as one JSON object, and whose fields depend on the features, as a recipe's do."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Return the value that has these fields. Raise ValueError for a field of the wrong type."""

    def free_text_fields(self) -> Collection[str]:
        """Return the fields that hold words for other programs, which may have a secret anywhere in them."""
        return ()


def encode(value: object, *, indented: bool = False) -> bytes:
    """Return `value` as JSON, secrets and all. Use `public_json` for anything that is stored or shown."""
    # msgspec never calls the hook for a Struct, so a plan's own `to_json` is called here.
    if hasattr(value, "to_json"):
        value = value.to_json()
    content = msgspec.json.encode(value, enc_hook=_to_json)
    return msgspec.json.format(content) if indented else content


def convert(fields: object, kind: type[T]) -> T:
    """Return decoded JSON as a `kind`. Raise msgspec.ValidationError where it does not fit."""
    return msgspec.convert(fields, kind, dec_hook=_from_json, str_keys=True)


def decode(content: bytes | str, kind: type[T]) -> T:
    """Return JSON text as a `kind`. Raise msgspec.DecodeError where it is damaged or does not fit."""
    return msgspec.json.decode(content, type=kind, dec_hook=_from_json)


def distinct_strings(content: bytes) -> list[str]:
    """Return each key and each text of this JSON once. It is many times quicker than going through decoded values."""
    # No string spans two lines, and in a list of records most lines come many times.
    lines = set(io.BytesIO(content))
    # With these two escapes spelt out, every quote that is left starts or ends a string.
    spelt_out = b"".join(lines).replace(rb"\\", rb"\u005c").replace(rb"\"", rb"\u0022")
    between_quotes = set(spelt_out.split(b'"')[1::2])
    return msgspec.json.decode(b'["%b"]' % b'","'.join(between_quotes), type=list[str])


def _to_json(value: JsonObject) -> dict[str, Any]:
    return value.to_json()


def _from_json(kind: type[JsonObject], fields: Any) -> JsonObject:
    if isinstance(fields, kind):
        return fields
    if not isinstance(fields, dict):
        raise TypeError("Expected an object")
    return kind.from_json(fields)
