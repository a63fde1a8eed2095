"""Stands in for the host in a batch: answers from the request, and writes effects to the log."""

from array import array
from collections.abc import Callable
from functools import lru_cache
from typing import NoReturn, cast

from ._host import Store
from ._json import Payload, valid_text
from ._request import HAS_RECORDS, HAS_TIMESTAMP, NO_TIME, Request

DONE, OPEN, _EMIT, _EMIT_KEYED, _EMIT_TO, _PUT, _DELETE, _CLEAR, _REGISTER = range(9)
_DELETE_TIMER, _MESSAGE, NUMBER, _WATERMARK, _READ_CLOCK, _METRIC, _COLLECT, _RESULT = range(9, 17)
_PUT_INTEGER = 17


class NeedsHost(BaseException):
    """Not an `Exception`, so that an author's `except` lets it through."""


class _CachedBroadcast:
    """Broadcast state does not change within a batch."""

    def __init__(self, store: Store) -> None:
        self.get, self.scan = lru_cache(1024)(store.get), lru_cache(8)(store.scan)
        self.put, self.delete = store.put, store.delete


class BatchHost:
    __slots__ = (
        "broadcast",
        "get_value",
        "has_used_records",
        "lines",
        "needs_host",
        "request",
        "row",
        "state",
        "version",
        "words",
    )

    def __init__(self, request: Request, version: int, broadcast: Store) -> None:
        self.request, self.version = request, version
        self.broadcast = cast(Store, _CachedBroadcast(broadcast))
        self.row, self.state = 0, request.states[0]
        self.get_value: Callable[[str], Payload | int | None] = self.state.get
        self.words: list[int] = []
        self.lines: list[str] = []
        self.needs_host = self.has_used_records = False

    def answer(self, timestamps: list[int]) -> str:
        numbers = array("q", [self.has_used_records, *timestamps]), array("q", self.words)
        return valid_text("\n".join([*(each.tobytes().hex() for each in numbers), *self.lines, ""]))

    def record(self) -> Payload:
        self.has_used_records = True
        request = self.request
        if not request.options & HAS_RECORDS:
            self._give_up()
        return request.lines[request.records[self.row]]

    def key(self) -> str | None:
        request = self.request
        return request.lines[request.keys[request.scopes[self.row]]] or None

    def timestamp(self) -> int | None:
        request = self.request
        return request.timestamps[self.row] if request.flags[self.row] & HAS_TIMESTAMP else None

    def watermark(self) -> int | None:
        time = self.request.watermarks[self.row]
        return None if time == NO_TIME else time

    def now(self) -> int:
        self.words.append(_READ_CLOCK)
        return self.request.clocks[self.row]

    def origin(self) -> NoReturn:
        self._give_up()

    def get(self, name: str) -> Payload | None:
        stored = self.state.get(name)
        return None if stored is None else str(stored)

    def put(self, name: str, value: str) -> None:
        self.state[name] = value
        self.words.append(_PUT)
        self.lines += name, value

    def put_integer(self, name: str, value: int) -> None:
        if -(2**63) <= value < 2**63:
            self.state[name] = value
            self.words += _PUT_INTEGER, value
            self.lines.append(name)
        else:
            self.put(name, str(value))

    def delete(self, name: str) -> None:
        self.state.pop(name, None)
        self.words.append(_DELETE)
        self.lines.append(name)

    def clear(self) -> None:
        self.state.clear()
        self.words.append(_CLEAR)

    def scan(self, prefix: str) -> list[tuple[str, Payload]]:
        found = sorted(name for name in self.state if name.startswith(prefix))
        return [(name, str(self.state[name])) for name in found]

    def state_version(self) -> int:
        return self.version

    def register_timer(self, domain: int, time: int) -> None:
        self.words += _REGISTER, domain, time

    def delete_timer(self, domain: int, time: int) -> None:
        self.words += _DELETE_TIMER, domain, time

    def emit(self, record: Payload) -> None:
        self.lines.append(record if type(record) is str else self._line(record))
        self.words.append(_EMIT)

    def emit_keyed(self, key: str, record: Payload) -> None:
        self.lines += key, self._line(record)
        self.words.append(_EMIT_KEYED)

    def emit_to(self, tag: str, record: Payload) -> None:
        self.lines += self._line(tag), self._line(record)
        self.words.append(_EMIT_TO)

    def collect(self, record: Payload, time: int | None) -> None:
        self.lines.append(record if type(record) is str else self._line(record))
        self.words += _COLLECT, time is not None, time or 0

    def emit_watermark(self, time: int) -> None:
        self.words += _WATERMARK, time

    def log(self, message: str) -> None:
        self.lines.append(self._line(message))
        self.words.append(_MESSAGE)

    def metric(self, kind: int, name: str, value: float) -> None:
        self.lines += self._line(name), repr(value)
        self.words += _METRIC, kind

    def result(self, result: Payload) -> None:
        self.lines.append(result if type(result) is str else self._line(result))
        self.words.append(_RESULT)

    def _line(self, payload: Payload) -> str:
        try:
            text = payload.decode() if isinstance(payload, bytes) else payload
        except UnicodeDecodeError:
            self._give_up()
        return self._give_up() if "\n" in text else text

    def _give_up(self) -> NoReturn:
        # An extractor looks at `needs_host` only if the log has grown.
        self.needs_host = True
        self.words.append(_READ_CLOCK)
        raise NeedsHost
