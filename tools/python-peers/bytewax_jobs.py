"""`bytewax_jobs.py JOB IN OUT INDEX`: one of two processes for `make bench ONLY=python`.

Bytewax has a watermark for each key and no timers in event time. So here a key's timer fires with
its first record that is two seconds past it, or at the end.
"""

import json
import sys
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from bytewax import operators
from bytewax.connectors.files import DirSink, DirSource
from bytewax.dataflow import Dataflow
from bytewax.operators import windowing
from bytewax.run import cli_main

Record = dict[str, Any]
Totals = tuple[int, int]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DELAY_MS = 2000


class Counting(operators.StatefulLogic[Record, str, None]):
    def __init__(self, _resumed: None) -> None:
        self.key, self.count, self.watermark = "", 0, 0
        self.timers: set[int] = set()

    def on_item(self, value: Record) -> tuple[Iterable[str], bool]:
        self.key, self.count = value["k"], self.count + 1
        self.watermark = max(self.watermark, value["ts"] - DELAY_MS)
        self.timers.update(value["set"])
        return [self.report("record", value["ts"]), *self.fire()], self.RETAIN

    def on_eof(self) -> tuple[Iterable[str], bool]:
        self.watermark = 2**63 - 1
        return self.fire(), self.DISCARD

    def snapshot(self) -> None:
        return None

    def fire(self) -> list[str]:
        due = sorted(time for time in self.timers if time <= self.watermark)
        self.timers.difference_update(due)
        return [self.report("timer", time) for time in due]

    def report(self, on: str, time: int) -> str:
        return json.dumps(
            {
                "on": on,
                "key": self.key,
                "ts": time,
                "watermark": self.watermark,
                "count": self.count,
            }
        )


def add(totals: Totals, record: Record) -> Totals:
    return totals[0] + 1, totals[1] + record["value"]


def describe(result: tuple[str, tuple[int, Totals]]) -> tuple[str, str]:
    key, (window, (count, total)) = result
    return key, json.dumps({"k": key, "window_start": window * 60_000, "n": count, "total": total})


def main(job: str, source: str, out: str, index: str) -> None:
    flow = Dataflow(job)
    lines = operators.input("read", flow, DirSource(Path(source), "events-*"))
    keyed = operators.key_on(
        "key", operators.map("parse", lines, json.loads), lambda record: record["k"]
    )
    if job == "extractor":
        # Nothing holds one file back for the other, so a shorter wait would make records late.
        clock = windowing.EventClock(
            lambda record: EPOCH + timedelta(milliseconds=record["ts"]), timedelta(hours=1)
        )
        minutes = windowing.TumblingWindower(timedelta(minutes=1), EPOCH)
        windows = windowing.fold_window(
            "add",
            keyed,
            clock,
            minutes,
            lambda: (0, 0),
            add,
            lambda a, b: (a[0] + b[0], a[1] + b[1]),
            ordered=False,
        )
        results = operators.map("describe", windows.down, describe)
    else:
        results = operators.stateful("count", keyed, Counting)
    operators.output("write", results, DirSink(Path(out), 2))
    cli_main(flow, process_id=int(index), addresses=["127.0.0.1:42101", "127.0.0.1:42102"])


if __name__ == "__main__":
    main(*sys.argv[1:])
