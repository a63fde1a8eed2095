"""`pyflink_jobs.py JOB IN OUT`: the jobs of `make bench ONLY=python` in PyFlink's DataStream API.

A watermark generator cannot be written in Python, so the watermarks are bounded.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pyflink.common import Configuration, Duration, Encoder, Time, Types, WatermarkStrategy
from pyflink.common.watermark_strategy import TimestampAssigner
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.datastream.connectors.file_system import FileSink, FileSource, StreamFormat
from pyflink.datastream.functions import (
    AggregateFunction,
    KeyedProcessFunction,
    ProcessWindowFunction,
)
from pyflink.datastream.state import ValueStateDescriptor
from pyflink.datastream.window import TumblingEventTimeWindows

Record = dict[str, Any]
Totals = tuple[int, int]


class Stamp(TimestampAssigner):
    def extract_timestamp(self, value: Record, record_timestamp: int) -> int:
        return int(value["ts"])


class Adding(AggregateFunction):
    def create_accumulator(self) -> Totals:
        return 0, 0

    def add(self, value: Record, accumulator: Totals) -> Totals:
        return accumulator[0] + 1, accumulator[1] + value["value"]

    def get_result(self, accumulator: Totals) -> Totals:
        return accumulator

    def merge(self, acc_a: Totals, acc_b: Totals) -> Totals:
        return acc_a[0] + acc_b[0], acc_a[1] + acc_b[1]


class Describing(ProcessWindowFunction):
    def process(self, key: str, context: Any, elements: Iterable[Totals]) -> Iterator[str]:
        for count, total in elements:
            yield json.dumps(
                {"k": key, "window_start": context.window().start, "n": count, "total": total}
            )


class Counting(KeyedProcessFunction):
    def open(self, runtime_context: Any) -> None:
        self.count = runtime_context.get_state(ValueStateDescriptor("count", Types.LONG()))

    def process_element(self, value: Record, ctx: Any) -> Iterator[str]:
        count = (self.count.value() or 0) + 1
        self.count.update(count)
        for time in value["set"]:
            ctx.timer_service().register_event_time_timer(time)
        yield report("record", ctx, count)

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[str]:
        yield report("timer", ctx, self.count.value())


def report(on: str, context: Any, count: int) -> str:
    key, watermark = context.get_current_key(), context.timer_service().current_watermark()
    return json.dumps(
        {"on": on, "key": key, "ts": context.timestamp(), "watermark": watermark, "count": count}
    )


def main(job: str, source: str, out: str) -> None:
    # The default keeps the state of only 1,000 keys in the Python worker.
    settings = Configuration().set_string("python.state.cache-size", "100000")
    environment = StreamExecutionEnvironment.get_execution_environment(
        settings.set_string("python.fn-execution.bundle.size", "100000")
    )
    environment.set_parallelism(2)
    environment.set_python_executable(sys.executable)
    files = FileSource.for_record_stream_format(
        StreamFormat.text_line_format(), *map(str, Path(source).glob("events-*"))
    )
    lines = environment.from_source(files.build(), WatermarkStrategy.no_watermarks(), "events")
    bounded = WatermarkStrategy.for_bounded_out_of_orderness(Duration.of_seconds(2))
    timed = lines.map(json.loads).assign_timestamps_and_watermarks(
        bounded.with_timestamp_assigner(Stamp())
    )
    keyed = timed.key_by(lambda record: record["k"], Types.STRING())
    if job == "extractor":
        windows = keyed.window(TumblingEventTimeWindows.of(Time.minutes(1)))
        results = windows.aggregate(
            Adding(), Describing(), Types.TUPLE([Types.LONG(), Types.LONG()]), Types.STRING()
        )
    else:
        results = keyed.process(Counting(), Types.STRING())
    results.sink_to(FileSink.for_row_format(out, Encoder.simple_string_encoder()).build())
    environment.execute()


if __name__ == "__main__":
    main(*sys.argv[1:])
