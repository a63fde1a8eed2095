//! A certificate and its key.

use std::path::{Path, PathBuf};

use openssl::error::ErrorStack;
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod};

/// PEM files.
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub fn acceptor(Tls { certificate, key }: &Tls) -> Result<SslAcceptor, String> {
    let unusable = |what: &str, path: &Path, error: ErrorStack| {
        let why = match std::fs::File::open(path) {
            Err(error) => error.to_string(),
            Ok(_) => error
                .errors()
                .first()
                .and_then(|error| error.reason())
                .unwrap_or("it cannot be read")
                .into(),
        };
        format!(
            "cannot use {} as the {what}: {why}\n  name a certificate and its key, in PEM and with no password",
            path.display()
        )
    };
    let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls())
        .map_err(|error| error.to_string())?;
    builder
        .set_certificate_chain_file(certificate)
        .map_err(|error| unusable("certificate", certificate, error))?;
    let keyed = builder
        .set_private_key_file(key, SslFiletype::PEM)
        .and_then(|()| builder.check_private_key());
    keyed.map_err(|error| unusable("key", key, error))?;
    Ok(builder.build())
}
