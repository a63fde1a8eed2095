"""The timestamp is `ts`. The punctuated watermark is `wm`, and the periodic one is the highest
timestamp less `config.lag`."""

from dataclasses import dataclass

import plimsoll


@dataclass
class Record:
    ts: int
    wm: int | None


@plimsoll.extractor
@dataclass
class Probe:
    lag: int = 0

    def timestamp(self, record: Record) -> int:
        return record.ts

    def watermark_after(self, record: Record) -> int | None:
        return record.wm

    def watermark(self, partition: plimsoll.Partition) -> int | None:
        highest = partition.highest_ms
        return None if highest is None else highest - self.lag
