//! Savepoints: taking, listing, exporting, uploading and deleting them, and rewinding.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use crate::Name;
use crate::api::caller::Caller;
use crate::api::jobs::command;
use crate::api::{PathParams, QueryParams, TenantQuery, blocking, body};
use crate::error::Result;
use crate::savepoints::{SAVEPOINT_PIECE, UPLOAD_PATIENCE};
use crate::tenants::Tenant;
use crate::wire::{Rewind, SavepointFile, SavepointFiles, SavepointInfo, SavepointList, Scope};

fn listed(tenant: &Tenant, job: Option<&Name>) -> Vec<SavepointInfo> {
    let all = tenant.resources.savepoints.list(job).into_iter();
    all.map(|(job, name, own)| SavepointInfo {
        job,
        name,
        checkpoint: (&own).into(),
        notes: Vec::new(),
    })
    .collect()
}

/// All of the tenant's savepoints, with those of jobs that have been removed. Scope: `read`.
#[utoipa::path(get, path = "/v1/savepoints", tag = "savepoints", operation_id = "list_all_savepoints", params(TenantQuery),
    responses((status = 200, description = "All of them.", body = SavepointList)))]
pub(super) async fn list_all(
    caller: Caller,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<Json<SavepointList>> {
    let tenant = caller.tenant(Scope::Read, query.tenant)?;
    Ok(Json(SavepointList { savepoints: listed(&tenant, None), checkpoints: Vec::new() }))
}

/// One job's savepoints, and the checkpoints that it retains. Scope: `read`.
#[utoipa::path(get, path = "/v1/jobs/{job}/savepoints", tag = "savepoints", operation_id = "list_savepoints", params(("job" = Name, Path), TenantQuery),
    responses((status = 200, description = "All of them.", body = SavepointList)))]
pub(super) async fn list(
    caller: Caller,
    PathParams(job): PathParams<Name>,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<Json<SavepointList>> {
    let tenant = caller.tenant(Scope::Read, query.tenant)?;
    let list = blocking(move || {
        let savepoints = listed(&tenant, Some(&job));
        let retained = match tenant.job(&job) {
            Ok(job) => job.retained(),
            Err(missing) if savepoints.is_empty() => return Err(missing),
            Err(_) => Vec::new(),
        };
        Ok(SavepointList { savepoints, checkpoints: retained.iter().map(Into::into).collect() })
    });
    list.await.map(Json)
}

/// Keeps a new checkpoint under a name, or the newest if the job does not run. Scope: `deploy`.
#[utoipa::path(put, path = "/v1/jobs/{job}/savepoints/{name}", tag = "savepoints", operation_id = "take_savepoint",
    params(("job" = Name, Path), ("name" = Name, Path), TenantQuery),
    responses((status = 200, description = "It is durable. If the name is taken, the answer is 409.", body = SavepointInfo)))]
pub(super) async fn take(
    caller: Caller,
    PathParams((job, name)): PathParams<(Name, Name)>,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<Json<SavepointInfo>> {
    let (tenant, actor) = (caller.tenant(Scope::Deploy, query.tenant)?, caller.actor());
    let taken = tenant.command(move |tenant| {
        let taken = tenant.job(&job)?.take_savepoint(&name)?;
        let facts =
            json!({"job": job, "savepoint": name, "checkpoint": taken.checkpoint.checkpoint});
        tenant.resources.audit(&actor, "savepoint", facts);
        Ok(taken)
    });
    taken.await.map(Json)
}

/// Deletes a savepoint. Scope: `deploy`.
#[utoipa::path(delete, path = "/v1/jobs/{job}/savepoints/{name}", tag = "savepoints", operation_id = "delete_savepoint",
    params(("job" = Name, Path), ("name" = Name, Path), TenantQuery), responses((status = 204, description = "It is gone.")))]
pub(super) async fn delete(
    caller: Caller,
    PathParams((job, name)): PathParams<(Name, Name)>,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<StatusCode> {
    let (tenant, actor) = (caller.tenant(Scope::Deploy, query.tenant)?, caller.actor());
    let deleted = tenant.command(move |tenant| {
        let resources = &tenant.resources;
        resources.savepoints.delete(&job, &name, &resources.shared.data)?;
        resources.audit(&actor, "savepoint_delete", json!({"job": job, "savepoint": name}));
        if let Ok(job) = tenant.job(&job) {
            // Another command may hold input for a checkpoint that it has yet to keep.
            let _slot = plimsoll_shares::lock(&job.slot);
            job.update_holds();
        }
        Ok(StatusCode::NO_CONTENT)
    });
    deleted.await
}

/// The files of a savepoint, for an export. Scope: `deploy`.
#[utoipa::path(get, path = "/v1/jobs/{job}/savepoints/{name}", tag = "savepoints", operation_id = "savepoint_files",
    params(("job" = Name, Path), ("name" = Name, Path), TenantQuery),
    responses((status = 200, description = "In one folder, they are the savepoint.", body = SavepointFiles)))]
pub(super) async fn files(
    caller: Caller,
    PathParams((job, name)): PathParams<(Name, Name)>,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<Json<SavepointFiles>> {
    let tenant = caller.tenant(Scope::Deploy, query.tenant)?;
    let files = tenant.command(move |tenant| {
        let savepoint = tenant.resources.savepoints.get(&job, &name)?;
        let files =
            savepoint.files().into_iter().map(|(name, bytes)| SavepointFile { name, bytes });
        let checkpoint = (&savepoint.outline()).into();
        Ok(SavepointFiles {
            savepoint: SavepointInfo { job, name, checkpoint, notes: Vec::new() },
            files: files.collect(),
        })
    });
    files.await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PieceQuery {
    /// Where in the file the piece starts.
    #[serde(default)]
    offset: u64,
    /// For the administrator: whose job is meant.
    tenant: Option<Name>,
}

/// Up to 8 MiB of one of a savepoint's files. Scope: `deploy`.
#[utoipa::path(get, path = "/v1/jobs/{job}/savepoints/{name}/{file}", tag = "savepoints", operation_id = "export_savepoint",
    params(("job" = Name, Path), ("name" = Name, Path), ("file" = String, Path), PieceQuery),
    responses((status = 200, description = "The bytes.", body = String, content_type = "application/octet-stream")))]
pub(super) async fn export(
    caller: Caller,
    PathParams((job, name, file)): PathParams<(Name, Name, String)>,
    QueryParams(query): QueryParams<PieceQuery>,
) -> Result<Vec<u8>> {
    let (tenant, actor) = (caller.tenant(Scope::Deploy, query.tenant)?, caller.actor());
    let piece = tenant.command(move |tenant| {
        let piece = tenant.resources.savepoints.read(&job, &name, &file, query.offset)?;
        let facts = json!({"job": job, "savepoint": name, "file": file, "offset": query.offset});
        tenant.resources.audit(&actor, "savepoint_export", facts);
        Ok(piece)
    });
    piece.await
}

/// Adds up to 8 MiB to a file of a savepoint, for a deploy that names the upload as `from_upload`. Scope: `deploy`.
///
/// The client chooses the upload's name. A refusal deletes the upload, and so do ten minutes without a piece.
#[utoipa::path(put, path = "/v1/uploads/{upload}/{file}", tag = "savepoints", operation_id = "upload_savepoint",
    params(("upload" = Name, Path), ("file" = String, Path), PieceQuery),
    request_body(content = String, content_type = "application/octet-stream", description = "The next bytes of the file."),
    responses((status = 204, description = "The host has them.")))]
pub(super) async fn upload(
    caller: Caller,
    PathParams((id, file)): PathParams<(Name, String)>,
    QueryParams(query): QueryParams<PieceQuery>,
    body: Body,
) -> Result<StatusCode> {
    let tenant = caller.tenant(Scope::Deploy, query.tenant)?;
    let piece = body::read(
        &tenant,
        body,
        SAVEPOINT_PIECE,
        "send the file in pieces, each with its `offset`",
    )
    .await?;
    let runtime = tokio::runtime::Handle::current();
    let appended = tenant.command(move |tenant| {
        let (resources, body::Received { bytes, claim: _claim }) =
            (tenant.resources.clone(), piece);
        if resources.savepoints.uploads.append(
            &id,
            &file,
            query.offset,
            &bytes,
            &resources.shared.data,
        )? {
            runtime.spawn(async move {
                loop {
                    tokio::time::sleep(UPLOAD_PATIENCE / 10).await;
                    let (resources, id) = (resources.clone(), id.clone());
                    if !blocking(move || Ok(resources.savepoints.uploads.keep_if_in_use(&id)))
                        .await
                        .unwrap_or(false)
                    {
                        return;
                    }
                }
            });
        }
        Ok(StatusCode::NO_CONTENT)
    });
    appended.await
}

/// Deletes an upload that no deploy has taken. Scope: `deploy`.
#[utoipa::path(delete, path = "/v1/uploads/{upload}", tag = "savepoints", operation_id = "delete_upload",
    params(("upload" = Name, Path), TenantQuery), responses((status = 204, description = "It is gone.")))]
pub(super) async fn delete_upload(
    caller: Caller,
    PathParams(id): PathParams<Name>,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<StatusCode> {
    let tenant = caller.tenant(Scope::Deploy, query.tenant)?;
    tenant
        .command(move |tenant| {
            tenant.resources.savepoints.uploads.take(&id).map(|_| StatusCode::NO_CONTENT)
        })
        .await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct RewindQuery {
    /// An instant, a duration ago, a savepoint's name, or `checkpoint:NUMBER`.
    #[serde(default)]
    #[param(required = true)]
    to: String,
    /// Only says what it would do.
    #[serde(default)]
    dry_run: bool,
    /// Steps, and sinks as `sinks.NAME`, that go on without their state, with commas between.
    drop_state: Option<String>,
    /// For the administrator: whose job is meant.
    tenant: Option<Name>,
}

/// Goes back to the newest checkpoint at or before a time, and handles the input since again. Scope: `deploy`.
///
/// If that input is gone, the answer is 422 and the job is as it was.
#[utoipa::path(post, path = "/v1/jobs/{job}/rewind", tag = "savepoints", params(("job" = Name, Path), RewindQuery),
    responses((status = 200, description = "What each sink gets again.", body = Rewind)))]
pub(super) async fn rewind(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(RewindQuery { to, dry_run, drop_state, tenant }): QueryParams<RewindQuery>,
) -> Result<Json<Rewind>> {
    let (tenant, actor) = (caller.tenant(Scope::Deploy, tenant)?, caller.actor());
    let dropped =
        drop_state.iter().flat_map(|steps| steps.split_terminator(',')).map(String::from).collect();
    let rewound = command(&tenant, &name, move |tenant, job, slot| {
        let (mut rewind, flags) = job.plan_rewind(&to, dropped)?;
        if !dry_run {
            rewind.new_version = Some(job.rewind(slot, &|| tenant.jobs(), actor, flags)?);
        }
        Ok(rewind)
    });
    rewound.await.map(Json)
}
