//! Trying a version first: `/v1/jobs/{job}/shadow`, `diff`, `promote` and `dry-run`.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::Name;
use crate::api::caller::Caller;
use crate::api::jobs::{command, read_change, with_job_or_new};
use crate::api::{PathParams, QueryParams, TenantQuery, blocking};
use crate::error::Result;
use crate::jobs::{Promotion, parse_trial};
use crate::wire::{Deployment, DryRun, JobDiff, JobStatus, Scope};

/// Runs a version beside the live one, in place of any shadow that the job has. Scope: `deploy`.
#[utoipa::path(put, path = "/v1/jobs/{job}/shadow", tag = "shadows", operation_id = "deploy_shadow",
    params(("job" = Name, Path), TenantQuery), request_body = Deployment,
    responses((status = 200, description = "The shadow runs.", body = JobStatus)))]
pub(super) async fn deploy(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(query): QueryParams<TenantQuery>,
    body: Body,
) -> Result<Json<JobStatus>> {
    let tenant = caller.tenant(Scope::Deploy, query.tenant)?;
    let change = read_change(&tenant, caller.actor(), body).await?;
    let deployed = command(&tenant, &name, move |tenant, job, slot| {
        let notes = job.deploy_shadow(slot, &|| tenant.jobs(), change);
        tenant.sweep_components();
        Ok(JobStatus { notes: notes?, ..job.status()? })
    });
    deployed.await.map(Json)
}

/// Deletes a job's shadow. Scope: `deploy`.
#[utoipa::path(delete, path = "/v1/jobs/{job}/shadow", tag = "shadows", operation_id = "remove_shadow",
    params(("job" = Name, Path), TenantQuery), responses((status = 204, description = "It is gone.")))]
pub(super) async fn remove(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(query): QueryParams<TenantQuery>,
) -> Result<StatusCode> {
    let (tenant, actor) = (caller.tenant(Scope::Deploy, query.tenant)?, caller.actor());
    let removed = command(&tenant, &name, move |tenant, job, slot| {
        job.remove_shadow(slot, &actor).inspect(|()| tenant.sweep_components())
    });
    removed.await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct DiffQuery {
    /// Whether it waits, for up to ten seconds, until all that the job has accepted is compared. Default: true.
    wait: Option<bool>,
    /// For the administrator: whose job is meant.
    tenant: Option<Name>,
}

/// How the shadow's results differ from the live version's. Scope: `read`.
#[utoipa::path(get, path = "/v1/jobs/{job}/diff", tag = "shadows", params(("job" = Name, Path), DiffQuery),
    responses((status = 200, description = "Up to the point that both have reached.", body = JobDiff)))]
pub(super) async fn diff(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(query): QueryParams<DiffQuery>,
) -> Result<Json<JobDiff>> {
    let (tenant, actor) = (caller.tenant(Scope::Read, query.tenant)?, caller.actor());
    let job = tenant.job(&name)?;
    match query.wait.unwrap_or(true) {
        // As a command, so that few of the host's threads wait for one tenant.
        true => tenant.command(move |_| job.diff(&actor, true)).await,
        false => blocking(move || job.diff(&actor, false)).await,
    }
    .map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PromoteQuery {
    /// The `id` of the shadow that is meant. If the job has another, the answer is 409.
    shadow: Option<u64>,
    /// Keeps the shadow's watermarks, so that windows which only the old version has closed fire again.
    #[serde(default)]
    allow_repeats: bool,
    /// A duration such as `5m`, as for a deploy.
    trial: Option<String>,
    /// Sinks that start anew, as `sinks.NAME`, with commas between.
    drop_state: Option<String>,
    /// For the administrator: whose job is meant.
    tenant: Option<Name>,
}

/// Makes the shadow the live version, with its state. Scope: `deploy`.
#[utoipa::path(post, path = "/v1/jobs/{job}/promote", tag = "shadows", params(("job" = Name, Path), PromoteQuery),
    responses((status = 200, description = "As for a deploy.", body = JobStatus)))]
pub(super) async fn promote(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(query): QueryParams<PromoteQuery>,
) -> Result<Json<JobStatus>> {
    let (tenant, actor) = (caller.tenant(Scope::Deploy, query.tenant)?, caller.actor());
    let trial = query.trial.as_deref().map(parse_trial).transpose()?;
    let sinks = query.drop_state.iter().flat_map(|sinks| sinks.split_terminator(','));
    let (drop_state, allow_repeats) = (sinks.map(String::from).collect(), query.allow_repeats);
    let promotion = Promotion { actor, id: query.shadow, allow_repeats, trial, drop_state };
    let promoted = command(&tenant, &name, move |tenant, job, slot| {
        let notes = job.promote(slot, &|| tenant.jobs(), promotion)?;
        Ok(JobStatus { notes, ..job.status()? })
    });
    promoted.await.map(Json)
}

/// Says what a deploy would keep, drop and read again, and changes nothing. Scope: `deploy`.
///
/// It is refused as the deploy would be.
#[utoipa::path(post, path = "/v1/jobs/{job}/dry-run", tag = "jobs", params(("job" = Name, Path), TenantQuery), request_body = Deployment,
    responses((status = 200, description = "The deploy would pass its checks.", body = DryRun)))]
pub(super) async fn dry_run(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(query): QueryParams<TenantQuery>,
    body: Body,
) -> Result<Json<DryRun>> {
    let tenant = caller.tenant(Scope::Deploy, query.tenant)?;
    let change = read_change(&tenant, caller.actor(), body).await?;
    let tried = tenant.command(move |tenant| {
        with_job_or_new(tenant, &name, |job, _| job.dry_run(&|| tenant.jobs(), change))
    });
    tried.await.map(Json)
}
