//! The replication slots that a job leaves in databases.

use plimsoll_plan::Plan;
use tracing::warn;

use crate::jobs::record::secrets_of;
use crate::jobs::{HostedJob, load};
use crate::log::OPERATOR;

/// Drops the slots of a version that has stopped, apart from those that its successor has too. Returns a note for each that stays.
pub(crate) type SlotDropper<'a> = Box<dyn FnOnce(Option<&Plan>) -> Vec<String> + 'a>;

impl HostedJob {
    /// Call this while the current version's checkpoints are still there.
    pub fn slot_dropper(&self) -> SlotDropper<'_> {
        let manifest = self.state().manifest.clone().filter(|manifest| manifest.reads_tables());
        let version = self.state().record.current().cloned();
        Box::new(move |successor| {
            let Some((manifest, version)) = manifest.zip(version) else { return Vec::new() };
            let failures: Vec<String> = match load::load(&self.tenant, &self.name, &version.spec) {
                Ok(loaded) => {
                    let problems =
                        manifest.drop_slots(&loaded.job, successor, &load::patience(&self.tenant));
                    problems.iter().map(ToString::to_string).collect()
                }
                Err(error) => {
                    let remedy = "find them in `pg_replication_slots`, and drop them";
                    vec![format!(
                        "cannot drop its replication slots; {remedy}: {}",
                        error.in_words()
                    )]
                }
            };
            let secrets = secrets_of(&self.tenant, [&version.spec]);
            let notes: Vec<_> =
                failures.iter().map(|failure| secrets.hide(failure).to_string()).collect();
            notes.iter().for_each(|note| warn!(target: OPERATOR, parent: &self.span, "{note}"));
            notes
        })
    }
}
