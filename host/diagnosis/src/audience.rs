//! Who reads a diagnosis, and so what a remedy can ask for.

use plimsoll_plan::Plan;

#[derive(Clone, Copy)]
pub struct Audience {
    /// A hosted job is changed by a deploy, and any other by running it again.
    pub is_hosted: bool,
    /// The console has buttons where the command has flags.
    pub is_page: bool,
}

impl Audience {
    /// Whoever watches the standard error of `run`.
    pub const RUN: Self = Self { is_hosted: false, is_page: false };

    /// Only a host's page has controls.
    pub fn has_buttons(self) -> bool {
        self.is_hosted && self.is_page
    }

    /// How to make a change to the job file, such as "set `idle_after` on step `timed`".
    pub(crate) fn edit(self, change: &str) -> String {
        match self.has_buttons() {
            true => format!("press “Deploy a new version” and {change}"),
            false => change.into(),
        }
    }

    /// As [`edit`](Self::edit), for a change that does not help while the watermark stays where it is.
    pub(crate) fn edit_and_start_over(self, change: &str, plan: &Plan) -> String {
        match self.has_buttons() {
            true => format!("press “Deploy a new version”, {change}, and {}", tick(plan)),
            false => format!("{change}. Then {}", self.start_time_over(plan)),
        }
    }

    pub(crate) fn start_time_over(self, plan: &Plan) -> String {
        match (self.is_hosted, plan.is_live) {
            _ if self.has_buttons() => self.edit(tick(plan)),
            (true, true) => "deploy with `--reset-watermarks`".into(),
            (true, false) => "deploy with `--fresh`".into(),
            (false, true) => {
                "run again, with `--reset-watermarks` if the job keeps checkpoints".into()
            }
            (false, false) => "run again".into(),
        }
    }
}

/// Files that have been read once are read again only by a fresh start.
fn tick(plan: &Plan) -> &'static str {
    match plan.is_live {
        true => "tick “Reset watermarks” under “Advanced”",
        false => "tick “Start fresh” under “Advanced”",
    }
}
