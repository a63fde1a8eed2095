//! `/v1/jobs`: the list, and each job's commands.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use plimsoll_plan::{Language, Size};
use plimsoll_shares::lock;
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use crate::Name;
use crate::api::caller::Caller;
use crate::api::{PathParams, QueryParams, TenantQuery, blocking, body, on_cpu_share};
use crate::audit::Actor;
use crate::error::{Error, Result};
use crate::jobs::{self, Change, HostedJob, RunnerSlot, Spec};
use crate::tenants::Tenant;
use crate::wire::{Deployment, JobList, JobState, JobStatus, Removal, Scope};

/// They are kept with each version, and outside the tenant's disk ceiling.
const MAX_NAMED: Size = Size(128 << 10);
const LONGEST_VARIABLE: usize = 128;

/// The tenant's jobs, by name. Scope: `read`.
#[utoipa::path(get, path = "/v1/jobs", tag = "jobs", operation_id = "list_jobs", params(TenantQuery),
    responses((status = 200, description = "All of them.", body = JobList)))]
pub(super) async fn list(
    caller: Caller,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<Json<JobList>> {
    let tenant = caller.tenant(Scope::Read, query.tenant)?;
    let jobs = tenant.jobs();
    let listed = on_cpu_share(&tenant, move || {
        Ok(jobs.iter().filter_map(|job| Some(job.status().ok()?.summary)).collect())
    });
    Ok(Json(JobList { jobs: listed.await? }))
}

/// One job's state, version, counters and watermarks. Scope: `read`.
#[utoipa::path(get, path = "/v1/jobs/{job}", tag = "jobs", operation_id = "job_status", params(("job" = Name, Path), TenantQuery),
    responses((status = 200, description = "As of now.", body = JobStatus)))]
pub(super) async fn status(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<Json<JobStatus>> {
    let tenant = caller.tenant(Scope::Read, query.tenant)?;
    let job = tenant.job(&name)?;
    on_cpu_share(&tenant, move || job.status().map(Json)).await
}

/// Starts a job, or upgrades the one of that name. Scope: `deploy`.
///
/// If a check fails, the answer is 422 and the job is as it was.
#[utoipa::path(put, path = "/v1/jobs/{job}", tag = "jobs", params(("job" = Name, Path), TenantQuery), request_body = Deployment,
    responses((status = 200, description = "The new version is durable, and ready for records.", body = JobStatus)))]
pub(super) async fn deploy(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(query): QueryParams<TenantQuery>,
    body: Body,
) -> Result<Json<JobStatus>> {
    let tenant = caller.tenant(Scope::Deploy, query.tenant)?;
    let change = read_change(&tenant, caller.actor(), body).await?;
    let deployed = tenant.command(move |tenant| {
        with_job_or_new(tenant, &name, |job, slot| {
            let notes = job.deploy(slot, &|| tenant.jobs(), change)?;
            Ok(JobStatus { notes, ..job.status()? })
        })
    });
    deployed.await.map(Json)
}

/// Runs `work` once no other command holds the job. A new job is forgotten again unless `work` gives it a version.
pub(super) fn with_job_or_new<T>(
    tenant: &Tenant,
    name: &Name,
    work: impl FnOnce(&Arc<HostedJob>, &mut RunnerSlot) -> Result<T>,
) -> Result<T> {
    loop {
        let job = tenant.job_or_new(name)?;
        let mut slot = lock(&job.slot);
        if job.is_retired() {
            continue;
        }
        let outcome = work(&job, &mut slot);
        if !job.exists() {
            job.retire(&mut slot);
            tenant.forget(name);
        }
        tenant.sweep_components();
        return outcome;
    }
}

pub(super) async fn read_change(tenant: &Arc<Tenant>, actor: Actor, body: Body) -> Result<Change> {
    let deployment: Deployment = body::read_json(tenant, body).await?;
    let expected = deployment.replaces;
    let (mut spec, flags) = into_spec(deployment, tenant)?;
    let resources = tenant.resources.clone();
    let spec = blocking(move || {
        spec.pin(&resources);
        Ok(spec)
    });
    let spec = spec.await?;
    Ok(Change { expected, ..Change::new(spec, flags, actor) })
}

fn into_spec(deployment: Deployment, tenant: &Tenant) -> Result<(Spec, jobs::ResumeFlags)> {
    let Deployment {
        job,
        file,
        components,
        variables,
        folder,
        replaces: _,
        drop_state,
        reset_watermarks,
        allow_repeats,
        fresh,
        from,
        from_upload,
        trial,
    } = deployment;
    let size = components.iter().chain(&variables).map(|(name, value)| name.len() + value.len());
    if size.sum::<usize>() > MAX_NAMED.0
        || variables.keys().any(|name| name.len() > LONGEST_VARIABLE)
    {
        return Err(Error::refused(
            format!(
                "`components` and `variables` take more than {MAX_NAMED}, or a variable's name more than {LONGEST_VARIABLE} bytes"
            ),
            "send only those that the job file names",
        ));
    }
    let components = components
        .into_iter()
        .map(|(name, digest)| Ok((name, digest.try_into().map_err(Error::malformed)?)));
    let folder = folder.filter(|_| tenant.is_admin()).map(PathBuf::from);
    if folder.as_ref().is_some_and(|folder| !folder.is_absolute()) {
        let cause = "`folder` is not an absolute path";
        return Err(Error::new(StatusCode::BAD_REQUEST, cause, "write it from `/`"));
    }
    let text = job.trim_start_matches('\u{feff}');
    let usual_file =
        if Language::of("".as_ref(), text) == Language::Sql { "job.sql" } else { "job.toml" };
    let spec = Spec {
        text: text.into(),
        file: plimsoll_json::excerpt(file.as_deref().unwrap_or(usual_file).as_bytes()),
        folder: folder.unwrap_or_default(),
        components: components.collect::<Result<_>>()?,
        variables,
        secrets: Default::default(),
    };
    let flags = jobs::ResumeFlags {
        drop_state,
        reset_watermarks,
        allow_repeats,
        fresh,
        from: jobs::StartingPoint::parse(from, from_upload)?,
        is_rewind: false,
        is_promotion: false,
        trial: trial.as_deref().map(jobs::parse_trial).transpose()?,
    };
    Ok((spec, flags))
}

/// Runs `work` once no other command holds the job.
pub(super) async fn command<T: Send + 'static>(
    tenant: &Arc<Tenant>,
    name: &Name,
    work: impl FnOnce(&Tenant, &Arc<HostedJob>, &mut RunnerSlot) -> Result<T> + Send + 'static,
) -> Result<T> {
    let job = tenant.job(name)?;
    let done = tenant.command(move |tenant| {
        let mut slot = lock(&job.slot);
        match job.exists() {
            false => Err(HostedJob::missing(&job.name)),
            true if tenant.resources.shared.is_closing() => Err(Error::closing()),
            true => work(tenant, &job, &mut slot),
        }
    });
    done.await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct StartQuery {
    /// Sets aside the record, timer or window that failed the job.
    #[serde(default)]
    skip_record: bool,
    /// For the administrator: whose job is meant.
    tenant: Option<Name>,
}

/// Starts a job that has stopped, failed or been drained. Scope: `deploy`.
#[utoipa::path(post, path = "/v1/jobs/{job}/start", tag = "jobs", params(("job" = Name, Path), StartQuery),
    responses((status = 200, description = "It is ready for records.", body = JobStatus)))]
pub(super) async fn start(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(flags): QueryParams<StartQuery>,
) -> Result<Json<JobStatus>> {
    let (tenant, actor, skips) =
        (caller.tenant(Scope::Deploy, flags.tenant)?, caller.actor(), flags.skip_record);
    let started = command(&tenant, &name, move |tenant, job, slot| {
        let notes = job.start(slot, skips)?;
        tenant.resources.audit(&actor, "start", json!({"job": job.name, "skip_record": skips}));
        Ok(JobStatus { notes, ..job.status()? })
    });
    started.await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct StopQuery {
    /// First handles every record that has been accepted, and sends the final watermark.
    #[serde(default)]
    drain: bool,
    /// For the administrator: whose job is meant.
    tenant: Option<Name>,
}

/// Takes a checkpoint and stops. Scope: `deploy`.
#[utoipa::path(post, path = "/v1/jobs/{job}/stop", tag = "jobs", params(("job" = Name, Path), StopQuery),
    responses((status = 200, description = "It has stopped. After a drain, its state is `finished`.", body = JobStatus)))]
pub(super) async fn stop(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(flags): QueryParams<StopQuery>,
) -> Result<Json<JobStatus>> {
    let (tenant, actor, drains) =
        (caller.tenant(Scope::Deploy, flags.tenant)?, caller.actor(), flags.drain);
    let job = command(&tenant, &name, move |tenant, job, slot| {
        if drains { job.drain(slot) } else { job.stop(slot) }?;
        tenant.resources.audit(&actor, "stop", json!({"job": job.name, "drain": drains}));
        Ok(job.clone())
    });
    let job = job.await?;
    let mut updates = job.changed.subscribe();
    while job.is_draining() && updates.changed().await.is_ok() {}
    match blocking(move || job.status()).await? {
        status if drains && status.summary.state != JobState::Finished => {
            let why =
                status.summary.error.unwrap_or_else(|| "another command has cut it short".into());
            Err(Error::conflict(format!("the drain did not finish: {why}"), "its status says more"))
        }
        mut status => {
            let failure = status.summary.error.iter().filter(|_| !drains);
            status.notes.extend(failure.map(|error| format!("its last error was: {error}")));
            Ok(Json(status))
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct RollbackQuery {
    /// Steps that go on without their state, with commas between.
    drop_state: Option<String>,
    /// The version that is meant. If the one before the present is another, the answer is 409.
    to: Option<u64>,
    /// For the administrator: whose job is meant.
    tenant: Option<Name>,
}

/// Upgrades to the version before, under a new number. Scope: `deploy`.
#[utoipa::path(post, path = "/v1/jobs/{job}/rollback", tag = "jobs", params(("job" = Name, Path), RollbackQuery),
    responses((status = 200, description = "As for a deploy.", body = JobStatus)))]
pub(super) async fn rollback(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(flags): QueryParams<RollbackQuery>,
) -> Result<Json<JobStatus>> {
    let (tenant, actor) = (caller.tenant(Scope::Deploy, flags.tenant)?, caller.actor());
    let dropped = flags
        .drop_state
        .iter()
        .flat_map(|steps| steps.split_terminator(','))
        .map(String::from)
        .collect();
    let rolled = command(&tenant, &name, move |tenant, job, slot| {
        let notes = job.roll_back(slot, &|| tenant.jobs(), actor, dropped, flags.to)?;
        Ok(JobStatus { notes, ..job.status()? })
    });
    rolled.await.map(Json)
}

/// Deletes a job, its state, its posts and its log. What its sinks wrote to files and topics stays. Scope: `deploy`.
#[utoipa::path(delete, path = "/v1/jobs/{job}", tag = "jobs", operation_id = "remove_job", params(("job" = Name, Path), TenantQuery),
    responses((status = 204, description = "It is gone."), (status = 200, body = Removal, description = "It is gone, but has left a replication slot.")))]
pub(super) async fn remove(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<Response> {
    let (tenant, actor) = (caller.tenant(Scope::Deploy, query.tenant)?, caller.actor());
    let removed = command(&tenant, &name, move |tenant, job, slot| {
        tenant.resources.audit(&actor, "remove", json!({"job": job.name}));
        job.retire(slot);
        let notes = job.slot_dropper()(None);
        let wiped = job.wipe();
        tenant.forget(&job.name);
        tenant.sweep_components();
        wiped.map(|()| notes)
    });
    removed.await.map(|notes| match notes.is_empty() {
        true => StatusCode::NO_CONTENT.into_response(),
        false => Json(Removal { notes }).into_response(),
    })
}
