//! A step of expressions, with the scalar functions that they call.

use std::cell::RefCell;

use plimsoll_core::{Duration, Failure, Now, Operator, Output, Record};
use plimsoll_expr::{Functions, Select, Selector};
use plimsoll_sandbox::ScalarFunction;

use crate::context::Context;
use crate::stream::{FieldWatch, pace};

pub(super) struct Selecting {
    selector: Selector<Scalars>,
    watch: Option<Box<FieldWatch>>,
}

/// By their indices in the plan.
struct Scalars(Vec<Option<RefCell<ScalarFunction>>>);

impl Functions for Scalars {
    fn call(&self, index: usize, arguments: &[u8], now: Now) -> Result<Vec<u8>, Failure> {
        let function = self.0[index].as_ref().ok_or_else(|| {
            Failure::Fatal("it was not set up, which is a bug in Plimsoll".into())
        })?;
        function.borrow_mut().evaluate(arguments, now).map(Vec::from)
    }
}

impl Selecting {
    pub fn new(context: &Context, step: usize, select: &Select) -> Self {
        let setups = context.shared.functions[step].iter();
        let scalars = setups.map(|setup| {
            Some(ScalarFunction::new(setup.as_ref()?.for_worker(step, context.worker)).into())
        });
        let most_bytes = context.plan().limits.record.0;
        let mut selector =
            Selector::new(select, Scalars(scalars.collect()), pace(context), most_bytes);
        let watch =
            FieldWatch::of_expressions(context, step, select.expressions(), selector.scanner());
        Self { selector, watch: Some(watch) }
    }
}

impl Operator for Selecting {
    #[inline]
    fn handle_record(
        &mut self,
        record: &Record,
        now: Now,
        out: &mut dyn Output,
    ) -> Result<(), Failure> {
        let outcome = self.selector.handle_record(record, now, out);
        self.watch.take_if(|watch| {
            let has_passed = self.selector.results() > 0;
            let scanner = self.selector.scanner();
            // A failure may have cut the scan short.
            (outcome.is_ok() || scanner.scan(record.bytes).is_ok())
                && watch.look(record.bytes, scanner, has_passed || outcome.is_err())
        });
        outcome
    }

    fn watermark_lag(&self) -> Duration {
        self.selector.watermark_lag()
    }
}
