//! How a job names what only a host has: its tenant's secrets, and the components in its library.

use crate::Problem;

/// As in `${secret:NAME}`.
pub const SECRET_PREFIX: &str = "secret:";

/// As in `library:NAME@VERSION`.
pub const LIBRARY_PREFIX: &str = "library:";

/// The environment variable that gives `${name}` its value outside a host.
pub fn environment_name(name: &str) -> String {
    match name.strip_prefix(SECRET_PREFIX) {
        Some(secret) => {
            format!("PLIMSOLL_SECRET_{}", secret.to_uppercase().replace(['-', '.'], "_"))
        }
        None => name.into(),
    }
}

/// For a `${name}` that has no value.
pub(crate) fn not_set(name: &str) -> Problem {
    match name.strip_prefix(SECRET_PREFIX) {
        Some(secret) => Problem::new(
            format!("the secret `{secret}` is not set"),
            format!(
                "on a host, store it with `plimsoll secret set {secret}`; outside a host, as for `run` and `check`, give its value in the environment variable {}",
                environment_name(name)
            ),
        ),
        None => Problem::new(
            format!("the environment variable `{name}` is not set"),
            "set it for this command, or write the value here",
        ),
    }
}
