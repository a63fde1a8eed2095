//! Waits until every process has called, and has been called.

use std::io::ErrorKind;
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use openssl::ssl::SslAcceptor;

use crate::greeting::{Greeted, Life, Rebuff, SILENCE, Wire, greet};
use crate::link::Outgoing;
use crate::{Cluster, Link, Unjoined, acceptor};

const RETRY_PAUSE: Duration = Duration::from_millis(10);
/// After a refusal the others get this long to call, and so to learn the reason too.
const LINGERING: Duration = Duration::from_secs(1);
/// Callers that have yet to prove anything.
const MOST_STRANGERS: usize = 256;

enum News {
    Called(Greeted),
    Answered(Greeted),
    /// It has not been called yet, or has hung up since.
    Unreached(usize, String),
    Refused(String),
}

/// A pair of connections is good only if both lead to the same life of the peer.
#[derive(Default)]
struct Ways {
    outgoing: Option<(Life, Arc<Outgoing>)>,
    incoming: Option<(Life, Box<dyn Wire>)>,
}

impl Ways {
    fn are_good(&self) -> bool {
        matches!((&self.outgoing, &self.incoming), (Some((one, _)), Some((other, _))) if one == other)
    }
}

struct Gathering {
    cluster: Cluster,
    life: Life,
    tls: SslAcceptor,
    news: Sender<News>,
    is_over: AtomicBool,
}

/// Returns the links by process, with `None` in this one's own place.
pub fn gather(cluster: Cluster) -> Result<Vec<Option<Arc<Link>>>, Unjoined> {
    let tls = match &cluster.tls {
        Some(tls) => acceptor(tls).map_err(Unjoined::Refused)?,
        None => crate::tls::self_signed_acceptor()
            .map_err(|error| Unjoined::Failed(format!("cannot make a key for TLS: {error}")))?,
    };
    let own = &cluster.hosts[cluster.process];
    let listener = TcpListener::bind(own)
        .and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    let listener = listener.map_err(|error| {
        Unjoined::Failed(format!("cannot listen on {own}: {error}\n  --process must name this machine's own place in --hosts, with a port that is free"))
    })?;
    let (news, heard) = channel();
    let mut life = [0; 8];
    openssl::rand::rand_bytes(&mut life)
        .map_err(|error| Unjoined::Failed(format!("cannot draw a random number: {error}")))?;
    let life = u64::from_le_bytes(life);
    let gathering = Arc::new(Gathering { cluster, life, tls, news, is_over: false.into() });
    let cluster = &gathering.cluster;
    let others = || (0..cluster.hosts.len()).filter(|&process| process != cluster.process);
    for process in others() {
        gathering.spawn(move |gathering| gathering.call(process));
    }

    let mut ways: Vec<_> = cluster.hosts.iter().map(|_| Ways::default()).collect();
    let mut troubles = vec!["it has not called back".to_owned(); ways.len()];
    let (started, mut refusal) = (Instant::now(), None::<(String, Instant)>);
    let gathered = loop {
        gathering.answer(&listener);
        match heard.recv_timeout(RETRY_PAUSE / 4) {
            Ok(News::Called(Greeted { process, life, wire })) => {
                ways[process].outgoing = Some((life, Outgoing::new(wire)));
            }
            Ok(News::Answered(Greeted { process, life, wire })) => {
                ways[process].incoming = Some((life, wire));
            }
            Ok(News::Unreached(process, why)) => {
                (ways[process].outgoing, troubles[process]) = (None, why)
            }
            Ok(News::Refused(why)) => _ = refusal.get_or_insert((why, Instant::now())),
            Err(_) => {}
        }
        let missing: Vec<_> = others().filter(|&process| !ways[process].are_good()).collect();
        if let Some((why, _)) = refusal.take_if(|(_, at)| at.elapsed() > LINGERING) {
            break Err(Unjoined::Refused(why));
        } else if missing.is_empty() {
            break Ok(());
        } else if refusal.is_none() && started.elapsed() > cluster.patience {
            let trouble = |process: usize| {
                if ways[process].outgoing.is_some() {
                    "it answers, but cannot call back"
                } else {
                    &troubles[process]
                }
            };
            let missing: Vec<_> = missing
                .into_iter()
                .map(|process| format!("{} ({})", cluster.name(process), trouble(process)))
                .collect();
            break Err(Unjoined::Failed(format!(
                "no word in {:?} from {}\n  start every process, check that they can reach each other, or raise --peer-timeout",
                cluster.patience,
                missing.join(" or ")
            )));
        }
    };
    gathering.is_over.store(true, Ordering::Relaxed);
    gathered?;
    let links = ways.into_iter().enumerate().map(|(process, Ways { outgoing, incoming })| {
        outgoing.zip(incoming).map(|((_, outgoing), (_, incoming))| {
            Link::open(cluster.name(process), outgoing, incoming, cluster.on_loss.clone())
        })
    });
    Ok(links.collect())
}

impl Gathering {
    /// If there is no thread to be had, the peer is missed and named.
    fn spawn(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) {
        let this = self.clone();
        let _ = std::thread::Builder::new().name("greeting".into()).spawn(move || work(&this));
    }

    /// Anyone may call, so a caller that fails is only turned away. A peer that is wrong is found by calling it.
    fn answer(self: &Arc<Self>, listener: &TcpListener) {
        while Arc::strong_count(self) < MOST_STRANGERS + self.cluster.hosts.len()
            && let Ok((stream, _)) = listener.accept()
        {
            self.spawn(move |this| {
                if stream.set_nonblocking(false).is_ok()
                    && let Ok(greeted) = this.greet(stream, false)
                {
                    let _ = this.news.send(News::Answered(greeted));
                }
            });
        }
    }

    fn greet(&self, stream: TcpStream, is_caller: bool) -> Result<Greeted, Rebuff> {
        greet(&self.cluster, self.life, &self.tls, stream, is_caller)
    }

    /// Calls again whenever the peer hangs up. If a dead connection counted, processes that are restarted
    /// in turn would end each other for ever.
    fn call(&self, process: usize) {
        while !self.is_over.load(Ordering::Relaxed) {
            let trouble = match self.call_once(process) {
                Ok(()) => "it has hung up".into(),
                Err(Rebuff::Broken(why)) => why,
                Err(Rebuff::Refused(why)) => {
                    let name = self.cluster.name(process);
                    let _ = self.news.send(News::Refused(format!("{name} {why}")));
                    return;
                }
            };
            let _ = self.news.send(News::Unreached(process, trouble));
            std::thread::sleep(RETRY_PAUSE);
        }
    }

    /// Returns when the peer has hung up, or all have met.
    fn call_once(&self, process: usize) -> Result<(), Rebuff> {
        let stream = connect(&self.cluster.hosts[process])?;
        let greeted = self.greet(stream.try_clone()?, true)?;
        if greeted.process != process {
            return Err(Rebuff::Refused(format!(
                "says that it is process {}\n  give all processes --hosts in the same order",
                greeted.process
            )));
        }
        let _ = self.news.send(News::Called(greeted));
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

fn connect(host: &str) -> std::io::Result<TcpStream> {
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
