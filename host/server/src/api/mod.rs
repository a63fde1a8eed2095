//! The routes. Each of those under `/v1` is declared once, for the router and for the OpenAPI document.

mod body;
mod caller;
mod components;
mod entries;
mod jobs;
mod keys;
mod library;
mod monitoring;
mod posts;
mod savepoints;
mod secrets;
mod shadows;
mod tenants;
mod usage;

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::{get, post};
use axum::{Extension, Json, Router, middleware};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use utoipa::{IntoParams, OpenApi};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use self::caller::bearer_token;
pub(crate) use self::monitoring::ViewQuery;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::tenants::Tenant;
use crate::wire::{Failure, Health};
use crate::{Name, console};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Plimsoll",
        description = "Deploys jobs to a host, feeds them and reads their results."
    ),
    components(schemas(Failure, Name))
)]
struct Document;

pub(crate) fn router(host: Arc<Host>) -> Router {
    let guarded = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(document))
        .routes(routes!(components::find, components::upload))
        .routes(routes!(jobs::list))
        .routes(routes!(jobs::status, jobs::deploy, jobs::remove))
        .routes(routes!(monitoring::why))
        .routes(routes!(jobs::start))
        .routes(routes!(jobs::stop))
        .routes(routes!(jobs::rollback))
        .routes(routes!(savepoints::rewind))
        .routes(routes!(savepoints::list_all))
        .routes(routes!(savepoints::list))
        .routes(routes!(savepoints::files, savepoints::take, savepoints::delete))
        .routes(routes!(savepoints::export))
        .routes(routes!(savepoints::upload))
        .routes(routes!(savepoints::delete_upload))
        .routes(routes!(keys::get))
        .routes(routes!(shadows::deploy, shadows::remove))
        .routes(routes!(shadows::diff))
        .routes(routes!(shadows::promote))
        .routes(routes!(shadows::dry_run))
        .routes(routes!(posts::post))
        .routes(routes!(entries::results))
        .routes(routes!(entries::log))
        .routes(routes!(secrets::list))
        .routes(routes!(secrets::set, secrets::remove))
        .routes(routes!(library::list))
        .routes(routes!(library::publish))
        .routes(routes!(tenants::usage))
        .routes(routes!(usage::days))
        .routes(routes!(tenants::list, tenants::add))
        .routes(routes!(tenants::set, tenants::remove))
        .routes(routes!(tenants::add_token, tenants::revoke_all))
        .routes(routes!(tenants::revoke))
        .route("/metrics", get(monitoring::metrics))
        .route("/console/session", get(monitoring::session))
        .route("/console/job", get(monitoring::view))
        .route("/console/text", get(monitoring::text))
        .route("/console/references", post(monitoring::references))
        .layer(middleware::from_fn_with_state(host, caller::authenticate));
    let (router, described) = guarded.routes(routes!(health)).split_for_parts();
    router
        .merge(console::files())
        .fallback(async || Error::missing("there is no such route", "see /v1/openapi.json"))
        .method_not_allowed_fallback(async || {
            Error::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "the route does not take this method",
                "see /v1/openapi.json",
            )
        })
        .layer(Extension(Arc::new(with_tokens_and_errors(json!(described)))))
}

/// Adds what all routes have in common.
fn with_tokens_and_errors(mut document: Value) -> Value {
    document["components"]["securitySchemes"] =
        json!({"token": {"type": "http", "scheme": "bearer"}});
    document["security"] = json!([{"token": []}]);
    let failure = json!({
        "description": "It was not carried out. 429 and 503 come with `Retry-After`.",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Failure"}}},
    });
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|path| path.values_mut()) {
        operation["responses"]["default"] = failure.clone();
    }
    document
}

/// Whether the host is up. It needs no token.
#[utoipa::path(get, path = "/v1/health", tag = "host", security(()), responses((status = 200, description = "It is.", body = Health)))]
pub(crate) async fn health() -> Json<Health> {
    Json(Health { status: "ok".into() })
}

/// This document. Any token will do.
#[utoipa::path(get, path = "/v1/openapi.json", tag = "host", responses((status = 200, description = "OpenAPI 3.1.", body = Object)))]
async fn document(Extension(document): Extension<Arc<Value>>) -> Json<Value> {
    Json(Value::clone(&document))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct TenantQuery {
    /// For the administrator: whose jobs are meant. Default: the token's own.
    tenant: Option<Name>,
}

/// The parts of the path, and the query. Unlike axum's own, these refuse in JSON.
struct PathParams<T>(T);
pub(crate) struct QueryParams<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for PathParams<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(path)| Self(path))
            .map_err(|rejection| Error::malformed(rejection.body_text()))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for QueryParams<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(query)| Self(query))
            .map_err(|rejection| Error::malformed(rejection.body_text()))
    }
}

/// Runs `work` on a blocking thread, to its end even if the client goes away.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::bug())?
}

/// As [`blocking`], but the time counts against the tenant's share of the cores.
async fn on_cpu_share<T: Send + 'static>(
    tenant: &Tenant,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let cpu = tenant.resources.quotas.cpu.clone();
    blocking(move || {
        let _permit = cpu.take_seat();
        work()
    })
    .await
}
