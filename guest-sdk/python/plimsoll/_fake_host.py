"""One event's host in a test. What the event does is kept here until it has succeeded."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ._host import Origin
from ._json import Payload, as_bytes, parse
from ._time import from_optional_millis


@dataclass(frozen=True)
class Emitted:
    value: Any
    """The record as JSON, or as `bytes` if it is not JSON."""
    timestamp: datetime | None
    tag: str | None = None
    """The side output, or `None` for the main one."""
    key: Any = None
    """The key that a map gave it."""


@dataclass
class Scope:
    """One key's or partition's state, and its timers as (domain, time)."""

    state: dict[str, str] = field(default_factory=dict)
    timers: set[tuple[int, int]] = field(default_factory=set)


@dataclass
class FakeStore:
    scope: Scope

    def get(self, name: str) -> Payload | None:
        return self.scope.state.get(name)

    def put(self, name: str, value: str) -> None:
        self.scope.state[name] = value

    def delete(self, name: str) -> None:
        self.scope.state.pop(name, None)

    def clear(self) -> None:
        self.scope.state.clear()

    def scan(self, prefix: str) -> list[tuple[str, Payload]]:
        return [each for each in sorted(self.scope.state.items()) if each[0].startswith(prefix)]


class ReadOnlyStore(FakeStore):
    def put(self, name: str, value: str) -> None:
        self.delete(name)

    def delete(self, name: str) -> None:
        raise RuntimeError("only `on_broadcast` may change broadcast state")


@dataclass
class FakeHost(FakeStore):
    broadcast: FakeStore
    own_key: str | None
    time: int | None
    current_watermark: int | None
    clock: int
    version: int
    emitted: list[Emitted] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)
    metrics: list[tuple[str, float]] = field(default_factory=list)

    def key(self) -> str | None:
        return self.own_key

    def timestamp(self) -> int | None:
        return self.time

    def watermark(self) -> int | None:
        return self.current_watermark

    def now(self) -> int:
        return self.clock

    def get_value(self, name: str) -> Payload | None:
        return self.get(name)

    def put_integer(self, name: str, value: int) -> None:
        self.put(name, str(value))

    def origin(self) -> Origin | None:
        return None

    def state_version(self) -> int:
        return self.version

    def register_timer(self, domain: int, time: int) -> None:
        self.scope.timers.add((domain, time))

    def delete_timer(self, domain: int, time: int) -> None:
        self.scope.timers.discard((domain, time))

    def emit(self, record: Payload) -> None:
        self.collect(record, self.time)

    def emit_keyed(self, key: str, record: Payload) -> None:
        self.collect(record, self.time, key=parse(key))

    def emit_to(self, tag: str, record: Payload) -> None:
        self.collect(record, self.time, tag=tag)

    def collect(self, record: Payload, time: int | None, **labels: Any) -> None:
        try:
            value = parse(record)
        except ValueError:
            value = as_bytes(record)
        self.emitted.append(Emitted(value, from_optional_millis(time), **labels))

    def emit_watermark(self, time: int | None) -> None:
        if time is not None and (self.current_watermark is None or time > self.current_watermark):
            self.current_watermark = time

    def log(self, message: str) -> None:
        self.logs.append(message)

    def metric(self, kind: int, name: str, value: float) -> None:
        self.metrics.append((name, value))
