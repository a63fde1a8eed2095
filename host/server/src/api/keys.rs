//! `/v1/jobs/{job}/steps/{step}/state`.

use axum::Json;
use plimsoll_json::excerpt;
use plimsoll_runtime::KeyLookup;
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use crate::Name;
use crate::api::caller::Caller;
use crate::api::{PathParams, QueryParams, on_cpu_share};
use crate::error::Result;
use crate::log::JobLog;
use crate::wire::{KeyState, Scope};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct KeyQuery {
    /// Text, or JSON such as `7` or `["a",7]`. Default: `null`, the key of a step that has no `key`.
    key: Option<String>,
    /// For the administrator: whose job is meant.
    tenant: Option<Name>,
}

/// What a step holds for one key: its state, open windows and timers. Scope: `read`.
#[utoipa::path(get, path = "/v1/jobs/{job}/steps/{step}/state", tag = "jobs", operation_id = "key_state",
    params(("job" = Name, Path), ("step" = String, Path), KeyQuery),
    responses((status = 200, description = "As of now, or of the newest checkpoint if the job does not run.", body = KeyState)))]
pub(super) async fn get(
    caller: Caller,
    PathParams((name, step)): PathParams<(Name, String)>,
    QueryParams(KeyQuery { key, tenant }): QueryParams<KeyQuery>,
) -> Result<Json<KeyState>> {
    let (tenant, actor) = (caller.tenant(Scope::Read, tenant)?, caller.actor());
    let (job, resources) = (tenant.job(&name)?, tenant.resources.clone());
    let permit = tenant.throttle.lookups.clone().acquire_owned().await;
    on_cpu_share(&tenant, move || {
        let (_permit, key) = (permit, key.as_deref().unwrap_or("null"));
        let state = job.get(&KeyLookup { step: &step, key })?;
        let facts = json!({"job": name, "step": step, "key": excerpt(job.hide(key).as_bytes())});
        plimsoll_shares::aside(|| resources.audit(&actor, "get", facts));
        Ok(Json(state))
    })
    .await
}
