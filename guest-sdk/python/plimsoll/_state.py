"""State that the host keeps: per key in a process function, per partition in an extractor.

Values are stored as JSON. What you read is a copy, so store it again after changing it.
"""

from collections.abc import Iterable, Iterator, MutableMapping
from typing import Generic, NoReturn, TypeVar, cast, overload

from ._host import Host, Store
from ._json import valid_text, write
from ._typed import reader, writer

T = TypeVar("T")
K = TypeVar("K")
D = TypeVar("D")

_GIVE_TYPE = "give its type after the state's name"


class _NoHost:
    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):  # Tools such as doctest probe every global for these.
            raise AttributeError(name)
        raise RuntimeError("only process functions, triggers and watermark functions can use state")


NO_HOST = cast(Host, _NoHost())


class _Current:
    """The event whose state is being used."""

    __slots__ = ("host",)
    host: Host


current = _Current()
current.host = NO_HOST


def _checked(name: str) -> str:
    if not name.isprintable():
        raise ValueError(f"the name of state must be printable, and {name!r} is not")
    return name


class ValueState(Generic[T]):
    """One value: `count = ValueState("count", int)`."""

    def __init__(self, name: str, value_type: type[T] | None = None) -> None:
        self._name = _checked(name)
        self._read, self._write = reader(value_type), writer(value_type, _GIVE_TYPE)
        self._takes_integers = value_type in (int, float, None)

    @overload
    def get(self) -> T | None: ...
    @overload
    def get(self, default: D) -> T | D: ...
    def get(self, default: object = None) -> object:
        """`default` if the value was never set, or has been cleared."""
        stored = current.host.get_value(self._name)
        if isinstance(stored, int):
            return stored if self._takes_integers else self._read(str(stored))
        return default if stored is None else self._read(stored)

    def set(self, value: T) -> None:
        if type(value) is int:
            current.host.put_integer(self._name, value)  # type: ignore[arg-type]
        else:
            current.host.put(self._name, self._write(value))

    def clear(self) -> None:
        current.host.delete(self._name)


class ListState(Generic[T]):
    """Values in the order in which they were added. Adding one does not read the others."""

    def __init__(self, name: str, value_type: type[T] | None = None) -> None:
        self._length: ValueState[int] = ValueState(name, int)
        self._prefix = name + "\0"
        self._read, self._write = reader(value_type), writer(value_type, _GIVE_TYPE)

    def __len__(self) -> int:
        return self._length.get(0)

    def __iter__(self) -> Iterator[T]:
        return (self._read(value) for _, value in current.host.scan(self._prefix))

    def append(self, value: T) -> None:
        length = len(self)
        current.host.put(f"{self._prefix}{length:016x}", self._write(value))
        self._length.set(length + 1)

    def extend(self, values: Iterable[T]) -> None:
        for value in values:
            self.append(value)

    def clear(self) -> None:
        for name, _ in current.host.scan(self._prefix):
            current.host.delete(name)
        self._length.clear()


class MapState(MutableMapping[K, T]):
    """A mapping, each entry stored apart. Keys come in the order of their JSON text."""

    def __init__(
        self, name: str, key_type: type[K] | None = None, value_type: type[T] | None = None
    ) -> None:
        self._prefix = _checked(name) + "\0"
        self._read_key = reader(key_type)
        self._read, self._write = reader(value_type), writer(value_type, _GIVE_TYPE)

    @property
    def _store(self) -> Store:
        return current.host

    def _name(self, key: K) -> str:
        return self._prefix + valid_text(write(key))

    def __getitem__(self, key: K) -> T:
        stored = self._store.get(self._name(key))
        if stored is None:
            raise KeyError(key)
        return cast(T, self._read(stored))

    def __setitem__(self, key: K, value: T) -> None:
        self._store.put(self._name(key), self._write(value))

    def __delitem__(self, key: K) -> None:
        if key not in self:
            raise KeyError(key)
        self._store.delete(self._name(key))

    def __iter__(self) -> Iterator[K]:
        entries = self._store.scan(self._prefix)
        return (self._read_key(name[len(self._prefix) :]) for name, _ in entries)

    def __len__(self) -> int:
        return len(self._store.scan(self._prefix))

    def clear(self) -> None:
        for name, _ in self._store.scan(self._prefix):
            self._store.delete(name)


class BroadcastState(MapState[K, T]):
    """A mapping that all keys of a process function share. Only `on_broadcast` may change it."""

    @property
    def _store(self) -> Store:
        return current.host.broadcast
