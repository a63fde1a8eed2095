"""Runs a function over a batch. `wit/batch/batch.wit` defines the text encoding."""

from typing import NoReturn

from ._host import Store
from ._json import Payload, valid_text
from ._kinds import Extractor, Mapper, Process

_OBSERVE, _PUNCTUATED, _PERIODIC, _TICKS, _HAS_HIGHEST = 1, 2, 4, 8, 16
_HAS_TIMESTAMP, _IS_RIGHT, _HAS_SCOPE = 1, 2, 4
_FLAGS = {str(flags): flags for flags in range(8)}
_HEADER_LINES = 2
_NO_WATERMARK = str(-(2**63))

# Where each field of an event is, counted from its first line.
_SCOPE, _TIMESTAMP, _WATERMARK, _CLOCK, _RECORD, _EVENT_LINES = range(1, 7)


class _NeedsHost(BaseException):
    """Not an `Exception`, so that an author's `except` lets it through."""


class _Batch:
    """Stands in for the host: answers from the request, and writes effects to the log."""

    __slots__ = (
        "at",
        "broadcast",
        "entries",
        "flags",
        "lines",
        "needs_host",
        "own_key",
        "state",
        "version",
    )
    at: int
    flags: int
    own_key: str
    state: dict[str, str]

    def __init__(self, lines: list[str], version: int, broadcast: Store) -> None:
        self.lines, self.version, self.broadcast = lines, version, broadcast
        self.entries: list[str] = []
        self.needs_host = False

    def key(self) -> str | None:
        return self.own_key or None

    def timestamp(self) -> int | None:
        return int(self.lines[self.at + _TIMESTAMP]) if self.flags & _HAS_TIMESTAMP else None

    def watermark(self) -> int | None:
        line = self.lines[self.at + _WATERMARK]
        return None if line == _NO_WATERMARK else int(line)

    def now(self) -> int:
        self.entries.append("13")
        return int(self.lines[self.at + _CLOCK])

    def origin(self) -> NoReturn:
        self._give_up()

    def get(self, name: str) -> Payload | None:
        return self.state.get(name)

    def put(self, name: str, value: str) -> None:
        self.state[name] = value
        self.entries.append(f"5\n{name}\n{value}")

    def delete(self, name: str) -> None:
        self.state.pop(name, None)
        self.entries.append(f"6\n{name}")

    def clear(self) -> None:
        self.state.clear()
        self.entries.append("7")

    def scan(self, prefix: str) -> list[tuple[str, Payload]]:
        return [entry for entry in sorted(self.state.items()) if entry[0].startswith(prefix)]

    def state_version(self) -> int:
        return self.version

    def register_timer(self, domain: int, time: int) -> None:
        self.entries.append(f"8\n1\n{time}" if domain else f"8\n0\n{time}")

    def delete_timer(self, domain: int, time: int) -> None:
        self.entries.append(f"9\n1\n{time}" if domain else f"9\n0\n{time}")

    def emit(self, record: Payload) -> None:
        self.entries.append("2\n" + (record if type(record) is str else self._line(record)))

    def emit_keyed(self, key: str, record: Payload) -> None:
        self.entries.append(f"3\n{key}\n{self._line(record)}")

    def emit_to(self, tag: str, record: Payload) -> None:
        self.entries.append(f"4\n{self._line(tag)}\n{self._line(record)}")

    def log(self, message: str) -> None:
        self.entries.append(f"10\n{self._line(message)}")

    def metric(self, kind: int, name: str, value: float) -> None:
        self.entries.append(f"14\n{kind}\n{self._line(name)}\n{value!r}")

    def _line(self, payload: Payload) -> str:
        try:
            text = payload.decode() if isinstance(payload, bytes) else payload
        except UnicodeDecodeError:
            self._give_up()
        return self._give_up() if "\n" in text else text

    def _give_up(self) -> NoReturn:
        self.needs_host = True
        raise _NeedsHost


def forecast(
    guest: Extractor | Mapper | Process, state_version: int, broadcast: Store, request: str
) -> str:
    batch = _Batch(request.split("\n"), state_version, broadcast)
    if isinstance(guest, Extractor):
        try:
            _extract(guest, batch)
        except (Exception, _NeedsHost):
            # Its records share one scope, so nothing after an open one would be used.
            batch.entries.append("1")
    else:
        _handle(guest, batch)
    batch.entries.append("")
    return valid_text("\n".join(batch.entries))


def _read_scope(lines: list[str], at: int) -> tuple[str, dict[str, str], int]:
    """The key, the state, and where the scope ends."""
    end = at + 2 + 2 * int(lines[at + 1])
    if end == at + 4:
        return lines[at], {lines[at + 2]: lines[at + 3]}, end
    return lines[at], dict(zip(lines[at + 2 : end : 2], lines[at + 3 : end : 2], strict=True)), end


def _handle(guest: Mapper | Process, batch: _Batch) -> None:
    lines, log, on_record = batch.lines, batch.entries.append, guest.on_record
    scopes: dict[str, tuple[str, dict[str, str]]] = {}
    at, end = _HEADER_LINES, len(lines) - 1
    while at < end:
        batch.at = start = at
        batch.flags = flags = _FLAGS[lines[at]]
        if flags & _HAS_SCOPE:
            key, state, at = _read_scope(lines, at + _EVENT_LINES)
            scopes[lines[start + _SCOPE]] = key, state
        else:
            key, state = scopes[lines[at + _SCOPE]]
            at += _EVENT_LINES
        batch.own_key, batch.state, batch.needs_host = key, state, False
        try:
            on_record(lines[start + _RECORD], flags & _IS_RIGHT != 0, batch)
            log("1" if batch.needs_host else "0")
        except (Exception, _NeedsHost):
            log("1")


def _extract(guest: Extractor, batch: _Batch) -> None:
    lines, log, calls = batch.lines, batch.entries.append, int(batch.lines[0])
    highest = int(lines[1]) if calls & _HAS_HIGHEST else None
    has_records, observes = not calls & _TICKS, calls & _OBSERVE and guest.observes
    punctuates, is_periodic = calls & _PUNCTUATED, calls & _PERIODIC
    batch.own_key, batch.state, second = _read_scope(lines, _HEADER_LINES + _EVENT_LINES)
    for at in [_HEADER_LINES, *range(second, len(lines) - 1, _EVENT_LINES)]:
        batch.at = at
        batch.flags = flags = _FLAGS[lines[at]]
        if has_records:
            record = guest.read(lines[at + _RECORD])
            time = guest.timestamp(record, batch.timestamp() if flags & _HAS_TIMESTAMP else None)
            if highest is None or time > highest:
                highest = time
            log(f"11\n{time}")
            if observes:
                guest.observe(record, time, batch)
            if punctuates and (watermark := guest.punctuated(record, time, batch)) is not None:
                log(f"12\n{watermark}")
        if is_periodic and (watermark := guest.periodic(highest, batch)) is not None:
            log(f"12\n{watermark}")
        if batch.needs_host:
            raise _NeedsHost
        log("0")
