use std::sync::Arc;

use plimsoll_batch::Failure;
use plimsoll_json::excerpt;
use plimsoll_operators::process::{Effects, KeyState};
use plimsoll_operators::window::{self, Action, TriggerEvent};
use plimsoll_time::{Domain, Now, Window};

use crate::Setup;
use crate::instance::{EventView, Instance};

/// A guest's trigger.
pub struct TriggerFunction {
    instance: Instance,
}

impl TriggerFunction {
    pub fn new(setup: Arc<Setup>) -> Self {
        Self { instance: Instance::new(setup) }
    }

    fn merged(&mut self, name: &[u8], values: [&[u8]; 2], now: Now) -> Result<Vec<u8>, Failure> {
        self.instance.stateless_event(EventView::at(now), &mut Effects::default(), |exports, caller| {
            if exports.merge_trigger_state.is_none() {
                return Err(Failure::Bad(format!(
                    "it joins two sessions that both have the state `{}`, and the trigger lacks `merge`",
                    excerpt(name)
                )));
            }
            caller.store.data_mut().allowance.in_event = false;
            let merged = caller.call(exports.merge_trigger_state, (name, values[0], values[1]))?;
            caller.store.data_mut().allowance.send(merged.len()).map_err(|violation| Failure::from(&violation))?;
            Ok(merged)
        })
    }
}

impl window::TriggerFunction for TriggerFunction {
    fn call(
        &mut self,
        event: TriggerEvent,
        window: Window,
        now: Now,
        state: &mut KeyState,
        effects: &mut Effects,
    ) -> Result<Action, Failure> {
        let view = match event {
            TriggerEvent::Record(record, _) => EventView::grouped(record, now),
            TriggerEvent::Timer { key, time, domain } => EventView {
                key: Some(key),
                timestamp: (domain == Domain::Event).then_some(time),
                ..EventView::at(now)
            },
        };
        let (start, end) = (window.start.0, window.end.0);
        let called = self.instance.event(view, state, effects, |exports, caller| match event {
            TriggerEvent::Record(record, time) => {
                caller.call(exports.trigger_on_record, (record.bytes, time.0, start, end))
            }
            TriggerEvent::Timer { time, domain, .. } => caller.call(
                exports.trigger_on_timer,
                (time.0, domain.into(), now.input_ended, start, end),
            ),
        });
        called.map(|(action, _)| action.into())
    }

    fn merge(&mut self, earlier: &mut KeyState, later: &KeyState, now: Now) -> Result<(), Failure> {
        if earlier.is_empty() {
            earlier.version = later.version;
        }
        for (name, value) in later.entries() {
            let merged =
                earlier.get(name).map(|own| self.merged(name, [own, value], now)).transpose()?;
            earlier.set(name, Some(merged.as_deref().unwrap_or(value)));
        }
        Ok(())
    }
}
