//! Flags a card that spends more in one spree than its payment's category allows.
//! A spree ends after ten minutes without a payment.

use std::time::Duration;

use plimsoll_sdk::{
    Broadcast, BroadcastContext, BroadcastState, Bytes, Config, Context, Domain, Guest, Metrics,
    Process, Result, Timer, Timestamp, ValueState,
};
use serde::{Deserialize, Serialize};

const QUIET: Duration = Duration::from_secs(600);
const LIMITS: BroadcastState<String, i64> = BroadcastState::new("limits");
/// The cents so far, and when the spree ends.
const SPREE: ValueState<(i64, Timestamp)> = ValueState::new("spree");

#[derive(Deserialize)]
struct Payment {
    at: Timestamp,
    category: String,
    cents: i64,
}

#[derive(Deserialize)]
struct Rule {
    category: String,
    limit: i64,
}

#[derive(Serialize)]
struct Alert {
    card: String,
    at: Timestamp,
    spent: i64,
    limit: i64,
}

struct Fraud;

impl Guest for Fraud {
    fn open(_: Config) -> Result<Self> {
        Ok(Self)
    }
}

impl Process for Fraud {
    type Record = Payment;

    fn on_record(&self, Payment { at, category, cents }: Payment, context: &mut Context) -> Result {
        let mut spent = cents;
        if let Some((before, end)) = SPREE.get(context)? {
            context.delete_timer(Domain::Event, end);
            spent += before;
        }
        SPREE.set(context, &(spent, at + QUIET))?;
        context.register_timer(Domain::Event, at + QUIET);
        match LIMITS.get(context, &category)? {
            None => context.emit_to("unrated", &Bytes(context.bytes().into())),
            Some(limit) if spent > limit => {
                context.count("alerts", 1);
                context.emit(&Alert { card: context.key()?, at, spent, limit })
            }
            Some(_) => Ok(()),
        }
    }

    fn on_timer(&self, _: Timer, context: &mut Context) -> Result {
        SPREE.clear(context);
        Ok(())
    }
}

impl Broadcast for Fraud {
    type Update = Rule;

    fn on_broadcast(&self, rule: Rule, context: &mut BroadcastContext) -> Result {
        LIMITS.insert(context, &rule.category, &rule.limit)
    }
}

plimsoll_sdk::export!(Fraud: Process + Broadcast);
