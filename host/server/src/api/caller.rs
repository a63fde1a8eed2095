//! Who is asking, and what they may do.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use crate::Name;
use crate::api::blocking;
use crate::audit::Actor;
use crate::error::{Error, Result};
use crate::host::{Grant, Host};
use crate::listen::Peer;
use crate::tenants::{Tenant, no_tenant};
use crate::wire::Scope;

#[derive(Clone)]
pub(super) struct Caller {
    host: Arc<Host>,
    grant: Grant,
    token: Vec<u8>,
    peer: Option<Peer>,
}

fn unknown(cause: &str) -> Error {
    Error::new(
        StatusCode::UNAUTHORIZED,
        cause,
        "set PLIMSOLL_TOKEN, or send `Authorization: Bearer TOKEN`",
    )
}

pub(crate) fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) =
        headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}

fn look_up(host: &Host, token: &[u8]) -> Result<Grant> {
    host.grant(token).ok_or_else(|| unknown("the token is wrong, or has been revoked"))
}

/// It reads no body, so a stranger costs the host next to nothing.
pub(super) async fn authenticate(
    State(host): State<Arc<Host>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    if !request.headers().contains_key(header::AUTHORIZATION) {
        return Err(unknown("the request has no token"));
    }
    let token = bearer_token(request.headers()).unwrap_or_default().to_vec();
    let grant = look_up(&host, &token)?;
    if host.shared.is_closing() {
        return Err(Error::closing());
    }
    let _permit =
        grant.tenant.throttle.admit(grant.tenant.resources.settings().max_requests_per_second)?;
    let peer = request.extensions().get().copied();
    request.extensions_mut().insert(Caller { host, grant, token, peer });
    Ok(next.run(request).await)
}

impl<S: Send + Sync> FromRequestParts<S> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parts.extensions.remove().ok_or_else(Error::bug)
    }
}

impl Caller {
    /// The tenant whose jobs are meant. To all but the administrator, no other exists.
    pub fn tenant(&self, needed: Scope, named: Option<Name>) -> Result<Arc<Tenant>> {
        let Grant { scope, tenant, .. } = &self.grant;
        if ![needed, Scope::Deploy].contains(scope) {
            let cause = format!(
                "this needs a token with the scope `{needed}`, and the token has `{scope}`"
            );
            return Err(Error::new(StatusCode::FORBIDDEN, cause, "ask the administrator for one"));
        }
        match named.filter(|named| *named != tenant.name) {
            None => Ok(tenant.clone()),
            Some(named) if tenant.is_admin() => self.host.tenant(&named),
            Some(named) => Err(no_tenant(&named)),
        }
    }

    pub fn grant(&self) -> &Grant {
        &self.grant
    }

    /// The whole host. Only the administrator may have it.
    pub fn host(&self) -> Result<Arc<Host>> {
        let refusal = || {
            Error::new(
                StatusCode::FORBIDDEN,
                "only the administrator can do this",
                "use the token in the host's admin.token",
            )
        };
        self.grant.tenant.is_admin().then(|| self.host.clone()).ok_or_else(refusal)
    }

    /// Checks the token again after a wait, during which it may have been revoked.
    pub fn check_again(&self) -> Result<()> {
        look_up(&self.host, &self.token).map(drop)
    }

    pub fn actor(&self) -> Actor {
        Actor {
            by: self.grant.id.clone(),
            from: self.peer.map(|Peer(address)| address.ip().to_string()).unwrap_or_default(),
        }
    }
}

impl Tenant {
    /// Runs as one of the few commands that the tenant can have under way.
    pub(super) async fn command<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (permit, tenant) = (self.throttle.commands.clone().acquire_owned().await, self.clone());
        blocking(move || {
            let _permit = permit;
            work(&tenant)
        })
        .await
    }
}
