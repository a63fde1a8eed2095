//! Waits until every process has called, and has been called.

use std::io::ErrorKind;
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use openssl::ssl::SslAcceptor;

use crate::handshake::{HandshakeError, Incarnation, Peer, SILENCE, Wire, shake_hands};
use crate::link::Outgoing;
use crate::{Cluster, JoinError, Link, acceptor};

const RETRY_PAUSE: Duration = Duration::from_millis(10);
/// After a refusal the others get this long to call, and so to learn the reason too.
const LINGERING: Duration = Duration::from_secs(1);
/// Callers that have yet to prove anything.
const MOST_UNAUTHENTICATED: usize = 256;

enum Event {
    Called(Peer),
    Answered(Peer),
    /// The peer could not be called, or has hung up since.
    Unreached(usize, String),
    Refused(String),
}

/// A pair of connections is good only if both lead to the same incarnation of the peer.
#[derive(Default)]
struct Connections {
    outgoing: Option<(Incarnation, Arc<Outgoing>)>,
    incoming: Option<(Incarnation, Box<dyn Wire>)>,
}

impl Connections {
    fn are_good(&self) -> bool {
        matches!((&self.outgoing, &self.incoming), (Some((one, _)), Some((other, _))) if one == other)
    }
}

struct Connecting {
    cluster: Cluster,
    incarnation: Incarnation,
    tls: SslAcceptor,
    events: Sender<Event>,
    is_over: AtomicBool,
}

/// Returns the links by process, with `None` in this one's own place.
pub fn connect(cluster: Cluster) -> Result<Vec<Option<Arc<Link>>>, JoinError> {
    let tls = match &cluster.tls {
        Some(tls) => acceptor(tls).map_err(|error| JoinError::Refused(error.to_string()))?,
        None => crate::tls::self_signed_acceptor()
            .map_err(|error| JoinError::Failed(format!("cannot make a key for TLS: {error}")))?,
    };
    let own = &cluster.hosts[cluster.process];
    let listener = TcpListener::bind(own)
        .and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    let listener = listener.map_err(|error| {
        JoinError::Failed(format!("cannot listen on {own}: {error}\n  --process must name this machine's own place in --hosts, with a port that is free"))
    })?;
    let (events, received) = channel();
    let mut incarnation = [0; 8];
    openssl::rand::rand_bytes(&mut incarnation)
        .map_err(|error| JoinError::Failed(format!("cannot draw a random number: {error}")))?;
    let incarnation = u64::from_le_bytes(incarnation);
    let connecting =
        Arc::new(Connecting { cluster, incarnation, tls, events, is_over: false.into() });
    let cluster = &connecting.cluster;
    let others = || (0..cluster.hosts.len()).filter(|&process| process != cluster.process);
    for process in others() {
        connecting.spawn(move |connecting| connecting.call(process));
    }

    let mut connections: Vec<_> = cluster.hosts.iter().map(|_| Connections::default()).collect();
    let mut troubles = vec!["it has not called back".to_owned(); connections.len()];
    let (started, mut refusal) = (Instant::now(), None::<(String, Instant)>);
    let connected = loop {
        connecting.answer(&listener);
        match received.recv_timeout(RETRY_PAUSE / 4) {
            Ok(Event::Called(Peer { process, incarnation, wire })) => {
                connections[process].outgoing = Some((incarnation, Outgoing::new(wire)));
            }
            Ok(Event::Answered(Peer { process, incarnation, wire })) => {
                connections[process].incoming = Some((incarnation, wire));
            }
            Ok(Event::Unreached(process, why)) => {
                (connections[process].outgoing, troubles[process]) = (None, why)
            }
            Ok(Event::Refused(why)) => _ = refusal.get_or_insert((why, Instant::now())),
            Err(_) => {}
        }
        let missing: Vec<_> =
            others().filter(|&process| !connections[process].are_good()).collect();
        if let Some((why, _)) = refusal.take_if(|(_, at)| at.elapsed() > LINGERING) {
            break Err(JoinError::Refused(why));
        } else if missing.is_empty() {
            break Ok(());
        } else if refusal.is_none() && started.elapsed() > cluster.timeout {
            let trouble = |process: usize| {
                if connections[process].outgoing.is_some() {
                    "it answers, but cannot call back"
                } else {
                    &troubles[process]
                }
            };
            let missing: Vec<_> = missing
                .into_iter()
                .map(|process| format!("{} ({})", cluster.name(process), trouble(process)))
                .collect();
            break Err(JoinError::Failed(format!(
                "no word in {:?} from {}\n  start every process, check that they can reach each other, or raise --peer-timeout",
                cluster.timeout,
                missing.join(" or ")
            )));
        }
    };
    connecting.is_over.store(true, Ordering::Relaxed);
    connected?;
    let links =
        connections.into_iter().enumerate().map(|(process, Connections { outgoing, incoming })| {
            outgoing.zip(incoming).map(|((_, outgoing), (_, incoming))| {
                Link::open(cluster.name(process), outgoing, incoming, cluster.on_loss.clone())
            })
        });
    Ok(links.collect())
}

impl Connecting {
    /// If there is no thread to be had, the peer is missed and named.
    fn spawn(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) {
        let this = self.clone();
        let _ = std::thread::Builder::new().name("greeting".into()).spawn(move || work(&this));
    }

    /// Anyone may call, so a caller that fails is only turned away. A peer that is wrong is found by calling it.
    fn answer(self: &Arc<Self>, listener: &TcpListener) {
        while Arc::strong_count(self) < MOST_UNAUTHENTICATED + self.cluster.hosts.len()
            && let Ok((stream, _)) = listener.accept()
        {
            self.spawn(move |this| {
                if stream.set_nonblocking(false).is_ok()
                    && let Ok(peer) = this.shake_hands(stream, false)
                {
                    let _ = this.events.send(Event::Answered(peer));
                }
            });
        }
    }

    fn shake_hands(&self, stream: TcpStream, is_caller: bool) -> Result<Peer, HandshakeError> {
        shake_hands(&self.cluster, self.incarnation, &self.tls, stream, is_caller)
    }

    /// Calls again whenever the peer hangs up. If a dead connection counted, processes that are restarted
    /// in turn would end each other for ever.
    fn call(&self, process: usize) {
        while !self.is_over.load(Ordering::Relaxed) {
            let trouble = match self.call_once(process) {
                Ok(()) => "it has hung up".into(),
                Err(HandshakeError::Broken(why)) => why,
                Err(HandshakeError::Refused(why)) => {
                    let name = self.cluster.name(process);
                    let _ = self.events.send(Event::Refused(format!("{name} {why}")));
                    return;
                }
            };
            let _ = self.events.send(Event::Unreached(process, trouble));
            std::thread::sleep(RETRY_PAUSE);
        }
    }

    /// Returns when the peer has hung up, or all have met.
    fn call_once(&self, process: usize) -> Result<(), HandshakeError> {
        let stream = dial(&self.cluster.hosts[process])?;
        let peer = self.shake_hands(stream.try_clone()?, true)?;
        if peer.process != process {
            return Err(HandshakeError::Refused(format!(
                "says that it is process {}\n  give all processes --hosts in the same order",
                peer.process
            )));
        }
        let _ = self.events.send(Event::Called(peer));
        // The peer writes nothing more to this connection, so whatever can be read is its end.
        stream.set_read_timeout(Some(10 * RETRY_PAUSE))?;
        let is_quiet = |error: std::io::Error| {
            matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
        };
        while stream.peek(&mut [0]).is_err_and(is_quiet) {
            if self.is_over.load(Ordering::Relaxed) {
                break;
            }
        }
        Ok(())
    }
}

fn dial(host: &str) -> std::io::Result<TcpStream> {
    let mut connected = Err(ErrorKind::AddrNotAvailable.into());
    for address in host.to_socket_addrs()? {
        connected = connected.or_else(|_| TcpStream::connect_timeout(&address, SILENCE));
    }
    // A call to a port of this machine on which nobody listens yet can, rarely, reach itself.
    connected.and_then(|stream| match stream.local_addr()? == stream.peer_addr()? {
        true => Err(ErrorKind::ConnectionRefused.into()),
        false => Ok(stream),
    })
}
