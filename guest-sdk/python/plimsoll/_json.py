"""Records and state as JSON text."""

import dataclasses
import enum
import functools
import json
from collections import deque
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

from ._time import to_rfc3339

Payload = str | bytes
"""A record or an accumulator. Text stands for its UTF-8."""


@functools.cache
def member_names(cls: Any) -> dict[str, str]:
    """For each field of a dataclass, its name in JSON."""
    return {each.name: each.metadata.get("json", each.name) for each in dataclasses.fields(cls)}


def _simplify(value: object) -> object:
    cls: Any = type(value)
    if hasattr(cls, "__dataclass_fields__"):
        return {member: getattr(value, name) for name, member in member_names(cls).items()}
    if isinstance(value, datetime):
        return to_rfc3339(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, deque):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


# `json.loads` and `json.dumps` spend longer setting up than a short record takes, so their inner
# parts are made once. Each falls back on the public function, which words the errors.
_scan: Callable[[str, int], tuple[Any, int]] = json.JSONDecoder().scan_once  # type: ignore[attr-defined]
_chunks: Callable[[object, int], list[str]] = json.encoder.c_make_encoder(  # type: ignore[attr-defined]
    None, _simplify, json.encoder.encode_basestring, None, ":", ",", False, False, False
)


def parse(text: Payload) -> Any:
    if isinstance(text, bytes):
        text = text.decode()
    try:
        value, end = _scan(text, 0)
        if end == len(text):
            return value
    except StopIteration:
        pass
    return json.loads(text)


def write(value: object) -> str:
    return str(value) if type(value) is int else "".join(_chunks(value, 0))


def write_record(record: object) -> Payload:
    """Bytes are taken as they are."""
    return record if type(record) is bytes else "".join(_chunks(record, 0))


def as_bytes(payload: Payload) -> bytes:
    """Half a surrogate pair has no UTF-8, and becomes the escape that JSON has for it."""
    return payload.encode(errors="backslashreplace") if isinstance(payload, str) else payload


def valid_text(text: str) -> str:
    return text if text.isascii() else as_bytes(text).decode()
