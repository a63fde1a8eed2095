"""An author's object behind calls that take and return what the WIT does."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, get_args, get_type_hints

from ._arguments import arguments_reader
from ._context import (
    Action,
    BroadcastContext,
    Context,
    Domain,
    MapContext,
    Partition,
    SourceContext,
    Timer,
    Timing,
    TriggerContext,
    Window,
    WindowContext,
)
from ._host import Host, SourceHost
from ._json import Payload, as_bytes, parse, write, write_record
from ._state import NO_HOST, current
from ._time import from_optional_millis, to_millis
from ._typed import parameters, reader, writer


def _flexible(method: Any, count: int, time_at: int | None = None) -> Callable[..., Any]:
    """Lets a method leave out its last parameters, and take a `datetime` or an `int` as time."""
    annotations = parameters(method)[:count]
    taken = len(annotations)
    if time_at is not None and time_at < taken and annotations[time_at] not in (int, int | None):
        return lambda *given: method(
            *given[:time_at], from_optional_millis(given[time_at]), *given[time_at + 1 : taken]
        )
    if taken == 1 and count > 1:
        return lambda first, _second, _third=None: method(first)
    return method if taken == count else lambda *given: method(*given[:taken])


def _optional(guest: object, name: str, count: int, time_at: int | None = None) -> Any:
    return _flexible(getattr(guest, name), count, time_at) if hasattr(guest, name) else None


def _refuse_result(name: str) -> NoReturn:
    raise TypeError(f"what `{name}` returns goes nowhere; send records with `context.emit(...)`")


def _saver(annotation: Any, remedy: str) -> Callable[[Any], Payload]:
    return write_record if reader(annotation) is as_bytes else writer(annotation, remedy)


class Extractor:
    def __init__(self, guest: Any) -> None:
        self.read = reader(parameters(guest.timestamp)[0])
        self._timestamp = _flexible(guest.timestamp, 2, time_at=1)
        self._observe = _optional(guest, "observe", 3, time_at=1)
        self.observes = self._observe is not None
        self._watermark_after = _optional(guest, "watermark_after", 3, time_at=1)
        self._watermark = _optional(guest, "watermark", 1)
        self._partition = Partition(NO_HOST)

    def timestamp(self, record: object, previous: int | None) -> int:
        current.host = NO_HOST
        return to_millis(self._timestamp(record, previous))

    def observe(self, record: object, time: int, host: Host) -> None:
        if self._observe:
            self._observe(record, time, self._enter(host, None))

    def punctuated(self, record: object, time: int, host: Host) -> int | None:
        if not self._watermark_after:
            return None
        watermark = self._watermark_after(record, time, self._enter(host, None))
        return None if watermark is None else to_millis(watermark)

    def periodic(self, highest: int | None, host: Host) -> int | None:
        watermark = self._watermark(self._enter(host, highest)) if self._watermark else None
        return None if watermark is None else to_millis(watermark)

    def _enter(self, host: Host, highest: int | None) -> Partition:
        partition = self._partition
        partition._host = current.host = host
        partition.highest_ms = highest
        return partition


class Mapper:
    def __init__(self, guest: Any) -> None:
        self._map = guest.map
        self._read = reader(parameters(guest.map)[0])
        self._context = MapContext(NO_HOST)

    def on_record(self, record: Payload, is_right: bool, host: Host) -> None:
        context = self._context
        context._host, context._record, current.host = host, record, NO_HOST
        if self._map(self._read(record), context) is not None:
            _refuse_result("map")


class Process:
    def __init__(self, guest: Any) -> None:
        has_sides = hasattr(guest, "on_left")
        methods = [guest.on_left, guest.on_right] if has_sides else [guest.on_record] * 2
        self._sides = [(_flexible(each, 2), reader(parameters(each)[0])) for each in methods]
        self._on_timer = _optional(guest, "on_timer", 2)
        self._on_broadcast = _optional(guest, "on_broadcast", 2)
        if self._on_broadcast:
            self._read_broadcast = reader(parameters(guest.on_broadcast)[0])
        self._context = Context(NO_HOST)

    def on_record(self, record: Payload, is_right: bool, host: Host) -> None:
        handle, read = self._sides[is_right]
        context = self._context
        context._host = current.host = host
        context._record = record
        if handle(read(record), context) is not None:
            _refuse_result("on_record")

    def on_timer(self, time: int, domain: int, input_ended: bool, host: Host) -> None:
        if not self._on_timer:
            raise TypeError("a timer fired, but the class has no `on_timer`")
        context = self._context
        context._host = current.host = host
        context._record = b""
        if self._on_timer(Timer(time, Domain(domain), input_ended), context) is not None:
            _refuse_result("on_timer")

    def on_broadcast(self, record: Payload, host: Host) -> None:
        if not self._on_broadcast:
            raise TypeError("a record was broadcast, but the class has no `on_broadcast`")
        context = BroadcastContext(host)
        context._record, current.host = record, host
        if self._on_broadcast(self._read_broadcast(record), context) is not None:
            _refuse_result("on_broadcast")


def _action(returned: object) -> Action:
    if returned is None or isinstance(returned, Action):
        return returned or Action.CONTINUE
    raise TypeError(f"a trigger returns an `Action` or `None`, not {returned!r}")


class Trigger:
    def __init__(self, guest: Any) -> None:
        self._guest = guest
        self._read = reader(parameters(guest.on_record)[0])
        self._on_record = _flexible(guest.on_record, 3, time_at=1)
        self._on_timer = _optional(guest, "on_timer", 2)

    def on_record(self, record: Payload, time: int, start: int, end: int, host: Host) -> Action:
        current.host = host
        return _action(self._on_record(self._read(record), time, TriggerContext(host, start, end)))

    def on_timer(self, timer: Timer, start: int, end: int, host: Host) -> Action:
        current.host = host
        return _action(self._on_timer and self._on_timer(timer, TriggerContext(host, start, end)))

    def merge(self, name: str, earlier: Payload, later: Payload) -> str:
        current.host = NO_HOST
        # A map's entries go by the map's name.
        return write(self._guest.merge(name.partition("\0")[0], parse(earlier), parse(later)))


class Aggregate:
    def __init__(self, guest: Any) -> None:
        accumulator, record = parameters(guest.add)[:2]
        if accumulator is Any:
            accumulator = get_type_hints(guest.create).get("return", Any)
        self._guest = guest
        self._load, self._read = reader(accumulator), reader(record)
        self._write = _saver(
            accumulator, "annotate the accumulator in `add`, as in `dict[int, int]`"
        )
        self._add = _flexible(guest.add, 3, time_at=2)
        self._result = _flexible(guest.result, 2)
        current.host = NO_HOST

    def add(self, saved: Payload | None, record: Payload, time: int) -> Payload:
        accumulator = self._guest.create() if saved is None else self._load(saved)
        return self._save(self._add(accumulator, self._read(record), time), accumulator)

    def merge(self, earlier: Payload, later: Payload) -> Payload:
        accumulator = self._load(earlier)
        return self._save(self._guest.merge(accumulator, self._load(later)), accumulator)

    def result(self, saved: Payload, start: int, end: int, timing: Timing, host: Host) -> Payload:
        return write_record(self._result(self._load(saved), Window(host, start, end, timing)))

    def _save(self, returned: object, given: object) -> Payload:
        """A method that returns nothing has changed the accumulator in place."""
        return self._write(given if returned is None else returned)


class WindowFunction:
    def __init__(self, guest: Any) -> None:
        self._apply = guest.apply
        self._read = reader(next(iter(get_args(parameters(guest.apply)[0])), Any))
        current.host = NO_HOST

    def apply(
        self, records: list[tuple[int, bytes]], start: int, end: int, timing: Timing, host: Host
    ) -> None:
        context = WindowContext(host, start, end, timing)
        context.timestamps_ms = [time for time, _ in records]
        if self._apply([self._read_one(record) for _, record in records], context) is not None:
            _refuse_result("apply")

    def _read_one(self, record: bytes) -> Any:
        try:
            return self._read(record)
        except ValueError as error:
            error.add_note(f"in the record {record[:200].decode(errors='replace')}")
            raise


class Source:
    def __init__(self, guest: Any) -> None:
        self._poll = guest.poll
        position = parameters(guest.poll)[0]
        self._load, self._write = reader(position), _saver(position, "annotate it in `poll`")
        current.host = NO_HOST

    def poll(
        self, partition: int, partitions: int, saved: Payload | None, host: SourceHost
    ) -> tuple[Payload, int | None]:
        """The new position, and the wait before the next poll if there is to be one."""
        context = SourceContext(host, partition, partitions)
        position = self._poll(None if saved is None else self._load(saved), context)
        if position is None and context._wait_ms is not None:
            raise TypeError("`poll` must return the next position, unless it calls `context.end()`")
        return self._write(position), context._wait_ms


class Scalar:
    def __init__(self, guest: Any) -> None:
        is_function = isinstance(guest, functools.partial)
        self._evaluate = guest if is_function else guest.evaluate
        self._read = arguments_reader(guest.func if is_function else guest.evaluate)

    def evaluate(self, arguments: Payload) -> str:
        current.host = NO_HOST
        return write(self._evaluate(*self._read(arguments)))
