from guest import WhenHot
from plimsoll import Action
from plimsoll.testing import Harness


def test_a_window_fires_when_hot_and_at_its_end():
    harness = Harness(WhenHot)
    assert harness.feed({"celsius": 20}, key="a", window=(0, 60_000)) == [Action.CONTINUE]
    assert harness.feed({"celsius": 45}, key="a", window=(0, 60_000)) == [Action.FIRE]
    assert harness.finish() == [Action.FIRE]
