//! The scalar functions that one step's expressions call, on one worker.

use std::cell::RefCell;

use plimsoll_batch::Failure;
use plimsoll_expr::Functions;
use plimsoll_sandbox::ScalarFunction;
use plimsoll_time::Now;

use crate::context::Context;

/// By their indices in the plan.
pub(super) struct Scalars(Vec<Option<RefCell<ScalarFunction>>>);

impl Scalars {
    pub fn new(context: &Context, step: usize) -> Self {
        let functions = context.shared.functions[step].iter().map(|setup| {
            Some(ScalarFunction::new(setup.as_ref()?.for_worker(step, context.worker)).into())
        });
        Self(functions.collect())
    }
}

impl Functions for Scalars {
    fn call(&self, index: usize, arguments: &[u8], now: Now) -> Result<Vec<u8>, Failure> {
        let function = self.0[index].as_ref().ok_or_else(|| {
            Failure::Fatal("it was not set up, which is a bug in Plimsoll".into())
        })?;
        function.borrow_mut().evaluate(arguments, now).map(Vec::from)
    }
}
