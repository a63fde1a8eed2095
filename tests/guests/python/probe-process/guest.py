"""Counts each key's records, sets and deletes the timers that they list, and reports each event."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import plimsoll
from plimsoll import Context, Domain

COUNT = plimsoll.ValueState("count", int)
# How many more event-time timers to set, each from the one before.
CHAIN = plimsoll.ValueState("chain", int)
CHAIN_STEP = 10


@dataclass
class Script:
    chain: int | None = None
    delete: Sequence[int] = field(default=(), metadata={"json": "del"})
    set: Sequence[int] = ()
    pdel: Sequence[int] = ()
    pset: Sequence[int] = ()
    side: bool = False
    clear: bool = False


def report(on: str, time: int | None, count: int, context: Context) -> None:
    watermark = context.watermark_ms
    context.emit({"on": on, "key": context.key, "ts": time, "watermark": watermark, "count": count})


@plimsoll.process
class Probe:
    def on_record(self, script: Script, context: Context) -> None:
        count = COUNT.get(0) + 1
        COUNT.set(count)
        if script.chain is not None:
            CHAIN.set(script.chain)
        for time in script.delete:
            context.delete_timer(time)
        for time in script.set:
            context.register_timer(time)
        for time in script.pdel:
            context.delete_timer(time, Domain.PROCESSING)
        for time in script.pset:
            context.register_timer(time, Domain.PROCESSING)
        report("record", context.timestamp_ms, count, context)
        if script.side:
            context.emit_to("side", context.raw)
        if script.clear:
            context.clear_state()

    def on_timer(self, timer: plimsoll.Timer, context: Context) -> None:
        is_event = timer.domain is Domain.EVENT
        report("timer" if is_event else "ptimer", timer.time_ms, COUNT.get(0), context)
        if is_event and (chain := CHAIN.get(0)) > 0:
            CHAIN.set(chain - 1)
            context.register_timer(timer.time_ms + CHAIN_STEP)
