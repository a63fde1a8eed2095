"""What each kind of function is handed beside its record.

Each time is a `datetime` in UTC, and has a twin ending in `_ms` for exact epoch milliseconds.
"""

import enum
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, cast

from ._host import Host, Origin, SourceHost
from ._json import Payload, as_bytes, parse, write, write_record
from ._time import MILLISECOND, Time, from_millis, from_optional_millis, to_millis

Timing = Literal["early", "on_time", "late"]
TIMINGS: tuple[Timing, ...] = ("early", "on_time", "late")

_LONGEST_WAIT_MS = 2**32 - 1


class Domain(enum.Enum):
    """Which clock a timer follows."""

    EVENT = 0
    PROCESSING = 1


class Action(enum.Enum):
    """What a trigger decides for its window. Purging drops its contents, but no state or timers."""

    CONTINUE = 0
    FIRE = 1
    PURGE = 2
    FIRE_AND_PURGE = 3


@dataclass(frozen=True)
class Timer:
    """A timer that is firing."""

    time_ms: int
    domain: Domain
    input_ended: bool
    """Whether it fires only because there is no more input."""

    @property
    def time(self) -> datetime:
        return from_millis(self.time_ms)


class _Surroundings:
    def __init__(self, host: Host) -> None:
        self._host = host

    @property
    def now(self) -> datetime:
        """The job's clock: the wall clock, or the arrival time in a replay."""
        return from_millis(self._host.now())

    @property
    def now_ms(self) -> int:
        return self._host.now()

    def log(self, message: object) -> None:
        """Writes a line to the job's log. Unlike `print`, it is written once for each event."""
        self._host.log(str(message))

    def count(self, name: str, amount: float = 1) -> None:
        """Adds to a counter. A step has at most 100 metrics, so do not make names from data."""
        self._host.metric(0, name, float(amount))

    def gauge(self, name: str, value: float) -> None:
        """Sets a gauge."""
        self._host.metric(1, name, float(value))

    def histogram(self, name: str, value: float) -> None:
        """Adds a value to a histogram."""
        self._host.metric(2, name, float(value))


class Partition(_Surroundings):
    """An extractor's view of one partition."""

    highest_ms: int | None = None

    @property
    def highest(self) -> datetime | None:
        """In `watermark`, the highest timestamp so far; `None` before the first record."""
        return from_optional_millis(self.highest_ms)

    @property
    def origin(self) -> Origin | None:
        """Where the record was read. Asking makes the call several times slower."""
        return self._host.origin()


class _RecordContext(_Surroundings):
    _record: Payload | None = b""
    """`None` in a batch, which has it."""

    @property
    def key(self) -> Any:
        """The key's JSON value. A key of several fields is a list."""
        key = self._host.key() or "null"
        return key[1:-1] if key[0] == '"' and "\\" not in key else parse(key)

    @property
    def raw(self) -> bytes:
        """The record exactly as it came; empty for a timer."""
        return as_bytes(cast(Any, self._host).record() if self._record is None else self._record)

    @property
    def timestamp(self) -> datetime | None:
        """The timestamp of the record, or the time of the event-time timer."""
        return from_optional_millis(self._host.timestamp())

    @property
    def timestamp_ms(self) -> int | None:
        return self._host.timestamp()

    @property
    def origin(self) -> Origin | None:
        """Where the record was read. Asking makes the call several times slower."""
        return self._host.origin()

    def emit(self, record: object) -> None:
        """Emits `bytes` as they are, and anything else as JSON."""
        self._host.emit(write_record(record))


class MapContext(_RecordContext):
    """A map's view of its record."""

    def emit_keyed(self, key: object, record: object) -> None:
        """Emits a record with a key of its own, for a later step's `key = "@key"`."""
        self._host.emit_keyed(write(key), write_record(record))


class BroadcastContext(_RecordContext):
    """A process function's view of a broadcast record, which has no key."""

    def emit_to(self, tag: str, record: object) -> None:
        """Emits to a side output, which the step's `outputs` must list."""
        self._host.emit_to(tag, write_record(record))


class _Stateful(_Surroundings):
    """What has state and timers."""

    @property
    def watermark(self) -> datetime | None:
        """`None` before the first, and `END_OF_TIME` once the input has ended."""
        return from_optional_millis(self._host.watermark())

    @property
    def watermark_ms(self) -> int | None:
        return self._host.watermark()

    @property
    def state_version(self) -> int:
        """The `STATE_VERSION` of the class that last wrote this key's state."""
        return self._host.state_version()

    def register_timer(self, time: Time, domain: Domain = Domain.EVENT) -> None:
        """Asks for `on_timer` for this key. There is one timer per time and domain."""
        self._host.register_timer(domain._value_, to_millis(time))

    def delete_timer(self, time: Time, domain: Domain = Domain.EVENT) -> None:
        """Does nothing if there is no such timer."""
        self._host.delete_timer(domain._value_, to_millis(time))

    def clear_state(self) -> None:
        """Deletes all of this key's state. Its timers stay."""
        self._host.clear()


class Context(_RecordContext, _Stateful):
    """A process function's view of its record or timer."""

    def emit_to(self, tag: str, record: object) -> None:
        """Emits to a side output, which the step's `outputs` must list."""
        self._host.emit_to(tag, write_record(record))


class _Bounds(_Surroundings):
    """From `start` up to, but not including, `end`. A count or global window spans all time."""

    def __init__(self, host: Host, start_ms: int, end_ms: int) -> None:
        super().__init__(host)
        self.start_ms, self.end_ms = start_ms, end_ms

    @property
    def key(self) -> Any:
        """The key's JSON value. A key of several fields is a list."""
        return parse(self._host.key() or "null")

    @property
    def start(self) -> datetime:
        return from_millis(self.start_ms)

    @property
    def end(self) -> datetime:
        return from_millis(self.end_ms)


class TriggerContext(_Bounds, _Stateful):
    """A trigger's view of one window of one key, which has its own state and timers."""

    @property
    def last_instant(self) -> datetime:
        """The window is complete when the watermark reaches this."""
        return from_millis(self.end_ms - 1)


class Window(_Bounds):
    """A window that is firing."""

    def __init__(self, host: Host, start_ms: int, end_ms: int, timing: Timing) -> None:
        super().__init__(host, start_ms, end_ms)
        self.timing = timing


class WindowContext(Window):
    """A window function's view of its window."""

    timestamps_ms: list[int]

    @property
    def timestamps(self) -> list[datetime]:
        """The timestamp of each record."""
        return [from_millis(time) for time in self.timestamps_ms]

    def emit(self, record: object) -> None:
        """Emits `bytes` as they are, and anything else as JSON."""
        self._host.emit(write_record(record))


class SourceContext(_Surroundings):
    """A source's view of one poll. Unless told otherwise, the host polls again at once."""

    _host: SourceHost

    def __init__(self, host: SourceHost, partition: int, partitions: int) -> None:
        super().__init__(host)
        self.partition, self.partitions = partition, partitions
        self._wait_ms: int | None = 0

    def collect(self, record: object, timestamp: Time | None = None) -> None:
        """Sends `bytes` as they are, and anything else as JSON."""
        time = None if timestamp is None else to_millis(timestamp)
        self._host.collect(write_record(record), time)

    def emit_watermark(self, time: Time) -> None:
        """One that is no higher than the partition's last is ignored."""
        self._host.emit_watermark(to_millis(time))

    def poll_after(self, wait: timedelta) -> None:
        """Asks for the next poll to come no sooner than this."""
        self._wait_ms = min(max(-(-wait // MILLISECOND), 0), _LONGEST_WAIT_MS)

    def end(self) -> None:
        """Makes this the partition's last poll."""
        self._wait_ms = None
