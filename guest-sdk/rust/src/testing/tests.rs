use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Feed, Value, json};
use crate::{
    Broadcast, BroadcastContext, BroadcastState, Config, Context, Domain, Guest, ListState,
    Metrics, Process, Result, Scalar, Timer, Timestamp, ValueState, harness,
};

const NOTES: ListState<String> = ListState::new("notes");

struct Reminders;

impl Guest for Reminders {
    fn open(_: Config) -> Result<Self> {
        Ok(Self)
    }
}

impl Process for Reminders {
    type Record = (String, Timestamp);

    fn on_record(&self, (note, at): Self::Record, context: &mut Context) -> Result {
        NOTES.push(context, &note)?;
        context.register_timer(if note == "p" { Domain::Processing } else { Domain::Event }, at);
        context.emit_to("seen", &note)?;
        if note == "bad" { Err("bad".into()) } else { Ok(()) }
    }

    fn on_timer(&self, timer: Timer, context: &mut Context) -> Result {
        context.emit(&(
            context.key::<&str>()?,
            timer.time,
            NOTES.values(context)?,
            timer.input_ended,
        ))
    }
}

#[test]
fn timers_fire_by_time_and_key_and_a_failure_has_no_effects() -> Result {
    let (mut harness, time) = (harness!(Reminders: Process)?, Timestamp::from_millis);
    for (key, note, at) in [("b", "x", 5), ("a", "y", 5), ("a", "z", 9), ("c", "p", 7)] {
        assert!(harness.feed(Feed::new(&(note, at)).key(key))?.is_empty());
    }
    assert!(harness.feed(Feed::new(&("bad", 1)).key("a")).is_err());
    assert_eq!(harness.emitted.len(), 4);
    assert_eq!(
        harness.advance_watermark(time(8))?,
        [json!(["a", 5, ["y", "z"], false]), json!(["b", 5, ["x"], false])]
    );
    assert_eq!(harness.advance_clock(time(7))?, [json!(["c", 7, ["p"], false])]);
    assert_eq!(harness.finish()?, [json!(["a", 9, ["y", "z"], true])]);
    Ok(())
}

struct Echo<T>(PhantomData<T>);

impl<T: 'static> Guest for Echo<T> {
    fn open(_: Config) -> Result<Self> {
        Ok(Self(PhantomData))
    }
}

impl<T: DeserializeOwned + Serialize + 'static> Scalar for Echo<T> {
    type Arguments = T;
    type Output = T;

    fn evaluate(&self, arguments: T) -> Result<T> {
        Ok(arguments)
    }
}

/// The result, or the error.
fn echo<T: DeserializeOwned + Serialize + 'static>(arguments: Value) -> String {
    let result = harness!(Echo<T>: Scalar).and_then(|harness| harness.evaluate(arguments));
    result.map_or_else(|error| error.to_string(), |value| value.to_string())
}

#[test]
fn arguments_are_counted_and_a_wrong_one_is_named() {
    type Pair = (i64, Option<String>);
    assert_eq!(echo::<Pair>(json!([i64::MAX, null])), "[9223372036854775807,null]");
    assert_eq!(echo::<()>(json!([])), "null");
    assert_eq!(echo::<Vec<u8>>(json!([1, 2, 3])), "[1,2,3]");
    assert_eq!(echo::<Pair>(json!([1])), "it takes 2 arguments, but was given 1");
    assert_eq!(echo::<(u8,)>(json!([1, 2])), "it takes 1 argument, but was given 2");
    assert_eq!(echo::<()>(json!([1])), "it takes 0 arguments, but was given 1");
    assert_eq!(echo::<Pair>(json!([null, "a"])), "argument 1: invalid type: null, expected i64");
    assert!(echo::<Vec<u8>>(json!([1, "a"])).starts_with("argument 2: "));
    assert!(echo::<Option<f64>>(json!([1])).contains("must be a tuple"));
}

#[test]
fn a_result_cannot_hold_infinity() {
    assert_eq!(
        echo::<(Vec<Option<f32>>,)>(json!([[null, 1e300]])),
        "inf cannot be written as JSON"
    );
}

const PRICES: BroadcastState<String, i64> = BroadcastState::new("prices");
const TOTAL: ValueState<i64> = ValueState::new("total");

struct Priced;

impl Guest for Priced {
    fn open(_: Config) -> Result<Self> {
        Ok(Self)
    }
}

impl Process for Priced {
    type Record = (String,);

    fn on_record(&self, (item,): Self::Record, context: &mut Context) -> Result {
        let total = TOTAL.get(context)?.unwrap_or(0) + PRICES.get(context, &item)?.unwrap_or(0);
        context.register_timer(Domain::Event, Timestamp::from_millis(total));
        context.count("items", 1);
        TOTAL.set(context, &total)
    }
}

impl Broadcast for Priced {
    type Update = (String, i64);

    fn on_broadcast(&self, (item, price): Self::Update, context: &mut BroadcastContext) -> Result {
        PRICES.insert(context, &item, &price)?;
        if price < 0 { Err("negative".into()) } else { Ok(()) }
    }
}

#[test]
fn state_timers_and_metrics_can_be_read_and_all_keys_see_a_broadcast() -> Result {
    let mut harness = harness!(Priced: Process + Broadcast)?;
    harness.broadcast(Feed::new(&("tea", 3)))?;
    assert!(harness.broadcast(Feed::new(&("tea", -1))).is_err());
    for key in ["a", "a", "b"] {
        harness.feed(Feed::new(&("tea",)).key(key))?;
    }
    for (key, total) in [("a", Some(6)), ("b", Some(3)), ("c", None)] {
        assert_eq!(harness.inspect(key, |key| TOTAL.get(key))?, total);
    }
    assert_eq!(harness.timers("a", Domain::Event), [3, 6].map(Timestamp::from_millis));
    assert_eq!(harness.metrics, vec![("items".to_owned(), 1.0); 3]);
    Ok(())
}
