use plimsoll_sdk::{
    Action, Config, Domain, Guest, Result, Timer, Timestamp, Trigger, TriggerContext,
};
use serde::Deserialize;

#[derive(Deserialize)]
struct Reading {
    celsius: i64,
}

struct WhenHot;

impl Guest for WhenHot {
    fn open(_: Config) -> Result<Self> {
        Ok(Self)
    }
}

impl Trigger for WhenHot {
    type Record = Reading;

    fn on_record(
        &self,
        reading: Reading,
        _: Timestamp,
        window: &mut TriggerContext,
    ) -> Result<Action> {
        window.register_timer(Domain::Event, window.last_instant());
        Ok(if reading.celsius > 40 {
            Action::Fire
        } else {
            Action::Continue
        })
    }

    fn on_timer(&self, timer: Timer, window: &mut TriggerContext) -> Result<Action> {
        Ok(if timer.time == window.last_instant() {
            Action::Fire
        } else {
            Action::Continue
        })
    }
}

plimsoll_sdk::export!(WhenHot: Trigger);

#[test]
fn a_window_fires_when_hot_and_at_its_end() -> Result {
    use plimsoll_sdk::testing::{Feed, json};

    let mut harness = plimsoll_sdk::harness!(WhenHot: Trigger)?;
    for (celsius, action) in [(20, "continue"), (45, "fire")] {
        let minute = Timestamp::from_millis(0)..Timestamp::from_millis(60_000);
        let reading = Feed::new(&json!({"celsius": celsius}))
            .key("a")
            .in_window(minute);
        assert_eq!(harness.feed(reading)?, [action]);
    }
    assert_eq!(harness.finish()?, ["fire"]);
    Ok(())
}
