from dataclasses import dataclass
from datetime import datetime

import plimsoll
from plimsoll import Action


@dataclass
class Reading:
    celsius: int


@plimsoll.trigger
class WhenHot:
    def on_record(
        self, reading: Reading, time: datetime, window: plimsoll.TriggerContext
    ) -> Action:
        window.register_timer(window.last_instant)
        return Action.FIRE if reading.celsius > 40 else Action.CONTINUE

    def on_timer(self, timer: plimsoll.Timer, window: plimsoll.TriggerContext) -> Action:
        return Action.FIRE if timer.time == window.last_instant else Action.CONTINUE
