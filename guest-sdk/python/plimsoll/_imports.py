"""The host itself, for one event at a time."""

from types import ModuleType

from wit_world.imports import (
    broadcast_state,
    collector,
    diagnostics,
    event,
    metrics,
    origin,
    output,
    state,
    timers,
    types,
)

from ._host import Origin
from ._json import Payload, as_bytes, valid_text

_DOMAINS = (types.TimeDomain.EVENT, types.TimeDomain.PROCESSING)
_SCAN_PAGE = 1024
_METRICS = (metrics.count, metrics.set, metrics.observe)


class _Store:
    def __init__(self, interface: ModuleType) -> None:
        self._interface = interface

    def get(self, name: str) -> Payload | None:
        value: bytes | None = self._interface.get(as_bytes(name))
        return value

    def put(self, name: str, value: str) -> None:
        self._interface.put(as_bytes(name), as_bytes(value))

    def delete(self, name: str) -> None:
        self._interface.delete(as_bytes(name))

    def scan(self, prefix: str) -> list[tuple[str, Payload]]:
        start = prefix.encode()
        end = start[:-1] + b"\1"
        entries: list[tuple[str, Payload]] = []
        while page := self._interface.scan(start, end, _SCAN_PAGE):
            entries.extend((name.decode(), value) for name, value in page)
            start = page[-1][0] + b"\0"
        return entries


class Imports(_Store):
    broadcast = _Store(broadcast_state)
    key = staticmethod(event.key)
    timestamp = staticmethod(event.time)
    watermark = staticmethod(event.watermark)
    now = staticmethod(event.now)
    clear = staticmethod(state.clear)
    state_version = staticmethod(state.version)
    emit_watermark = staticmethod(collector.emit_watermark)

    def __init__(self) -> None:
        super().__init__(state)

    def get_value(self, name: str) -> Payload | None:
        return self.get(name)

    def put_integer(self, name: str, value: int) -> None:
        self.put(name, str(value))

    def origin(self) -> Origin | None:
        source, partition, offset = origin.source(), origin.partition(), origin.offset()
        if source is None or partition is None or offset is None:
            return None
        return Origin(source, partition, offset, origin.headers())

    def register_timer(self, domain: int, time: int) -> None:
        timers.register(_DOMAINS[domain], time)

    def delete_timer(self, domain: int, time: int) -> None:
        timers.delete(_DOMAINS[domain], time)

    def emit(self, record: Payload) -> None:
        output.emit(as_bytes(record))

    def emit_keyed(self, key: str, record: Payload) -> None:
        output.emit_keyed(valid_text(key), as_bytes(record))

    def emit_to(self, tag: str, record: Payload) -> None:
        output.emit_to(valid_text(tag), as_bytes(record))

    def collect(self, record: Payload, time: int | None) -> None:
        collector.collect(as_bytes(record), time)

    def log(self, message: str) -> None:
        diagnostics.log(valid_text(message))

    def metric(self, kind: int, name: str, value: float) -> None:
        _METRICS[kind](valid_text(name), value)
