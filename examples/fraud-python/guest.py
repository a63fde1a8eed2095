"""Flags a card that spends more in one spree than its payment's category allows.

A spree ends after ten minutes without a payment.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

import plimsoll

QUIET = timedelta(minutes=10)


@dataclass
class Payment:
    at: datetime
    category: str
    cents: int


@dataclass
class Rule:
    category: str
    limit: int


@dataclass
class Spree:
    spent: int
    end: datetime


@plimsoll.process
class Fraud:
    limits = plimsoll.BroadcastState("limits", str, int)
    spree = plimsoll.ValueState("spree", Spree)

    def on_record(self, payment: Payment, context: plimsoll.Context) -> None:
        spent = payment.cents
        if before := self.spree.get():
            context.delete_timer(before.end)
            spent += before.spent
        self.spree.set(Spree(spent, payment.at + QUIET))
        context.register_timer(payment.at + QUIET)
        limit = self.limits.get(payment.category)
        if limit is None:
            context.emit_to("unrated", context.raw)
        elif spent > limit:
            context.count("alerts")
            alert = {"card": context.key, "at": context.timestamp_ms, "spent": spent}
            context.emit({**alert, "limit": limit})

    def on_timer(self) -> None:
        self.spree.clear()

    def on_broadcast(self, rule: Rule) -> None:
        self.limits[rule.category] = rule.limit
