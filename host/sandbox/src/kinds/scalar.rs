use std::sync::Arc;

use plimsoll_batch::Failure;
use plimsoll_json::{Value, excerpt, write_on_one_line};
use plimsoll_operators::process::Effects;
use plimsoll_time::Now;

use crate::Setup;
use crate::instance::{EventView, Instance};

/// A guest's scalar function, which SQL calls.
pub struct ScalarFunction {
    instance: Instance,
    result: Vec<u8>,
}

impl ScalarFunction {
    pub fn new(setup: Arc<Setup>) -> Self {
        Self { instance: Instance::new(setup), result: Vec::new() }
    }

    /// `arguments` is a JSON array. The result is one JSON value, on one line.
    pub fn evaluate(&mut self, arguments: &[u8], now: Now) -> Result<&[u8], Failure> {
        let computed = self.instance.stateless_event(
            EventView::at(now),
            &mut Effects::default(),
            |exports, caller| {
                let computed = caller.call(exports.evaluate, (arguments,))?;
                let allowance = &mut caller.store.data_mut().allowance;
                allowance.send(computed.len()).map_err(|violation| Failure::from(&violation))?;
                Ok(computed)
            },
        )?;
        let value = Value::parse(&computed).map_err(|error| {
            Failure::Bad(format!("the guest's result `{}` is {error}", excerpt(&computed)))
        })?;
        self.result.clear();
        write_on_one_line(&mut self.result, value);
        Ok(&self.result)
    }
}
