//! The secrets of a job's versions.

use crate::error::Error;
use crate::jobs::Spec;

#[derive(Default)]
pub(super) struct Secrets(plimsoll_runtime::Secrets);

impl Secrets {
    pub fn of<'a>(specs: impl Iterator<Item = &'a Spec>) -> Self {
        Self(plimsoll_runtime::Secrets::new(specs.flat_map(|spec| &spec.variables)))
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.hide(text)
    }

    pub fn hide_in(&self, mut error: Error) -> Error {
        let failure = &mut *error.failure;
        for text in [&mut failure.cause, &mut failure.remedy] {
            *text = self.hide(text);
        }
        error
    }
}
