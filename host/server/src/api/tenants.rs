//! `/v1/tenants`, for the administrator, and `/v1/usage`.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use utoipa::IntoParams;

use crate::Name;
use crate::api::caller::Caller;
use crate::api::{PathParams, QueryParams, TenantQuery, blocking, body};
use crate::audit::Actor;
use crate::error::Result;
use crate::tenants::Tenant;
use crate::wire::{NewTenant, NewToken, Scope, Settings, TenantList, TenantStatus, TenantUsage};

/// What the tenant uses, against its ceilings. Scope: `read`.
#[utoipa::path(get, path = "/v1/usage", tag = "tenants", params(TenantQuery),
    responses((status = 200, description = "As of now.", body = TenantUsage)))]
pub(super) async fn usage(
    caller: Caller,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<Json<TenantUsage>> {
    let tenant = caller.tenant(Scope::Read, query.tenant)?;
    Ok(Json(TenantUsage { tenant: tenant.name.clone(), ceilings: tenant.ceilings() }))
}

/// All tenants, with what they were given and what they use. For the administrator.
#[utoipa::path(get, path = "/v1/tenants", tag = "tenants", operation_id = "list_tenants",
    responses((status = 200, description = "By name.", body = TenantList)))]
pub(super) async fn list(caller: Caller) -> Result<Json<TenantList>> {
    let tenants = caller.host()?.tenants();
    Ok(Json(TenantList {
        tenants: tenants
            .iter()
            .filter(|tenant| !tenant.is_admin())
            .map(|tenant| tenant.status())
            .collect(),
    }))
}

/// Adds a tenant. For the administrator.
#[utoipa::path(post, path = "/v1/tenants", tag = "tenants", operation_id = "add_tenant", request_body = NewTenant,
    responses((status = 201, description = "Its first token, with the scope `deploy`.", body = NewToken)))]
pub(super) async fn add(caller: Caller, body: Body) -> Result<(StatusCode, Json<NewToken>)> {
    let (host, actor) = (caller.host()?, caller.actor());
    let NewTenant { name, settings } =
        body::read_json(&*caller.tenant(Scope::Deploy, None)?, body).await?;
    let token = blocking(move || {
        let token = host.add_tenant(&name, settings.clone())?;
        host.shared.audit.note(
            &actor,
            "add_tenant",
            &name,
            json!({"settings": settings, "token": token.info.id}),
        );
        Ok(token)
    });
    Ok((StatusCode::CREATED, Json(token.await?)))
}

async fn change<T: Send + 'static>(
    caller: &Caller,
    name: Name,
    work: impl FnOnce(&Arc<Tenant>, &Actor) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (host, actor) = (caller.host()?, caller.actor());
    blocking(move || host.change_tenant(&name, |tenant| work(tenant, &actor))).await
}

/// Changes the settings that the body names. For the administrator.
///
/// If the root or the ceilings of `[limits]` change, or a Kafka list loses an entry, the tenant's jobs are restarted and checked again.
#[utoipa::path(patch, path = "/v1/tenants/{tenant}", tag = "tenants", operation_id = "set_tenant", params(("tenant" = Name, Path)), request_body = Settings,
    responses((status = 200, description = "As it is now.", body = TenantStatus)))]
pub(super) async fn set(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    body: Body,
) -> Result<Json<TenantStatus>> {
    caller.host()?;
    let changes: Map<String, Value> =
        body::read_json(&*caller.tenant(Scope::Deploy, None)?, body).await?;
    let changed = change(&caller, name, move |tenant, actor| {
        let mut settings = json!(*tenant.resources.settings());
        changes.iter().for_each(|(key, value)| settings[key] = value.clone());
        let rechecks = tenant.set(serde_json::from_value(settings).map_err(body::unreadable)?)?;
        tenant.resources.audit(actor, "set_tenant", json!({"settings": changes}));
        Ok((tenant.clone(), rechecks))
    });
    let (tenant, rechecks) = changed.await?;
    blocking(move || {
        tenant.jobs().iter().filter(|_| rechecks).for_each(|job| job.reload());
        Ok(Json(tenant.status()))
    })
    .await
}

/// Deletes a tenant, its tokens and its jobs. Its root stays. For the administrator.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}", tag = "tenants", operation_id = "remove_tenant", params(("tenant" = Name, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(super) async fn remove(
    caller: Caller,
    PathParams(name): PathParams<Name>,
) -> Result<StatusCode> {
    let (host, actor) = (caller.host()?, caller.actor());
    let removed = blocking(move || {
        host.remove_tenant(&name)
            .map(|()| host.shared.audit.note(&actor, "remove_tenant", &name, json!({})))
    });
    removed.await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ScopeQuery {
    /// Default: `deploy`.
    #[serde(default)]
    #[param(inline)]
    scope: Scope,
}

/// Makes another token. For the administrator.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/tokens", tag = "tenants", params(("tenant" = Name, Path), ScopeQuery),
    responses((status = 201, description = "Only its hash is stored.", body = NewToken)))]
pub(super) async fn add_token(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(ScopeQuery { scope }): QueryParams<ScopeQuery>,
) -> Result<(StatusCode, Json<NewToken>)> {
    let token = change(&caller, name, move |tenant, actor| {
        let token = tenant.add_token(scope)?;
        tenant.resources.audit(actor, "add_token", json!({"token": token.info.id, "scope": scope}));
        Ok(token)
    });
    Ok((StatusCode::CREATED, Json(token.await?)))
}

async fn revoke_tokens(caller: Caller, name: Name, id: Option<String>) -> Result<StatusCode> {
    let revoked = change(&caller, name, move |tenant, actor| {
        tenant.revoke(id.as_deref())?;
        tenant.resources.audit(actor, "revoke", json!({"token": id.as_deref().unwrap_or("all")}));
        Ok(StatusCode::NO_CONTENT)
    });
    revoked.await
}

/// Revokes all of a tenant's tokens. Its jobs run on. For the administrator.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/tokens", tag = "tenants", params(("tenant" = Name, Path)),
    responses((status = 204, description = "None works any more.")))]
pub(super) async fn revoke_all(
    caller: Caller,
    PathParams(name): PathParams<Name>,
) -> Result<StatusCode> {
    revoke_tokens(caller, name, None).await
}

/// Revokes one token. For the administrator.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/tokens/{id}", tag = "tenants", params(("tenant" = Name, Path), ("id" = String, Path)),
    responses((status = 204, description = "It works no more.")))]
pub(super) async fn revoke(
    caller: Caller,
    PathParams((name, id)): PathParams<(Name, String)>,
) -> Result<StatusCode> {
    revoke_tokens(caller, name, Some(id)).await
}
