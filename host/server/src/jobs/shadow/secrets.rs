//! A shadow takes a secret's new value at the same record as the live job.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use plimsoll_plan::SECRET_PREFIX;
use plimsoll_runtime::sha256;

use crate::jobs::HostedJob;
use crate::jobs::record::{LastFailure, ShadowRecord};
use crate::jobs::shadow::run::{CATCH_UP_WAIT, Outcome};
use crate::wire::{SecretUptake, Uptake};

/// Of the secrets among `variables`. `None` if there are none.
pub(super) fn digest_of_secrets(id: u64, variables: &BTreeMap<String, String>) -> Option<String> {
    let secrets: Vec<_> =
        variables.iter().filter(|(name, _)| name.starts_with(SECRET_PREFIX)).collect();
    (!secrets.is_empty()).then(|| sha256(format!("{id} {}", serde_json::json!(secrets)).as_bytes()))
}

impl ShadowRecord {
    /// An old value is not kept, so a shadow that still needs one cannot go on.
    pub(super) fn check_secrets(&self, variables: &BTreeMap<String, String>) -> Result<(), String> {
        match &self.secrets {
            Some(own) if Some(own) != digest_of_secrets(self.id, variables).as_ref() => Err(
                "a secret has changed before the shadow had caught up with the records that need the old value\n  deploy the shadow again".into(),
            ),
            _ => Ok(()),
        }
    }
}

impl HostedJob {
    /// Calls `swap`, which brings the secrets' present values to the live job. The shadow gets them at that point.
    pub(in crate::jobs) fn with_shadow_taking_secrets(
        self: &Arc<Self>,
        swap: impl FnOnce() -> Option<SecretUptake>,
    ) -> Option<SecretUptake> {
        let (record, shadow) = (self.record().shadow.clone(), self.state().shadow.clone());
        let Some((record, shadow)) = record.filter(|own| own.failure.is_none()).zip(shadow) else {
            return swap();
        };
        let values = self.tenant.secrets.variables(&record.version.spec.secrets);
        if record.check_secrets(&values).is_ok() {
            return swap();
        }
        shadow.log.hold();
        let swapped = swap();
        // The live job has refused this value, or an earlier one that the shadow would now get with it.
        let is_stale = self.record().failure.as_ref().is_some_and(LastFailure::is_of_stale_secret);
        if swapped.as_ref().map_or(is_stale, |own| own.outcome == Uptake::Refused) {
            shadow.log.release_hold();
            return swapped;
        }
        let until = Instant::now() + CATCH_UP_WAIT;
        self.await_checkpoint_of_rounds(&shadow.log, until);
        shadow.log.stop_at_swap();
        if let Some(Outcome::Held) = shadow.finish(until.saturating_duration_since(Instant::now()))
        {
            let digest = digest_of_secrets(record.id, &values);
            self.note(|own| own.shadow.iter_mut().for_each(|own| own.secrets = digest.clone()));
        }
        shadow.log.release_hold();
        self.settle_shadow();
        swapped
    }
}
