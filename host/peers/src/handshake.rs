//! What two processes say before they trust each other. Every release must greet like this, so that it can
//! tell another what differs.
//!
//! 1. Both send `MAGIC`, and a 1 for TLS. All that follows is inside it.
//! 2. Both send a random challenge. The caller proves the secret, and only then the one called.
//! 3. Both send their number, their incarnation and their terms, as JSON.
//!
//! A proof covers the TLS session's own key. So nobody can stand between the two, whoever signed the certificate.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use openssl::ssl::{SslAcceptor, SslConnector, SslMethod, SslStream, SslVerifyMode, SslVersion};

use crate::Cluster;
use crate::tls::CLOSING;

const MAGIC: &[u8; 15] = b"plimsoll peer 1";
const MAX_TERMS_BYTES: usize = 64 << 10;

/// For each read and write, then and later. A peer that is there says something far more often.
pub(crate) const SILENCE: Duration = Duration::from_secs(5);

pub(crate) trait Wire: Read + Write + Send {}

impl<W: Read + Write + Send> Wire for W {}

/// Drawn at random when a process starts, so that its peers can tell when it has started again.
pub(crate) type Incarnation = u64;

pub(crate) struct Peer {
    pub process: usize,
    pub incarnation: Incarnation,
    pub wire: Box<dyn Wire>,
}

pub(crate) enum HandshakeError {
    /// Words that follow the peer's name, and then a remedy.
    Refused(String),
    Broken(String),
}

impl From<io::Error> for HandshakeError {
    fn from(error: io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

fn broken(error: impl std::fmt::Display) -> HandshakeError {
    HandshakeError::Broken(error.to_string())
}

fn swap<const N: usize>(wire: &mut dyn Wire, own: &[u8; N]) -> io::Result<[u8; N]> {
    let mut theirs = [0; N];
    wire.write_all(own).and_then(|()| wire.read_exact(&mut theirs)).map(|()| theirs)
}

pub(crate) fn shake_hands(
    cluster: &Cluster,
    incarnation: Incarnation,
    tls: &SslAcceptor,
    mut stream: TcpStream,
    is_caller: bool,
) -> Result<Peer, HandshakeError> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(SILENCE))?;
    stream.set_write_timeout(Some(SILENCE))?;
    if swap(&mut stream, MAGIC)? != *MAGIC {
        return Err(HandshakeError::Refused(
            "is no process of a Plimsoll job\n  check its address in --hosts".into(),
        ));
    }
    if swap(&mut stream, &[1])? != [1] {
        return Err(HandshakeError::Refused(
            "is an older Plimsoll\n  run the same one on every machine".into(),
        ));
    }
    let stream =
        if is_caller { call_securely(stream)? } else { tls.accept(stream).map_err(broken)? };
    let mut session = [0; 32];
    stream
        .ssl()
        .export_keying_material(&mut session, "EXPORTER-plimsoll-peer", None)
        .map_err(broken)?;
    let mut wire: Box<dyn Wire> = Box::new(stream);
    prove(&mut *wire, &cluster.secret, &session, is_caller)?;
    let (process, incarnation) = agree(&mut *wire, cluster, incarnation)?;
    Ok(Peer { process, incarnation, wire })
}

fn call_securely(stream: TcpStream) -> Result<SslStream<TcpStream>, HandshakeError> {
    let mut connector = SslConnector::builder(SslMethod::tls()).map_err(broken)?;
    connector.set_options(CLOSING);
    connector.set_verify(SslVerifyMode::NONE);
    connector.set_min_proto_version(Some(SslVersion::TLS1_3)).map_err(broken)?;
    let connector = connector.build().configure().map_err(broken)?;
    connector
        .verify_hostname(false)
        .use_server_name_indication(false)
        .connect("", stream)
        .map_err(broken)
}

fn prove(
    wire: &mut dyn Wire,
    secret: &str,
    session: &[u8],
    is_caller: bool,
) -> Result<(), HandshakeError> {
    let mut own = [0; 32];
    openssl::rand::rand_bytes(&mut own).map_err(broken)?;
    let theirs = swap(wire, &own)?;
    let challenges = if is_caller { [own, theirs] } else { [theirs, own] };
    let proof = |of_caller: bool| {
        let key = PKey::hmac(secret.as_bytes())?;
        let said = [&[of_caller.into()], challenges.as_flattened(), session].concat();
        Signer::new(MessageDigest::sha256(), &key)?.sign_oneshot_to_vec(&said)
    };
    let (given, wanted) = (proof(is_caller).map_err(broken)?, proof(!is_caller).map_err(broken)?);

    let mut received = vec![0; wanted.len()];
    if is_caller {
        wire.write_all(&given)?;
    }
    wire.read_exact(&mut received)?;
    let is_right = openssl::memcmp::eq(&received, &wanted);
    if !is_caller {
        // A stranger gets nothing that it could guess the secret from.
        wire.write_all(if is_right { &given } else { &[0; 32] })?;
    }
    let refusal = || {
        HandshakeError::Refused(
            "has another secret\n  give all processes the same PLIMSOLL_CLUSTER_SECRET".into(),
        )
    };
    is_right.then_some(()).ok_or_else(refusal)
}

/// The first term that differs, in words. Both lists have the same order, so both processes name the same term.
fn difference(own: &[(String, String)], theirs: &[(String, String)]) -> Option<String> {
    let value = |terms: &[(String, String)], what: &str| {
        terms
            .iter()
            .find(|(each, _)| each == what)
            .map(|(_, value)| value.escape_debug().to_string())
    };
    let place = (0..own.len()).find(|&place| own.get(place) != theirs.get(place))?;
    let only_theirs = theirs.get(place).filter(|(what, _)| value(own, what).is_none());
    let (what, _) = only_theirs.unwrap_or(&own[place]);
    let [there, here] =
        [theirs, own].map(|terms| value(terms, what).unwrap_or("no such thing".into()));
    Some(format!("differs in {what}: it has {there}, and this process {here}"))
}

fn agree(
    wire: &mut dyn Wire,
    cluster: &Cluster,
    incarnation: Incarnation,
) -> Result<(usize, Incarnation), HandshakeError> {
    let own =
        serde_json::to_vec(&(cluster.process, incarnation, &cluster.terms)).map_err(broken)?;
    let length = u32::from_le_bytes(swap(wire, &(own.len() as u32).to_le_bytes())?) as usize;
    let mut theirs = vec![0; length.min(MAX_TERMS_BYTES)];
    wire.write_all(&own).and_then(|()| wire.read_exact(&mut theirs))?;
    let (process, incarnation, terms): (usize, Incarnation, Vec<(String, String)>) =
        serde_json::from_slice(&theirs).map_err(broken)?;

    if let Some(difference) = difference(&cluster.terms, &terms) {
        const REMEDY: &str = "run the same Plimsoll, with the same job, components, input files, --hosts and --parallelism, on every machine";
        return Err(HandshakeError::Refused(format!("{difference}\n  {REMEDY}")));
    }
    if process == cluster.process || process >= cluster.hosts.len() {
        return Err(HandshakeError::Refused(format!(
            "says that it is process {process}\n  give all processes --hosts in the same order, and each its own place in it with --process"
        )));
    }
    Ok((process, incarnation))
}
