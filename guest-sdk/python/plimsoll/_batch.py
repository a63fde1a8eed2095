"""Runs a function over a batch.

A call costs as much as the rest of a simple function, so the loops for records make few of them.
"""

from collections.abc import Callable, Iterable
from itertools import groupby, starmap
from typing import Any

from ._batch_host import DONE, NUMBER, OPEN, BatchHost, NeedsHost
from ._context import TIMINGS, Timing
from ._host import Store
from ._json import Payload, write, write_record
from ._kinds import Aggregate, Extractor, Mapper, Process, Scalar, Source, WindowFunction
from ._request import (
    GOES_BY_CLOCK,
    IN_PROCESSING_TIME,
    INPUT_ENDED,
    IS_RIGHT,
    OBSERVE,
    PERIODIC,
    PUNCTUATED,
    Request,
)
from ._state import NO_HOST, current
from ._time import FIRST_MILLIS, LAST_MILLIS, to_millis

_FAILURES = (Exception, NeedsHost)


def run(guest: Any, state_version: int, broadcast: Store, words: bytes, text: str) -> str:
    host = BatchHost(Request(words, text), state_version, broadcast)
    current.host = NO_HOST
    timestamps: list[int] = []
    try:
        if host.request.call == 0:
            _extract(guest, host, timestamps)
        else:
            _CALLS[host.request.call - 1](guest, host)
    except _FAILURES:
        pass  # The host calls again for each event that has no outcome.
    return host.answer(timestamps)


def _each(
    host: BatchHost, handle: Callable[[int], object], rows: Iterable[int] | None = None
) -> None:
    states, scopes, log = host.request.states, host.request.scopes, host.words.append
    for row in range(host.request.rows) if rows is None else rows:
        host.row, host.needs_host = row, False
        host.state = state = states[scopes[row]]
        host.get_value = state.get
        try:
            handle(row)
            log(OPEN if host.needs_host else DONE)
        except _FAILURES:
            log(OPEN)


def _extract(guest: Extractor, host: BatchHost, timestamps: list[int]) -> None:
    """An extractor's records share one scope, so it ends at the first that fails."""
    request, words, lines, [record_type] = host.request, host.words, host.lines, guest.record_types
    observes, is_periodic = request.options & OBSERVE and guest.observes, request.options & PERIODIC
    punctuates, highest = request.options & PUNCTUATED, request.highest
    stamp, watermark_after = guest.timestamp_of_record, guest.watermark_after_record
    records: Iterable[Any]
    if guest.timestamp_batch:
        records = batch = record_type.take_batch(request)
        times = guest.timestamp_batch(batch) if batch else []
        if not (observes or punctuates or is_periodic):
            return timestamps.extend(map(to_millis, times))
        given = iter(times)
        stamp = lambda _: next(given)  # noqa: E731
    else:
        records = starmap(record_type.make, record_type.take(request))
    logged, written, found = 0, 0, timestamps.append
    try:
        for host.row, record in enumerate(records):
            current.host = NO_HOST
            time = stamp(record) if stamp else guest.timestamp(record, host.timestamp())
            if type(time) is not int or not FIRST_MILLIS <= time <= LAST_MILLIS:
                time = to_millis(time)
            current.host = host
            if observes:
                guest.observe(record, time, host)
            if punctuates:
                mark = (
                    watermark_after(record)
                    if watermark_after
                    else guest.punctuated(record, time, host)
                )
                if mark is not None:
                    host.emit_watermark(to_millis(mark))
            if is_periodic:
                highest = time if highest is None else max(highest, time)
                _ask_periodic(guest, host, highest)
            if len(words) != logged:
                if host.needs_host:
                    return None
                words += NUMBER, host.row, DONE
                logged, written = len(words), len(lines)
            found(time)
    finally:
        del words[logged:], lines[written:]
    return None


def _ask_periodic(guest: Extractor, host: BatchHost, highest: int | None) -> None:
    if (watermark := guest.periodic(highest, host)) is not None:
        host.emit_watermark(watermark)


def _tick(guest: Extractor, host: BatchHost) -> None:
    _each(host, lambda _: _ask_periodic(guest, host, host.request.highest))


def _records(guest: Mapper | Process, host: BatchHost) -> None:
    request = host.request
    if isinstance(guest, Mapper) and guest.map_batch:
        batch = guest.record_types[0].take_batch(request)
        results = guest.map_batch(batch) if batch else []

        def emit(row: int) -> None:
            if results[row] is not None:
                host.emit(write_record(results[row]))

        return _each(host, emit, range(len(results)))
    sides: list[Any] = [
        (handle, each.make, each.take(request))
        for handle, each in zip(guest.handlers, guest.record_types, strict=True)
    ]
    (handle, make, rows), has_sides, log = sides[0], len(sides) > 1, host.words.append
    context, states = guest.enter(None, host), request.states
    for row, scope in enumerate(request.scopes):
        host.row, host.needs_host = row, False
        host.state = state = states[scope]
        host.get_value = state.get
        if has_sides:
            handle, make, rows = sides[request.flags[row] & IS_RIGHT != 0]
        try:
            is_done = handle(make(*rows[row]), context) is None and not host.needs_host
            log(DONE if is_done else OPEN)
        except _FAILURES:
            log(OPEN)
    return None


def _timers(guest: Process, host: BatchHost) -> None:
    request = host.request
    domain, has_ended = (
        int(request.options & IN_PROCESSING_TIME != 0),
        request.options & INPUT_ENDED != 0,
    )
    if domain:
        request.flags = [0] * request.rows
    _each(host, lambda row: guest.on_timer(request.timestamps[row], domain, has_ended, host))


def _saved(request: Request, scope: int) -> Payload | None:
    return None if request.saved[scope] < 0 else request.lines[request.saved[scope]]


def _add(guest: Aggregate, host: BatchHost) -> None:
    request, [record_type] = host.request, guest.record_types
    rows, saved = (
        record_type.take(request),
        [_saved(request, scope) for scope in range(len(request.states))],
    )

    def add(row: int) -> None:
        scope = request.scopes[row]
        times = request.clocks if request.flags[row] & GOES_BY_CLOCK else request.timestamps
        added = guest.add_read(saved[scope], record_type.make(*rows[row]), times[row])
        host.result(added)
        saved[scope] = added

    _each(host, add)


def _each_window(host: BatchHost, handle: Callable[[list[int], int, int, Timing], object]) -> None:
    scopes, (starts, ends, timings, _) = host.request.scopes, host.request.windows
    windows = {
        rows[0]: rows
        for _, own in groupby(range(len(scopes)), scopes.__getitem__)
        if (rows := list(own))
    }

    def fire(first: int) -> None:
        scope = scopes[first]
        handle(windows[first], starts[scope], ends[scope], TIMINGS[timings[scope]])

    _each(host, fire, windows)


def _results(guest: Aggregate, host: BatchHost) -> None:
    def result(rows: list[int], start: int, end: int, timing: Timing) -> None:
        first, *others = [host.request.lines[host.request.records[row]] for row in rows]
        total: Payload = first
        for later in others:
            total = guest.merge(total, later)
        host.result(guest.result(total, start, end, timing, host))

    _each_window(host, result)


def _apply(guest: WindowFunction, host: BatchHost) -> None:
    [record_type], times = guest.record_types, host.request.timestamps
    arguments = record_type.take(host.request)

    def apply(rows: list[int], start: int, end: int, timing: Timing) -> None:
        own = slice(rows[0], rows[-1] + 1)
        records = list(starmap(record_type.make, arguments[own]))
        guest.apply_read(records, list(times[own]), start, end, timing, host)

    _each_window(host, apply)


def _evaluate(guest: Scalar, host: BatchHost) -> None:
    calls = [host.request.lines[line] for line in host.request.records]
    if guest.takes_columns:
        results = guest.evaluate_all(calls)
        _each(host, lambda row: host.result(write(results[row])))
    else:
        _each(host, lambda row: host.result(guest.evaluate(calls[row])))


def _poll(guest: Source, host: BatchHost) -> None:
    def poll(_: int) -> None:
        partition, partitions = host.request.partition
        position, wait = guest.poll(partition, partitions, _saved(host.request, 0), host)
        host.result(position)
        if wait is not None:
            host.words += NUMBER, wait

    _each(host, poll)


_CALLS: list[Callable[[Any, BatchHost], None]] = [
    _tick,
    _records,
    _timers,
    _add,
    _results,
    _apply,
    _evaluate,
    _poll,
]
