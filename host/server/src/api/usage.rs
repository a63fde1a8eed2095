//! `/v1/usage/days`.

use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::Name;
use crate::api::caller::Caller;
use crate::api::{QueryParams, on_cpu_share};
use crate::error::{Error, Result};
use crate::resources::KEPT_DAYS;
use crate::wire::{Scope, UsageDays};

const USUAL_DAYS: u16 = 31;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct DaysQuery {
    /// How many days, up to and including today. Default: 31.
    #[param(minimum = 1, maximum = 400)]
    days: Option<u16>,
    /// For the administrator: only this tenant. Default: all.
    tenant: Option<Name>,
}

/// The CPU time, records, memory and disk of the tenant and each of its jobs, by day in UTC. Scope: `read`.
#[utoipa::path(get, path = "/v1/usage/days", tag = "tenants", operation_id = "usage_by_day", params(DaysQuery),
    responses((status = 200, description = "As of now.", body = UsageDays)))]
pub(super) async fn days(
    caller: Caller,
    QueryParams(DaysQuery { days, tenant }): QueryParams<DaysQuery>,
) -> Result<Json<UsageDays>> {
    let tenants = match (caller.host(), tenant) {
        (Ok(host), None) => host.tenants(),
        (_, named) => vec![caller.tenant(Scope::Read, named)?],
    };
    let (own, count) = (caller.tenant(Scope::Read, None)?, days.unwrap_or(USUAL_DAYS));
    if !(1..=KEPT_DAYS).contains(&count) {
        let remedy = format!("choose from 1 to {KEPT_DAYS}, which is as many as the host keeps");
        return Err(Error::refused(format!("`days` cannot be {count}"), remedy));
    }
    let permit = own.throttle.lookups.clone().acquire_owned().await;
    on_cpu_share(&own, move || {
        let _permit = permit;
        let mut days: Vec<_> = tenants.iter().flat_map(|each| each.usage_by_day(count)).collect();
        days.sort_by(|a, b| a.day.cmp(&b.day));
        Ok(Json(UsageDays { days }))
    })
    .await
}
