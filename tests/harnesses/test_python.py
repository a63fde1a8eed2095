from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime

import pytest

import plimsoll
from plimsoll import Domain
from plimsoll.testing import Harness


@plimsoll.process
class Reminders:
    notes = plimsoll.ListState("notes", str)

    def on_record(self, record, context):
        self.notes.append(record["note"])
        context.register_timer(record["at"], Domain(record.get("domain", 0)))
        context.emit_to("seen", context.raw)
        if record["note"] == "bad":
            raise ValueError("bad")

    def on_timer(self, timer, context):
        context.emit([context.key, timer.time_ms, list(self.notes), timer.input_ended])


def test_timers_fire_by_time_and_key_and_a_failure_has_no_effects():
    harness = Harness(Reminders)
    harness.feed({"note": "x", "at": 5}, key="b")
    harness.feed({"note": "y", "at": 5}, key="a")
    harness.feed({"note": "z", "at": 9}, key="a")
    harness.feed({"note": "p", "at": 7, "domain": 1}, key="c")
    with pytest.raises(ValueError, match="bad"):
        harness.feed({"note": "bad", "at": 1}, key="a")
    assert [each.tag for each in harness.emitted] == ["seen"] * 4
    assert harness.advance_watermark(8) == [["a", 5, ["y", "z"], False], ["b", 5, ["x"], False]]
    assert harness.advance_clock(7) == [["c", 7, ["p"], False]]
    assert harness.finish() == [["a", 9, ["y", "z"], True]]


@dataclass
class Tally:
    seen: Counter[int] = field(default_factory=Counter)
    adds: int = field(default=0, init=False)


def tally_with(create, add):
    methods = {"create": create, "add": add, "result": lambda self, accumulator: accumulator}
    harness = Harness(plimsoll.aggregate(type("Made", (), methods)))
    for _ in range(3):
        harness.feed(7)
    return harness.fire()


def test_an_annotated_accumulator_comes_back_whole():
    def add(self, tally: Tally, number):
        tally.seen[number] += 1
        tally.adds += 1

    assert tally_with(lambda self: Tally(), add) == [{"seen": {"7": 3}, "adds": 3}]


@pytest.mark.parametrize("lossy", [{7: 1}, [{"a": {7}}], (Tally(),)])
def test_an_accumulator_that_would_change_its_type_is_refused(lossy):
    with pytest.raises(TypeError, match="would not come back"):
        tally_with(lambda self: {}, lambda self, accumulator, number: lossy)


def test_records_that_would_go_nowhere_are_refused():
    def yields(self, record, context):
        yield record

    with pytest.raises(TypeError, match="cannot yield"):
        plimsoll.mapper(type("Made", (), {"map": yields}))
    returns = plimsoll.mapper(type("Made", (), {"map": lambda self, record, context: record}))
    with pytest.raises(TypeError, match="goes nowhere"):
        Harness(returns).feed({})
    forgets = plimsoll.source(type("Made", (), {"poll": lambda self, position, context: None}))
    with pytest.raises(TypeError, match="must return the next position"):
        Harness(forgets).poll()


def test_half_a_surrogate_pair_is_passed_on():
    echo = plimsoll.mapper(type("Made", (), {"map": lambda self, record, to: to.emit(record)}))
    assert Harness(echo).feed("\ud83d") == ["\ud83d"]


@plimsoll.scalar
def later(day: date, at: datetime | None = None, *, years: int = 1):
    return [day.replace(year=day.year + years), at and at.hour]


@plimsoll.scalar
@dataclass
class Total:
    scale: float = 1

    def evaluate(self, first: int, *others: float):
        return (first + sum(others)) * self.scale


def test_a_scalar_takes_its_config_and_annotated_arguments():
    harness = Harness(later, {"years": 2})
    assert harness.evaluate("2025-06-01", "2025-06-01T09:00:00Z") == ["2027-06-01", 9]
    assert harness.evaluate(date(2025, 6, 1)) == ["2027-06-01", None]
    assert Harness(Total).evaluate(2**63 - 2, 1) == 2**63 - 1
    with pytest.raises(ValueError, match="`day` is not known; later takes years"):
        Harness(later, {"day": 1})


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (later, [], "it takes 1 to 2 arguments, but was given 0"),
        (later, [1, 2, 3], "it takes 1 to 2 arguments, but was given 3"),
        (later, [None], "argument 1: expected a date"),
        (Total, [], "it takes at least 1 argument, but"),
        (Total, [1, 2, "3"], "argument 3: expected a number"),
        (Total, [1, 1e308, 1e308], "not JSON compliant"),
    ],
)
def test_a_wrong_call_of_a_scalar_is_explained(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        Harness(function).evaluate(*arguments)


@plimsoll.process
class Priced:
    prices = plimsoll.BroadcastState("prices", str, int)
    total = plimsoll.ValueState("total", int)

    def on_record(self, item, context):
        self.total.set(self.total.get(0) + self.prices[item])
        context.register_timer(self.total.get())
        context.count("items")

    def on_timer(self):
        self.total.clear()

    def on_broadcast(self, rule):
        self.prices[rule[0]] = rule[1]
        if rule[1] < 0:
            raise ValueError("negative")


def test_state_timers_and_metrics_can_be_read_and_all_keys_see_a_broadcast():
    harness = Harness(Priced)
    harness.broadcast(["tea", 3])
    with pytest.raises(ValueError, match="negative"):
        harness.broadcast(["tea", -1])
    for key in "aab":
        harness.feed("tea", key=key)
    assert [harness.inspect(key, Priced.total.get) for key in "abc"] == [6, 3, None]
    assert [time.microsecond for time in harness.timers("a")] == [3000, 6000]
    assert harness.metrics == [("items", 1)] * 3
