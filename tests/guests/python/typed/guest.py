"""tests/languages/batches.rs says what these functions do."""

from dataclasses import dataclass, field

import plimsoll


@dataclass
class Record:
    whole: int | None
    part: float = 0
    word: str = ""
    is_set: bool = field(default=False, metadata={"json": "flag"})
    items: list[int] = field(default_factory=list)
    single: float = 0


@dataclass
class Timed:
    ts: int


@plimsoll.mapper
class Typed:
    def map(self, record: Record, context: plimsoll.MapContext) -> None:
        if record.word == "raw":
            return context.emit(context.raw)
        thousandths = int((record.part + record.single) * 1000)
        context.emit([record.whole, thousandths, record.word, record.is_set, sum(record.items)])


@plimsoll.source
class Polling:
    def poll(self, position: int | None, context: plimsoll.SourceContext) -> int:
        polls = position or 0
        for number in range(polls * 10, (polls + 1) * 10):
            context.collect(number, None if number % 2 else number)
        context.emit_watermark(polls)
        if polls == 99:
            context.end()
        return polls + 1


@plimsoll.mapper
class Doubling:
    def map_batch(self, batch: plimsoll.Batch[Record]) -> list[Timed | None]:
        return [Timed(each.whole * 2) if each.whole and each.whole % 2 else None for each in batch]


@plimsoll.extractor
class Stamping:
    def timestamp_batch(self, batch: plimsoll.Batch[Timed]) -> list[int]:
        return [ts + 1 for ts in batch.column("ts")]

    def watermark_after(self, record: Timed) -> int | None:
        return record.ts if record.ts % 100 == 2 else None


@plimsoll.scalar
class Adding:
    def evaluate_batch(self, lefts: list[int], rights: list[int]) -> list[int]:
        return [left + right for left, right in zip(lefts, rights, strict=True)]
