//! `/v1/secrets`. No route gives a value back.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use plimsoll_shares::lock;
use serde_json::json;

use crate::Name;
use crate::api::caller::Caller;
use crate::api::{PathParams, QueryParams, TenantQuery, body, on_cpu_share};
use crate::error::{Error, Result};
use crate::resources::MAX_SECRET;
use crate::tenants::Tenant;
use crate::wire::{Scope, SecretChange, SecretList, Uptake};

fn users(tenant: &Tenant, secret: &str) -> Vec<Name> {
    let jobs = tenant.jobs().into_iter().filter(|job| job.uses_secret(secret));
    jobs.map(|job| job.name.clone()).collect()
}

/// The names of the tenant's secrets, and the jobs that use each. Scope: `read`.
#[utoipa::path(get, path = "/v1/secrets", tag = "secrets", operation_id = "list_secrets", params(TenantQuery),
    responses((status = 200, description = "By name.", body = SecretList)))]
pub(super) async fn list(
    caller: Caller,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<Json<SecretList>> {
    let tenant = caller.tenant(Scope::Read, query.tenant)?;
    on_cpu_share(&tenant.clone(), move || {
        Ok(Json(SecretList { secrets: tenant.resources.secrets.list(|name| users(&tenant, name)) }))
    })
    .await
}

/// Stores a secret, and brings it to the running jobs that use it. Scope: `deploy`.
#[utoipa::path(put, path = "/v1/secrets/{secret}", tag = "secrets", operation_id = "set_secret",
    params(("secret" = Name, Path), TenantQuery),
    request_body(content = String, content_type = "text/plain", description = "The value, exactly."),
    responses((status = 200, description = "It is on disk, even if a job could not take it.", body = SecretChange)))]
pub(super) async fn set(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(query): QueryParams<TenantQuery>,
    body: Body,
) -> Result<Json<SecretChange>> {
    let (tenant, actor) = (caller.tenant(Scope::Deploy, query.tenant)?, caller.actor());
    let value = body::read(&tenant, body, MAX_SECRET, "store a shorter value").await?.bytes;
    let value = String::from_utf8(value).ok().filter(|value| !value.contains('\0'));
    let value = value.ok_or_else(|| {
        Error::refused("the value is not UTF-8 text, or has a zero byte", "store it in Base64")
    })?;
    if value.is_empty() {
        return Err(Error::refused(
            "the value is empty",
            "give it on standard input, or as the body",
        ));
    }
    let changed = tenant.command(move |tenant| {
        let _changing = plimsoll_shares::lock(&tenant.resources.secrets.changing);
        tenant.resources.check_still_wanted()?;
        tenant.resources.secrets.set(&name, value, &actor)?;
        tenant.resources.audit(&actor, "set_secret", json!({"secret": name}));
        let jobs = tenant.jobs();
        jobs.iter().for_each(|job| job.hide_new_secrets());
        let jobs: Vec<_> = jobs.iter().filter_map(|job| job.take_secret(name.as_str())).collect();
        for uptake in jobs.iter().filter(|uptake| uptake.outcome != Uptake::AtNextStart) {
            let facts = json!({"secret": name, "job": uptake.job, "outcome": uptake.outcome});
            tenant.resources.audit(&actor, "swap_secret", facts);
        }
        Ok(SecretChange { name, jobs })
    });
    changed.await.map(Json)
}

/// Deletes a secret that no job uses. Scope: `deploy`.
#[utoipa::path(delete, path = "/v1/secrets/{secret}", tag = "secrets", operation_id = "remove_secret",
    params(("secret" = Name, Path), TenantQuery), responses((status = 204, description = "It is gone.")))]
pub(super) async fn remove(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<StatusCode> {
    let (tenant, actor) = (caller.tenant(Scope::Deploy, query.tenant)?, caller.actor());
    let removed = tenant.command(move |tenant| {
        // A deploy that is under way is either among the users, or finds the secret gone.
        let _admitting = lock(&tenant.resources.admitting);
        tenant.resources.check_still_wanted()?;
        let users: Vec<_> = users(tenant, name.as_str()).iter().map(Name::to_string).collect();
        if !users.is_empty() {
            return Err(Error::conflict(
                format!("the secret `{name}` is in use by `{}`", users.join("`, `")),
                "remove those jobs first, or deploy versions that do not use it",
            ));
        }
        tenant.resources.secrets.remove(&name)?;
        tenant.resources.audit(&actor, "remove_secret", json!({"secret": name}));
        Ok(StatusCode::NO_CONTENT)
    });
    removed.await
}
