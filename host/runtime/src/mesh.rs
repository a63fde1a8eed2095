//! Workers, and the messages between them. This is the only module that knows about timely.

use std::any::Any;
use std::cell::RefCell;
use std::io;
use std::net::Shutdown;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use plimsoll_connectors::Waker;
use plimsoll_peers::{Link, Track};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use timely::WorkerConfig;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::{AllocatorBuilder, Hooks};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::InputHandle;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::generic::Operator;
use timely::worker::Worker;

use crate::Peers;

const SPIN: Duration = Duration::from_micros(200);

pub(crate) trait Message: Serialize + DeserializeOwned + Clone + Send + 'static {}
impl<M: Serialize + DeserializeOwned + Clone + Send + 'static> Message for M {}

#[derive(Clone, Serialize, Deserialize)]
struct Envelope<M> {
    to: usize,
    /// Which exchange it belongs to, which is also its timely timestamp.
    exchange: u64,
    /// `None` says that the sender has crashed.
    message: Option<M>,
}

/// Another worker has crashed.
pub(crate) struct PeerLost;

/// One worker's connection to the others.
pub(crate) struct Mesh<'a, M: Message> {
    worker: &'a mut Worker,
    input: InputHandle<u64, CapacityContainerBuilder<Vec<Envelope<M>>>>,
    arrived: Rc<RefCell<Vec<Envelope<M>>>>,
    exchange: u64,
    /// Whether it stays awake for a moment when it waits, as waking takes as long as a good part of a round.
    pub spins: bool,
    busy_at: Instant,
}

/// Runs `work` on each of this process's `workers`, and returns the results in worker order; `None` where it panicked.
pub(crate) fn run<M: Message, T: Send + 'static>(
    workers: usize,
    peers: Option<&Peers>,
    work: impl Fn(&mut Mesh<M>) -> T + Send + Sync + 'static,
) -> Result<Vec<Option<T>>> {
    let (builders, threads) = allocators(workers, peers)?;
    let guards =
        timely::execute::execute_from(builders, threads, WorkerConfig::default(), move |worker| {
            let workers = worker.peers();
            let mut mesh = Mesh::new(worker);
            let result = catch_unwind(AssertUnwindSafe(|| work(&mut mesh))).ok();
            if result.is_none() {
                // Otherwise the others would wait for this worker for ever.
                (0..workers).for_each(|to| {
                    mesh.input.send(Envelope { to, exchange: mesh.exchange, message: None })
                });
            }
            result
        })
        .map_err(anyhow::Error::msg)?;
    Ok(guards.join().into_iter().map(|result| result.ok().flatten()).collect())
}

/// With what keeps their threads for the network alive.
fn allocators(
    workers: usize,
    peers: Option<&Peers>,
) -> Result<(Vec<AllocatorBuilder>, Box<dyn Any + Send>)> {
    let hooks = Hooks::default();
    let local = ProcessBuilder::new_typed_vector(workers, hooks.refill.clone(), None);
    let Some(peers) = peers else {
        return Ok((local.into_iter().map(AllocatorBuilder::Process).collect(), Box::new(())));
    };
    let sockets = peers.links.iter().map(|link| link.clone().map(Socket)).collect();
    let networked =
        initialize_networking_from_sockets(local, sockets, peers.process, workers, hooks);
    let (builders, threads) =
        networked.map_err(|error| anyhow!("cannot start a thread: {error}"))?;
    Ok((builders.into_iter().map(AllocatorBuilder::Tcp).collect(), Box::new(threads)))
}

/// A link as timely sees it. It never fails, as timely would panic; a link that breaks ends the process.
#[derive(Clone)]
struct Socket(Arc<Link>);

impl io::Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.0.read(Track::Records, buffer))
    }
}

impl io::Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(Track::Records, bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Socket {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        self.0.end(Track::Records);
        Ok(())
    }
}

impl<'a, M: Message> Mesh<'a, M> {
    fn new(worker: &'a mut Worker) -> Self {
        let mut input = InputHandle::new();
        let arrived = Rc::<RefCell<Vec<_>>>::default();
        let receiver = arrived.clone();
        worker.dataflow(|scope| {
            let route = Exchange::new(|envelope: &Envelope<M>| envelope.to as u64);
            input.to_stream(scope).sink(route, "mesh", move |(input, _)| {
                input.for_each(|_, envelopes: &mut Vec<_>| receiver.borrow_mut().append(envelopes));
            });
        });
        Self { worker, input, arrived, exchange: 0, spins: false, busy_at: Instant::now() }
    }

    pub fn index(&self) -> usize {
        self.worker.index()
    }

    /// Ends this worker's [`wait`](Self::wait) from another thread.
    pub fn waker(&self) -> Waker {
        let thread = std::thread::current();
        Arc::new(move || thread.unpark())
    }

    /// Sends `messages[n]` to worker `n`, and returns one message from each worker, in no order.
    /// While it waits, it calls `use_time` for as long as that finds something to do.
    pub fn exchange(
        &mut self,
        messages: Vec<M>,
        mut use_time: impl FnMut() -> bool,
    ) -> Result<Vec<M>, PeerLost> {
        let (exchange, workers) = (self.exchange, messages.len());
        let mut received = Vec::with_capacity(workers);
        for (to, message) in messages.into_iter().enumerate() {
            if to == self.index() {
                received.push(message);
            } else {
                self.input.send(Envelope { to, exchange, message: Some(message) });
            }
        }
        (self.exchange, self.busy_at) = (self.exchange + 1, Instant::now());
        self.input.advance_to(self.exchange);
        self.worker.step();
        loop {
            let is_due = |envelope: &mut Envelope<M>| {
                envelope.exchange == exchange || envelope.message.is_none()
            };
            for envelope in self.arrived.borrow_mut().extract_if(.., is_due) {
                received.push(envelope.message.ok_or(PeerLost)?);
            }
            if received.len() == workers {
                return Ok(received);
            }
            let wait = if use_time() { Some(Duration::ZERO) } else { None };
            self.wait(wait);
        }
    }

    /// Whether another worker has begun the next exchange.
    pub fn is_awaited(&self) -> bool {
        !self.arrived.borrow().is_empty()
    }

    /// Sleeps until a message comes, the waker is called or `timeout` passes. It may return sooner.
    pub fn wait(&mut self, timeout: Option<Duration>) {
        if timeout == Some(Duration::ZERO) {
            self.worker.step();
            self.busy_at = Instant::now();
            return plimsoll_shares::give_way();
        }
        if self.spins && self.busy_at.elapsed() < SPIN {
            std::thread::yield_now();
            self.worker.step();
            return;
        }
        plimsoll_shares::aside(|| self.worker.step_or_park(timeout));
    }
}
