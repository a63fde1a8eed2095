//! `run --console`: the console and metrics of one job that has no host.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use plimsoll_runtime::{Monitor, sha256};

use crate::api::{QueryParams, ViewQuery, bearer_token, health};
use crate::console::responses::{Session, View};
use crate::console::{Pictures, files};
use crate::error::{Error, Result};
use crate::listen;
use crate::metrics::Metrics;
use crate::overview::{JobFacts, JobOverview, Medium};
use crate::tenants::draw_token;
use crate::wire::{JobState, Scope};

/// Serves until the process ends. Returns the address to open, which has the token in it unless that was `given`.
pub fn serve_console(
    address: SocketAddr,
    monitor: Arc<Monitor>,
    given: Option<String>,
) -> anyhow::Result<String> {
    let cannot_listen = |error| {
        anyhow!("cannot listen on {address}: {error}\n  choose another address for --console")
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(cannot_listen)?;
    let listener = runtime.block_on(async { listen::bind(address) }).map_err(cannot_listen)?;
    let url = listen::url(listener.local_addr().map_err(cannot_listen)?, false);
    let (token, url) = match given {
        Some(token) => (token, url + "/"),
        None => {
            let (_, token) = draw_token().context("cannot make a token")?;
            (token.clone(), format!("{url}/#token={token}"))
        }
    };
    let router = Router::new()
        .route("/console/session", get(session))
        .route("/console/job", get(job))
        .route("/metrics", get(metrics))
        .layer(middleware::from_fn_with_state(sha256(token.as_bytes()), authenticate))
        .route("/v1/health", get(health))
        .with_state(monitor)
        .merge(files())
        .fallback(async || {
            Error::missing(
                "`run` has only a console and /metrics",
                "use `plimsoll serve` for the API",
            )
        });
    let serve = move || runtime.block_on(listen::accept(listener, None, router));
    std::thread::Builder::new().name("console".into()).spawn(serve).map_err(cannot_listen)?;
    Ok(url)
}

async fn authenticate(
    State(digest): State<String>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if bearer_token(request.headers()).is_none_or(|token| sha256(token) != digest) {
        let remedy = "open the address that `run` printed, or send `Authorization: Bearer TOKEN`";
        return Err(Error::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong", remedy));
    }
    Ok(next.run(request).await)
}

fn overview(monitor: &Arc<Monitor>) -> JobOverview {
    let facts = JobFacts {
        name: &monitor.plan().name,
        state: JobState::Running,
        error: None,
        hosted: None,
    };
    JobOverview::new(facts, Some(monitor.clone()), Medium::Page)
}

async fn session(State(monitor): State<Arc<Monitor>>) -> Json<Session> {
    Json(Session {
        tenant: String::new(),
        scope: Scope::Read,
        is_admin: false,
        folder: None,
        only_job: Some(monitor.plan().name.clone()),
        release: env!("CARGO_PKG_VERSION"),
    })
}

async fn job(
    State(monitor): State<Arc<Monitor>>,
    QueryParams(query): QueryParams<ViewQuery>,
) -> Json<View> {
    Json(overview(&monitor).view(Pictures::One(query.step), &|text| monitor.hide(text)))
}

async fn metrics(State(monitor): State<Arc<Monitor>>) -> Metrics {
    let mut metrics = Metrics::default();
    metrics.add_job(&[], &overview(&monitor));
    metrics
}
