//! `serve`.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, ValueHint};
use plimsoll_peers::Tls;
use plimsoll_server::ServerConfig;

use crate::{FAILED, Status, WRONG_INPUT, fail, xdg_folder};

pub const USUAL_ADDRESS: &str = "127.0.0.1:7470";

#[derive(Args)]
pub struct Serve {
    /// Where jobs, tenants and checkpoints are kept [default: ~/.local/share/plimsoll]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    data: Option<PathBuf>,
    #[arg(long, value_name = "HOST:PORT", default_value = USUAL_ADDRESS, value_parser = ServerConfig::address)]
    listen: SocketAddr,
    /// Serve TLS with this certificate and its chain, in PEM
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Listen beyond loopback without TLS, as behind a proxy that has it
    #[arg(long, conflicts_with = "tls_cert")]
    allow_plain_http: bool,
}

pub fn usual_data_folder() -> Option<PathBuf> {
    xdg_folder("XDG_DATA_HOME", ".local/share")
}

pub fn serve(
    Serve { data, listen, tls_cert, tls_key, allow_plain_http }: Serve,
) -> Result<(), Status> {
    let tls = tls_cert.zip(tls_key).map(|(certificate, key)| Tls { certificate, key });
    if !listen.ip().is_loopback() && tls.is_none() && !allow_plain_http {
        return Err(fail(
            WRONG_INPUT,
            format!(
                "{listen} is beyond loopback, where tokens would travel unencrypted\n  give --tls-cert and --tls-key, or accept that with --allow-plain-http"
            ),
        ));
    }
    let data = data
        .or_else(usual_data_folder)
        .ok_or_else(|| fail(WRONG_INPUT, "there is no home folder; give --data DIR"))?;
    plimsoll_server::serve(ServerConfig { data, listen, tls }).map_err(|cause| fail(FAILED, cause))
}
