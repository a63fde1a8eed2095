//! Connections, and the limits that keep a slow or silent client from tying anything up.

mod write_timeout;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use openssl::ssl::{Ssl, SslAcceptor};
use plimsoll_shares::{can_spare, descriptor_limit, lock};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinHandle;
use tracing::warn;

use self::write_timeout::WriteTimeout;

const MAX_CONNECTIONS: usize = 4096;

/// Once half of the process's descriptors are in use, connections get one in this many, and jobs the rest.
const SCARCE_SHARE: usize = 8;

const MAX_HEAD_BYTES: usize = 64 << 10;

/// For a handshake, and from one answer to the end of the next request's head.
const HEAD_TIME: Duration = Duration::from_secs(30);

/// Where a request came from.
#[derive(Clone, Copy)]
pub(crate) struct Peer(pub SocketAddr);

/// The oldest first, each with whether a request is being worked on.
type Connections = Mutex<BTreeMap<u64, (JoinHandle<()>, Arc<AtomicBool>)>>;

pub(crate) fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(MAX_CONNECTIONS as u32)
}

/// Accepts and serves connections for ever.
pub(crate) async fn accept(listener: TcpListener, tls: Option<SslAcceptor>, router: Router) {
    let (connections, mut has_warned) = (Arc::<Connections>::default(), false);
    for number in 0.. {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                if !std::mem::replace(&mut has_warned, true) {
                    warn!("cannot accept a connection: {error}");
                }
                drop_an_idle_one(&connections).await;
                tokio::time::sleep(Duration::from_millis(10)).await;
                continue;
            }
        };
        let most = if can_spare(&stream) { usize::MAX } else { descriptor_limit() / SCARCE_SHARE };
        let is_full = || lock(&connections).len() >= most.min(MAX_CONNECTIONS);
        while is_full() && drop_an_idle_one(&connections).await {}
        if is_full() {
            continue;
        }
        let is_busy = Arc::<AtomicBool>::default();
        let connection = secure(
            stream,
            tls.clone(),
            Connection { router: router.clone(), peer, is_busy: is_busy.clone() },
        );
        let (mut open, all) = (lock(&connections), connections.clone());
        let task = tokio::spawn(async move {
            connection.await;
            lock(&all).remove(&number);
        });
        open.insert(number, (task, is_busy));
    }
}

/// Only a token can keep a connection busy, so those without one cannot keep others out.
async fn drop_an_idle_one(connections: &Connections) -> bool {
    let oldest = lock(connections)
        .extract_if(.., |_, (task, is_busy)| task.is_finished() || !is_busy.load(Ordering::Relaxed))
        .next();
    let Some((_, (task, _))) = oldest else { return false };
    task.abort();
    // Only then is its descriptor free.
    let _ = task.await;
    true
}

struct Connection {
    router: Router,
    peer: SocketAddr,
    is_busy: Arc<AtomicBool>,
}

async fn secure(stream: TcpStream, tls: Option<SslAcceptor>, connection: Connection) {
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return connection.over(stream).await };
    let Ok(mut stream) =
        Ssl::new(tls.context()).and_then(|ssl| tokio_openssl::SslStream::new(ssl, stream))
    else {
        return;
    };
    if let Ok(Ok(())) = tokio::time::timeout(HEAD_TIME, Pin::new(&mut stream).accept()).await {
        connection.over(stream).await;
    }
}

impl Connection {
    async fn over(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let router = TowerToHyperService::new(self.router);
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(Peer(self.peer));
            let (answer, is_busy) = (router.call(request), self.is_busy.clone());
            async move {
                is_busy.store(true, Ordering::Relaxed);
                let answer: Result<_, Infallible> = answer.await;
                is_busy.store(false, Ordering::Relaxed);
                answer
            }
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME);
        // The buffer may grow past its size in one read, so that alone is no limit on a head.
        http.max_buf_size(MAX_HEAD_BYTES).max_header_size(MAX_HEAD_BYTES);
        // How a connection ends is the client's business.
        let _ = http.serve_connection(TokioIo::new(WriteTimeout::new(stream)), service).await;
    }
}

/// The URL at which a client on this machine reaches `address`.
pub(crate) fn url(mut address: SocketAddr, has_tls: bool) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            std::net::Ipv4Addr::LOCALHOST.into()
        } else {
            std::net::Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("http{}://{address}", if has_tls { "s" } else { "" })
}
