//! `/v1/components`.

use axum::Json;
use axum::body::Body;
use plimsoll_plan::Size;

use crate::api::caller::Caller;
use crate::api::{PathParams, QueryParams, TenantQuery, body};
use crate::error::{Error, Result};
use crate::resources::Digest;
use crate::wire::{Scope, StoredComponent};

/// Whether the tenant has a component already. Scope: `deploy`.
#[utoipa::path(get, path = "/v1/components/{sha256}", tag = "components", operation_id = "find_component",
    params(("sha256" = inline(Digest), Path), TenantQuery),
    responses((status = 200, description = "It has, and keeps it for ten minutes at least.", body = StoredComponent)))]
pub(super) async fn find(
    caller: Caller,
    PathParams(digest): PathParams<Digest>,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<Json<StoredComponent>> {
    let bytes = caller.tenant(Scope::Deploy, query.tenant)?.resources.components.size(&digest);
    let bytes =
        bytes.ok_or_else(|| Error::missing("the tenant has no such component", "upload it"))?;
    Ok(Json(StoredComponent { sha256: digest.into(), bytes }))
}

/// Uploads a component, for a deploy to name. Scope: `deploy`.
#[utoipa::path(put, path = "/v1/components/{sha256}", tag = "components", operation_id = "upload_component",
    params(("sha256" = inline(Digest), Path), TenantQuery),
    request_body(content = String, content_type = "application/octet-stream", description = "The `.wasm` file."),
    responses((status = 200, description = "It is kept for ten minutes, and then while a version names it.", body = StoredComponent)))]
pub(super) async fn upload(
    caller: Caller,
    PathParams(digest): PathParams<Digest>,
    QueryParams(query): QueryParams<TenantQuery>,
    body: Body,
) -> Result<Json<StoredComponent>> {
    let tenant = caller.tenant(Scope::Deploy, query.tenant)?;
    let limit = Size(tenant.resources.settings().max_upload_bytes as usize);
    let wasm = body::read(
        &tenant,
        body,
        limit,
        "build it smaller, or ask the administrator to raise the tenant's `upload` ceiling",
    )
    .await?;
    let stored = tenant.command(move |tenant| {
        let body::Received { bytes, claim: _claim } = wasm;
        tenant.sweep_components();
        tenant.resources.components.add(&digest, &bytes)?;
        Ok(StoredComponent { sha256: digest.into(), bytes: bytes.len() as u64 })
    });
    stored.await.map(Json)
}
