//! A certificate and its key.

use std::path::{Path, PathBuf};

use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::PKey;
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod, SslOptions};
use openssl::x509::{X509, X509Name};

/// A peer that is killed closes its socket with no word. What it sends has lengths, so a cut shows all the same.
pub(crate) const CLOSING: SslOptions = SslOptions::IGNORE_UNEXPECTED_EOF;

/// PEM files.
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error(
        "cannot use {path} as the {what}: {why}\n  name a certificate and its key, in PEM and with no password"
    )]
    Unusable { what: &'static str, path: PathBuf, why: String },
    #[error(transparent)]
    OpenSsl(#[from] ErrorStack),
}

pub fn acceptor(Tls { certificate, key }: &Tls) -> Result<SslAcceptor, TlsError> {
    let unusable = |what, path: &Path, error: ErrorStack| {
        let why = match std::fs::File::open(path) {
            Err(error) => error.to_string(),
            Ok(_) => error
                .errors()
                .first()
                .and_then(|error| error.reason())
                .unwrap_or("it cannot be read")
                .into(),
        };
        TlsError::Unusable { what, path: path.into(), why }
    };
    let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls())?;
    builder
        .set_certificate_chain_file(certificate)
        .map_err(|error| unusable("certificate", certificate, error))?;
    let keyed = builder
        .set_private_key_file(key, SslFiletype::PEM)
        .and_then(|()| builder.check_private_key());
    keyed.map_err(|error| unusable("key", key, error))?;
    builder.set_options(CLOSING);
    Ok(builder.build())
}

/// With a key that is made for this run. Peers check the proof of their secret, and never a certificate.
pub(crate) fn self_signed_acceptor() -> Result<SslAcceptor, ErrorStack> {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?;
    let key = PKey::from_ec_key(EcKey::generate(&curve)?)?;
    let mut name = X509Name::builder()?;
    name.append_entry_by_nid(Nid::COMMONNAME, "plimsoll")?;
    let (name, mut certificate) = (name.build(), X509::builder()?);
    certificate.set_subject_name(&name)?;
    certificate.set_issuer_name(&name)?;
    certificate.set_not_before(&*Asn1Time::days_from_now(0)?)?;
    certificate.set_not_after(&*Asn1Time::days_from_now(1)?)?;
    certificate.set_pubkey(&key)?;
    certificate.sign(&key, MessageDigest::sha256())?;
    let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls())?;
    builder.set_certificate(&certificate.build())?;
    builder.set_private_key(&key)?;
    builder.set_options(CLOSING);
    Ok(builder.build())
}
