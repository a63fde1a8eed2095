//! `/v1/library`.

use std::path::Path;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use plimsoll_plan::{Problem, Size};
use serde_json::json;

use crate::Name;
use crate::api::caller::Caller;
use crate::api::{PathParams, QueryParams, TenantQuery, body, on_cpu_share};
use crate::error::{Error, Result};
use crate::resources::TenantResources;
use crate::wire::{LibraryList, Published, Scope};

/// The components that the tenant's jobs can name: its own, and the administrator's. Scope: `read`.
#[utoipa::path(get, path = "/v1/library", tag = "components", operation_id = "list_library", params(TenantQuery),
    responses((status = 200, description = "By name, and then oldest first.", body = LibraryList)))]
pub(super) async fn list(
    caller: Caller,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<Json<LibraryList>> {
    let tenant = caller.tenant(Scope::Read, query.tenant)?;
    let resources = tenant.resources.clone();
    on_cpu_share(&tenant, move || {
        let mut components: Vec<_> = resources.libraries().flat_map(|own| own.list()).collect();
        components.sort_by(|a, b| (&a.name, &a.published_at).cmp(&(&b.name, &b.published_at)));
        Ok(Json(LibraryList { components }))
    })
    .await
}

/// Compiles and starts the component within the tenant's limits, and returns the kinds of function that it has.
fn check(tenant: &Arc<TenantResources>, full_name: &str, path: &Path) -> Result<Vec<String>> {
    let sandbox = tenant.sandbox(&tenant.quotas.memory);
    let kinds = sandbox.inspect(path).and_then(|inspection| inspection.kinds);
    let kinds = kinds.map_err(|Problem { cause, remedy }| {
        Error::refused(cause.replace(&*path.to_string_lossy(), full_name), remedy)
    })?;
    if kinds.is_empty() {
        return Err(Error::refused(
            format!(
                "`{full_name}` is a component, but exports no kind of guest from `plimsoll:guest@1`"
            ),
            "start from `plimsoll new`",
        ));
    }
    Ok(kinds.iter().filter_map(|kind| Some(kind.interfaces.first()?.to_string())).collect())
}

/// Publishes a component, for jobs to name as `library:NAME@VERSION`. Scope: `deploy`.
///
/// If that version has other bytes, the answer is 409. The administrator's components are open to all tenants.
#[utoipa::path(put, path = "/v1/library/{name}/{version}", tag = "components", operation_id = "publish",
    params(("name" = Name, Path), ("version" = Name, Path), TenantQuery),
    request_body(content = String, content_type = "application/octet-stream", description = "The `.wasm` file."),
    responses((status = 200, description = "It is kept for as long as the tenant is.", body = Published)))]
pub(super) async fn publish(
    caller: Caller,
    PathParams((name, version)): PathParams<(Name, Name)>,
    QueryParams(query): QueryParams<TenantQuery>,
    body: Body,
) -> Result<Json<Published>> {
    let (tenant, actor) = (caller.tenant(Scope::Deploy, query.tenant)?, caller.actor());
    let limit = Size(tenant.resources.settings().max_upload_bytes as usize);
    let remedy =
        "build it smaller, or ask the administrator to raise the tenant's `upload` ceiling";
    let wasm = body::read(&tenant, body, limit, remedy).await?;
    let published = tenant.command(move |tenant| {
        let (body::Received { bytes, claim: _claim }, tenant) = (wasm, &tenant.resources);
        tenant.check_still_wanted()?;
        let (full_name, permit) = (format!("{name}@{version}"), tenant.quotas.cpu.take_seat());
        let (entry, is_new) = tenant
            .library
            .publish((&full_name, &bytes), &actor, |path| check(tenant, &full_name, path))?;
        drop(permit);
        if is_new {
            tenant.audit(&actor, "publish", json!({"component": full_name, "sha256": entry.sha256}));
        }
        let mut others = tenant.libraries().filter_map(|library| library.digest(&full_name));
        let note = others.any(|other| String::from(other) != entry.sha256).then(|| {
            format!("the administrator has another `{full_name}`; the tenant's deploys get this one from now on")
        });
        Ok(Published { entry, repeated: !is_new, notes: note.into_iter().collect() })
    });
    published.await.map(Json)
}
