"""Reads an author's records: from their JSON, or from the columns that the host has decoded."""

import dataclasses
import inspect
import types
from collections.abc import Callable, Sequence
from itertools import chain, starmap
from typing import Any, Generic, TypeVar, Union, get_args, get_origin, get_type_hints, overload

from ._json import member_names
from ._request import Request
from ._typed import converter, reader

T = TypeVar("T")

# The host takes twice as many, for both sides together.
_MOST_FIELDS = 32


class Batch(Sequence[T], Generic[T]):
    """The records of one call of `timestamp_batch` or `map_batch`."""

    def __init__(
        self, make: Callable[..., T], rows: list[Any], columns: dict[str, list[Any]] | None = None
    ) -> None:
        self._make, self._rows, self._columns = make, rows, columns or {}
        self._records: list[T] | None = None

    def column(self, name: str) -> list[Any]:
        """That field of each record. For a dataclass, this is faster than going through them."""
        if name in self._columns:
            return self._columns[name][: len(self)]
        return [each[name] if isinstance(each, dict) else getattr(each, name) for each in self]

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Any:
        return iter(self._all())

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: Any) -> Any:
        return self._all()[index]

    def _all(self) -> list[T]:
        if self._records is None:
            self._records = list(starmap(self._make, self._rows))
        return self._records


def batch_of(record: T) -> Batch[T]:
    return Batch(lambda: record, [()])


def _exact_types(annotation: Any) -> set[type] | None:
    """The types of the values that the annotation takes as they are, if it takes no others."""
    if get_origin(annotation) in (Union, types.UnionType):
        each = [_exact_types(alternative) for alternative in get_args(annotation)]
        return None if None in each else set().union(*filter(None, each))
    if annotation is float:
        return {int, float}
    return {annotation} if annotation in (int, str, bool, type(None)) else None


def _check(annotation: Any) -> Callable[[list[Any]], bool]:
    """Says with no loop of Python's own that a column needs no converting."""
    if exact := _exact_types(annotation):
        return lambda values: set(map(type, values)) <= exact
    if get_origin(annotation) is list and (items := _exact_types(get_args(annotation)[0])):
        return lambda values: (
            set(map(type, values)) <= {list}
            and set(map(type, chain.from_iterable(values))) <= items
        )
    is_unchanged = converter(annotation) is converter(Any)
    return lambda _: is_unchanged


class _Field:
    def __init__(self, parameter: inspect.Parameter, annotation: Any) -> None:
        self._convert, self._is_right = converter(annotation), _check(annotation)
        has_default = parameter.default is not parameter.empty
        self._is_needed = not has_default and type(None) not in get_args(annotation)
        self._default = parameter.default if has_default else None

    def take(self, request: Request, bad: set[int]) -> list[Any]:
        """A value for each row. Rows that have none to use are added to `bad`."""
        values, rows = request.take_field()
        if not self._is_right(values):
            for at, value in enumerate(values):
                try:
                    values[at] = self._convert(value)
                except Exception:
                    bad.add(at if rows is None else rows[at])
        if rows is None:
            return values
        column = [self._default] * request.rows
        for row, value in zip(rows, values, strict=True):
            column[row] = value
        if self._is_needed:
            bad.update(set(range(request.rows)).difference(rows))
        return column


class RecordType:
    def __init__(self, annotation: Any) -> None:
        self.read = reader(annotation)
        self.make: Callable[..., Any] = self.read
        self.names: list[str] = []
        """The members that the host is to decode, if any."""
        self._fields: dict[str, _Field] = {}
        self._as_given: list[str] = []
        if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
            self._list_fields(annotation)

    def _list_fields(self, cls: Any) -> None:
        accepted, fields = inspect.signature(cls).parameters, dataclasses.fields(cls)
        is_positional = all(each.kind is each.POSITIONAL_OR_KEYWORD for each in accepted.values())
        is_plain = is_positional and list(accepted) == [field.name for field in fields]
        if is_plain and 0 < len(fields) <= _MOST_FIELDS:
            hints = get_type_hints(cls)
            self.make, self.names = cls, list(member_names(cls).values())
            self._fields = {name: _Field(each, hints[name]) for name, each in accepted.items()}
            is_generated = cls.__init__.__code__.co_filename == "<string>"
            if is_generated and not hasattr(cls, "__post_init__"):
                unmade = (each for each in fields if each.default_factory is dataclasses.MISSING)
                self._as_given = [field.name for field in unmade]

    def take(self, request: Request) -> list[Any]:
        """For each row, the arguments for `make`. A row that cannot be read has `None`."""
        return self._take(request)[0]

    def take_batch(self, request: Request) -> Batch[Any]:
        """It ends before the first row that cannot be read."""
        rows, columns, bad = self._take(request)
        as_given = {name: columns[name] for name in self._as_given}
        return Batch(self.make, rows[: min(bad)] if bad else rows, as_given)

    def _take(self, request: Request) -> tuple[list[Any], dict[str, list[Any]], set[int]]:
        bad: set[int] = set()
        if not self._fields:
            return list(zip(map(request.lines.__getitem__, request.records))), {}, bad
        columns = {name: field.take(request, bad) for name, field in self._fields.items()}
        rows: list[Any] = list(zip(*columns.values(), strict=True))
        for row in bad:
            rows[row] = None
        return rows, columns, bad
