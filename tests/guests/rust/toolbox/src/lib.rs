//! What the probes do not reach: a map, an extractor with state and a clock, two inputs, an aggregate
//! that cannot merge, and a source that follows a script.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use plimsoll_sdk::{
    Aggregate, Bytes, CoProcess, Config, Context, Domain, Extractor, Guest, Map, MapContext,
    Observer, Partition, Periodic, Result, Source, SourceContext, Stateful, Timer, Timestamp,
    ValueState, Window,
};
use serde::Deserialize;
use serde_json::{Value, json};

const SEEN: ValueState<i64> = ValueState::new("seen");
/// How the key's timers are to fail.
const TIMER_FAULT: ValueState<String> = ValueState::new("timer-fault");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Script {
    ts: Option<i64>,
    /// The map emits the record this often; once without it.
    copies: Option<u64>,
    /// The map gives the record this key.
    own_key: Option<Value>,
    /// The map emits these bytes instead.
    bytes: Option<Vec<u8>>,
    /// The map emits what it knows of the record instead.
    describe: bool,
    log: Option<String>,
    /// The function fails after it has had its effects.
    fail: Option<String>,
    set: Vec<i64>,
    pset: Vec<i64>,
    /// The process function stores the square root of this.
    root_of: Option<f64>,
    /// The map emits how many such records its instance has seen, which no sound guest would.
    count_globally: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Toolbox {
    /// The periodic watermark is the clock less this. Without it, it is the number of records seen.
    clock_lag: Option<u64>,
    /// Each timer registers itself again, this much later.
    repeat_after: Option<u64>,
    /// A timer at this time fails.
    bad_timer: Option<i64>,
    /// The map emits this instead, and the aggregate gives it as its result.
    echo: Option<Value>,
    /// An accumulator takes no more timestamps than this.
    most: Option<usize>,
    /// The window that starts here fails to give its result.
    bad_window: Option<i64>,
    /// For each of the source's partitions, what each poll does.
    polls: Vec<Vec<Poll>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Poll {
    /// Each is collected with the timestamp in its `at`. A number is a watermark.
    send: Vec<Value>,
    wait: u64,
    fail: bool,
}

impl Guest for Toolbox {
    const STATE_VERSION: u32 = 7;

    fn open(config: Config) -> Result<Self> {
        config.parse()
    }
}

fn finish(script: &Script, step: &str) -> Result {
    match script.fail.as_deref().and_then(|wanted| wanted.strip_prefix(step)) {
        Some(" panics") => panic!("{step} was asked to panic"),
        Some(_) => Err(format!("{step} was asked to fail").into()),
        None => Ok(()),
    }
}

impl Map for Toolbox {
    type Record = Script;

    fn map(&self, script: Script, context: &mut MapContext) -> Result {
        if let Some(message) = &script.log {
            context.log(message);
        }
        let record = if script.describe {
            let origin =
                context.origin().map(|origin| (origin.source, origin.partition, origin.offset));
            let mut parts =
                vec![json!(context.key::<Value>()?), json!(context.timestamp()), json!(origin)];
            let headers = context.origin().map(|origin| origin.headers);
            parts.extend(headers.filter(|all| !all.is_empty()).map(|all| json!(all)));
            json!(parts).to_string().into_bytes()
        } else if script.count_globally {
            static COUNT: AtomicU64 = AtomicU64::new(1);
            COUNT.fetch_add(1, Ordering::Relaxed).to_string().into_bytes()
        } else if let Some(echo) = &self.echo {
            echo.to_string().into_bytes()
        } else {
            script.bytes.clone().unwrap_or_else(|| context.bytes().to_vec())
        };
        let record = Bytes(record);
        for _ in 0..script.copies.unwrap_or(1) {
            match &script.own_key {
                Some(key) => context.emit_keyed(key, &record)?,
                None => context.emit(&record)?,
            }
        }
        finish(&script, "map")
    }
}

impl Extractor for Toolbox {
    type Record = Script;

    fn timestamp(&self, script: &Script, previous: Option<Timestamp>) -> Result<Timestamp> {
        Ok(script.ts.map(Timestamp::from_millis).or(previous).ok_or("no timestamp")?)
    }
}

impl Observer for Toolbox {
    fn observe(&self, script: &Script, _: Timestamp, partition: &mut Partition) -> Result {
        let seen = SEEN.get(partition)?.unwrap_or(0) + 1;
        SEEN.set(partition, &seen)?;
        finish(script, "observer")
    }
}

impl Periodic for Toolbox {
    fn watermark(&self, partition: &mut Partition) -> Result<Option<Timestamp>> {
        Ok(match self.clock_lag {
            Some(lag) => Some(partition.now() - Duration::from_millis(lag)),
            None => SEEN.get(partition)?.map(Timestamp::from_millis),
        })
    }
}

fn on_side(side: &str, script: &Script, context: &mut Context) -> Result {
    let seen = SEEN.get(context)?.unwrap_or(0) + 1;
    SEEN.set(context, &seen)?;
    for (domain, times) in [(Domain::Event, &script.set), (Domain::Processing, &script.pset)] {
        times.iter().for_each(|&time| context.register_timer(domain, Timestamp::from_millis(time)));
    }
    if let Some(fault) = script.fail.as_ref().filter(|fault| fault.starts_with("timer")) {
        TIMER_FAULT.set(context, fault)?;
    }
    if let Some(number) = script.root_of {
        ValueState::new("root").set(context, &number.sqrt())?;
    }
    context.emit(&json!([side, context.key::<Value>()?, seen, context.state_version()]))?;
    finish(script, "process")
}

impl CoProcess for Toolbox {
    type Left = Script;
    type Right = Script;

    fn on_left(&self, script: Script, context: &mut Context) -> Result {
        on_side("left", &script, context)
    }

    fn on_right(&self, script: Script, context: &mut Context) -> Result {
        on_side("right", &script, context)
    }

    fn on_timer(&self, timer: Timer, context: &mut Context) -> Result {
        let domain = if timer.domain == Domain::Event { "timer" } else { "ptimer" };
        context.emit(&json!([domain, timer.time, context.now(), timer.input_ended]))?;
        if let Some(later) = self.repeat_after {
            context.register_timer(timer.domain, timer.time + Duration::from_millis(later));
        }
        if self.bad_timer == Some(timer.time.as_millis()) {
            context.clear_state();
            return Err("the timer was asked to fail".into());
        }
        finish(&Script { fail: TIMER_FAULT.get(context)?, ..Script::default() }, "timer")
    }
}

impl Aggregate for Toolbox {
    type Record = Script;
    type Accumulator = Vec<Timestamp>;
    type Output = Value;

    fn add(&self, times: &mut Vec<Timestamp>, script: Script, time: Timestamp) -> Result {
        if self.most == Some(times.len()) {
            return Err("the accumulator is full".into());
        }
        times.push(time);
        finish(&script, "add")
    }

    fn result(&self, times: Vec<Timestamp>, window: &Window) -> Result<Value> {
        if self.bad_window == Some(window.start.as_millis()) {
            return Err("the window was asked to fail".into());
        }
        Ok(self.echo.clone().unwrap_or(json!(times)))
    }
}

impl Source for Toolbox {
    type Position = usize;

    fn poll(&self, next: &mut usize, context: &mut SourceContext) -> Result {
        let Some(poll) = self.polls[context.partition as usize].get(*next) else {
            context.end();
            return Ok(());
        };
        for item in &poll.send {
            match item.as_i64() {
                Some(watermark) => context.emit_watermark(Timestamp::from_millis(watermark)),
                None => context.collect(item, item["at"].as_i64().map(Timestamp::from_millis))?,
            }
        }
        context.poll_after(Duration::from_millis(poll.wait));
        *next += 1;
        if poll.fail { Err("the poll was asked to fail".into()) } else { Ok(()) }
    }
}

plimsoll_sdk::export!(
    Toolbox: Map,
    Toolbox: Extractor + Observer + Periodic,
    Toolbox: CoProcess,
    Toolbox: Aggregate,
    Toolbox: Source,
);
