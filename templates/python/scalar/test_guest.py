from guest import feel
from plimsoll.testing import Harness


def test_a_reading_is_hot_mild_or_not_known():
    harness = Harness(feel, {"hot_above": 25})
    assert harness.evaluate(25.5) == "hot"
    assert harness.evaluate(25) == "mild"
    assert harness.evaluate(None) is None
