"""Turns JSON into the types that an author's annotations name."""

import dataclasses
import enum
import functools
import inspect
import types
from collections import Counter, deque
from collections.abc import Callable
from datetime import date, datetime
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from ._json import Payload, as_bytes, member_names, parse, write
from ._time import as_datetime

Convert = Callable[[Any], Any]
Read = Callable[[Payload], Any]


class MismatchError(ValueError):
    """JSON that does not have the shape of its type."""


def reader(annotation: Any) -> Read:
    """How to read a record, an accumulator or a value that is annotated so."""
    if annotation is bytes or annotation == bytes | None:
        return as_bytes
    convert = converter(annotation)
    if annotation is int:
        return lambda text: int(text) if text.isascii() and text.isdigit() else convert(parse(text))
    return parse if convert is _unchanged else lambda payload: convert(parse(payload))


def writer(annotation: Any, how_to_annotate: str) -> Callable[[Any], str]:
    """How to write a value that `reader` will read back, and that must then be the same."""
    if converter(annotation) is not _unchanged:
        return write

    def write_plain(value: object) -> str:
        if lossy := _lossy_part(value):
            cause = f"the host keeps this as JSON, and {lossy} would not come back as one"
            raise TypeError(f"{cause}; {how_to_annotate}")
        return write(value)

    return write_plain


def _lossy_part(value: Any) -> str | None:
    kind = type(value)
    if kind is dict:
        for key in value:
            if type(key) is not str:
                return f"a key of type {type(key).__name__}"
        value = value.values()
    elif kind is not list and kind is not tuple:
        return None if value is None or kind in (int, str, float, bool) else f"a {kind.__name__}"
    return next(filter(None, map(_lossy_part, value)), None)


def parameters(function: Callable[..., Any]) -> list[Any]:
    """The annotation of each parameter, or `Any`."""
    hints = get_type_hints(function)
    return [hints.get(name, Any) for name in inspect.signature(function).parameters]


def item_type(annotation: Any) -> Any:
    """What a list or a batch is annotated to hold."""
    return next(iter(get_args(annotation)), Any)


def converter(annotation: Any) -> Convert:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (int, str, bool):
        return lambda value: value if type(value) is origin else _mismatch(value, origin.__name__)
    if origin is float:
        return lambda value: value if type(value) in (int, float) else _mismatch(value, "a number")
    if origin is datetime:
        return _time
    if origin is date:
        return _date
    if origin is Literal:
        return lambda value: value if value in arguments else _mismatch(value, f"{arguments}")
    if origin in (Union, types.UnionType):
        return _union(arguments)
    if origin in (list, set, frozenset, tuple, deque):
        return _collection(origin, arguments)
    if origin is dict and arguments and arguments != (str, Any):
        return _mapping(*arguments)
    if origin is Counter:
        counts = _mapping(arguments[0] if arguments else str, Any)
        return lambda value: Counter(counts(value))
    if isinstance(origin, type) and issubclass(origin, enum.Enum):
        return origin
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        return _dataclass(origin)
    return _unchanged


def _dataclass(cls: Any) -> Convert:
    construct = constructor(cls)
    set_later = [field.name for field in dataclasses.fields(cls) if not field.init]

    names = member_names(cls)
    if any(name != member for name, member in names.items()):
        whole = _with_later_fields(cls, construct, set_later)
        return lambda members: whole(
            {name: members[member] for name, member in names.items() if member in members}
            if type(members) is dict
            else members
        )
    return _with_later_fields(cls, construct, set_later)


def _with_later_fields(cls: Any, construct: Convert, set_later: list[str]) -> Convert:
    def construct_whole(members: Any) -> Any:
        value, hints = construct(members), get_type_hints(cls)
        for name in filter(members.__contains__, set_later):
            object.__setattr__(value, name, converter(hints[name])(members[name]))
        return value

    return construct_whole if set_later else construct


def constructor(cls: Callable[..., Any], *, refuse_unknown: bool = False) -> Convert:
    """Calls `cls` with an object's members. A missing one is its default, or `None` if allowed.

    A function is not called, but has them bound to its keyword-only parameters.
    """
    fields: list[tuple[str, Convert, bool, bool]] | None = None
    accepted = inspect.signature(cls).parameters.values()
    takes_any = any(each.kind is each.VAR_KEYWORD for each in accepted)
    named = [each for each in accepted if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    make = cls
    if not isinstance(cls, type):
        named = [each for each in named if each.kind is each.KEYWORD_ONLY]
        make = functools.partial(functools.partial, cls)

    def construct(members: Any) -> Any:
        nonlocal fields
        # Worked out on first use, as a class may refer to itself.
        if fields is None:
            fields = _fields(cls, named)
        if type(members) is not dict:
            _mismatch(members, "an object")
        given = dict(members) if takes_any else {}
        for name, convert, has_default, is_optional in fields:
            if name in members:
                try:
                    given[name] = convert(members[name])
                except ValueError as error:
                    raise MismatchError(f"`{name}`: {error}") from None
            elif not has_default:
                if not is_optional:
                    raise MismatchError(f"`{name}` is missing")
                given[name] = None
        if refuse_unknown and (unknown := members.keys() - given.keys()):
            known = ", ".join(each.name for each in named) or "none"
            raise MismatchError(f"`{min(unknown)}` is not known; {cls.__name__} takes {known}")
        return make(**given)

    return construct


def _fields(cls: Any, named: list[inspect.Parameter]) -> list[tuple[str, Convert, bool, bool]]:
    has_init = inspect.isclass(cls) and not dataclasses.is_dataclass(cls)
    hints = get_type_hints(cls.__init__ if has_init else cls)
    annotated = [(each, hints.get(each.name, Any)) for each in named]
    return [
        (each.name, converter(hint), each.default is not each.empty, type(None) in get_args(hint))
        for each, hint in annotated
    ]


def _unchanged(value: Any) -> Any:
    return value


def _mismatch(value: object, wanted: str) -> Any:
    raise MismatchError(f"expected {wanted}, but found {value!r:.60}")


def _time(value: object) -> datetime:
    try:
        return as_datetime(value)
    except (TypeError, ValueError):
        raise MismatchError(
            f"expected epoch milliseconds or an RFC 3339 time, but found {value!r:.60}"
        ) from None


def _date(value: Any) -> date:
    try:
        return date.fromisoformat(value)
    except (TypeError, ValueError):
        raise MismatchError(f"expected a date as YYYY-MM-DD, but found {value!r:.60}") from None


def _union(alternatives: tuple[Any, ...]) -> Convert:
    is_optional = type(None) in alternatives
    *others, last = [converter(each) for each in alternatives if each is not type(None)]

    def convert(value: object) -> Any:
        if value is None and is_optional:
            return None
        for other in others:
            try:
                return other(value)
            except ValueError:
                continue
        return last(value)

    return convert


def _collection(collect: Convert, arguments: tuple[Any, ...]) -> Convert:
    is_fixed = collect is tuple and bool(arguments) and ... not in arguments
    parts = [converter(each) for each in arguments if each is not ...] or [_unchanged]

    def convert(items: Any) -> Any:
        if type(items) is not list or (is_fixed and len(items) != len(parts)):
            _mismatch(items, f"a list of {len(parts)}" if is_fixed else "a list")
        if is_fixed:
            return tuple(part(item) for part, item in zip(parts, items, strict=True))
        return collect(map(parts[0], items))

    return convert


def _mapping(key_type: Any, value_type: Any) -> Convert:
    # JSON's member names are text, whatever the keys were.
    key = parse if key_type in (int, float, bool) else converter(key_type)
    value = converter(value_type)

    def convert(members: Any) -> Any:
        if type(members) is not dict:
            _mismatch(members, "an object")
        return {key(name): value(member) for name, member in members.items()}

    return convert
