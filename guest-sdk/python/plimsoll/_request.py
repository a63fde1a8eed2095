"""Reads a batch's request. `wit/batch/batch.wit` defines the encoding for interpreters."""

from collections.abc import Sequence
from typing import Any

from ._json import parse

OBSERVE, PUNCTUATED, PERIODIC, HAS_HIGHEST = 1, 2, 4, 8
IN_PROCESSING_TIME, INPUT_ENDED, HAS_RECORDS = 16, 32, 64
HAS_TIMESTAMP, IS_RIGHT, GOES_BY_CLOCK = 1, 2, 4
NO_TIME = -(2**63)
_MISSING, _INTEGER = 0, 4


class Request:
    def __init__(self, words: bytes, text: str) -> None:
        self._words, self._at = memoryview(words).cast("q"), 0
        self.lines = text.split("\n")
        self.call, self.options, self.rows, highest, *self.partition = self._take()
        self.highest = highest if self.options & HAS_HIGHEST else None
        self.flags, self.scopes, self.timestamps = self._column(), self._column(), self._column()
        self.watermarks, self.clocks, self.records = self._column(), self._column(), self._column()
        self.keys, self.saved = self._column(), self._column()
        self.windows = [self._column() for _ in range(4)]
        self._take()
        self.states: list[dict[str, str | int]] = parse(self.lines[self._take()[0]])

    def _take(self) -> Sequence[int]:
        start = self._at + 1
        self._at = start + self._words[self._at]
        return self._words[start : self._at]

    def _column(self) -> Sequence[int]:
        words = self._take()
        return [words[0]] * self.rows if len(words) == 1 else words

    def take_field(self) -> tuple[list[Any], Sequence[int] | None]:
        """The next field's values, and their rows unless every row has one."""
        [tag] = self._take()
        if tag == _INTEGER:
            return list(self._column()), None
        words = self._take()
        if tag == _MISSING:
            return [], ()
        values = parse(self.lines[words[0]])
        return values, None if len(values) == self.rows else words[1:]
