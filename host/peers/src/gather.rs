//! Waits until every process has called, and has been called.

use std::io::ErrorKind;
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use openssl::ssl::SslAcceptor;

use crate::greeting::{Rebuff, SILENCE, Wire, greet};
use crate::link::Outgoing;
use crate::{Cluster, Link, Unjoined, acceptor};

const RETRY_PAUSE: Duration = Duration::from_millis(10);
/// After a refusal the others get this long to call, and so to learn the reason too.
const LINGERING: Duration = Duration::from_secs(1);
/// Callers that have yet to prove anything.
const MOST_STRANGERS: usize = 256;

enum News {
    Called(usize, Box<dyn Wire>),
    Answered(usize, Box<dyn Wire>),
    Unreached(usize, String),
    Refused(String),
}

struct Gathering {
    cluster: Cluster,
    tls: Option<SslAcceptor>,
    news: Sender<News>,
    is_over: AtomicBool,
}

/// Returns the links by process, with `None` in this one's own place.
pub fn gather(cluster: Cluster) -> Result<Vec<Option<Arc<Link>>>, Unjoined> {
    let tls = cluster.tls.as_ref().map(acceptor).transpose().map_err(Unjoined::Refused)?;
    let own = &cluster.hosts[cluster.process];
    let listener = TcpListener::bind(own)
        .and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    let listener = listener.map_err(|error| {
        Unjoined::Failed(format!("cannot listen on {own}: {error}\n  --process must name this machine's own place in --hosts, with a port that is free"))
    })?;
    let (news, heard) = channel();
    let gathering = Arc::new(Gathering { cluster, tls, news, is_over: false.into() });
    let cluster = &gathering.cluster;
    let others = || (0..cluster.hosts.len()).filter(|&process| process != cluster.process);
    for process in others() {
        gathering.spawn(move |gathering| gathering.call(process));
    }

    let mut ways: Vec<_> = cluster.hosts.iter().map(|_| (None, None)).collect();
    let mut troubles = vec!["it has not called back".to_owned(); ways.len()];
    let (started, mut refusal) = (Instant::now(), None::<(String, Instant)>);
    let gathered = loop {
        gathering.answer(&listener);
        match heard.recv_timeout(RETRY_PAUSE / 4) {
            Ok(News::Called(process, wire)) => ways[process].0 = Some(Outgoing::new(wire)),
            Ok(News::Answered(process, wire)) => ways[process].1 = Some(wire),
            Ok(News::Unreached(process, why)) => troubles[process] = why,
            Ok(News::Refused(why)) => _ = refusal.get_or_insert((why, Instant::now())),
            Err(_) => {}
        }
        let missing: Vec<_> =
            others().filter(|&process| !matches!(ways[process], (Some(_), Some(_)))).collect();
        if let Some((why, _)) = refusal.take_if(|(_, at)| at.elapsed() > LINGERING) {
            break Err(Unjoined::Refused(why));
        } else if missing.is_empty() {
            break Ok(());
        } else if refusal.is_none() && started.elapsed() > cluster.patience {
            let trouble = |process: usize| {
                if ways[process].0.is_some() {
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
    let links = ways.into_iter().enumerate().map(|(process, (outgoing, incoming))| {
        outgoing.zip(incoming).map(|(outgoing, incoming)| {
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
                let greeted = stream
                    .set_nonblocking(false)
                    .map_err(Rebuff::from)
                    .and_then(|()| greet(&this.cluster, this.tls.as_ref(), stream, false));
                if let Ok((process, wire)) = greeted {
                    let _ = this.news.send(News::Answered(process, wire));
                }
            });
        }
    }

    fn call(&self, process: usize) {
        let name = self.cluster.name(process);
        let last_word = loop {
            let greeted = connect(&self.cluster.hosts[process]).map_err(Rebuff::from);
            match greeted.and_then(|stream| greet(&self.cluster, self.tls.as_ref(), stream, true)) {
                Ok((found, wire)) if found == process => break News::Called(process, wire),
                Ok((found, _)) => {
                    break News::Refused(format!(
                        "{name} says that it is process {found}\n  give all processes --hosts in the same order"
                    ));
                }
                Err(Rebuff::Refused(why)) => break News::Refused(format!("{name} {why}")),
                Err(Rebuff::Broken(why)) => _ = self.news.send(News::Unreached(process, why)),
            }
            if self.is_over.load(Ordering::Relaxed) {
                return;
            }
            std::thread::sleep(RETRY_PAUSE);
        };
        let _ = self.news.send(last_word);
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
