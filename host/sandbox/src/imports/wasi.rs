//! As much of WASI as a language's runtime needs to start, and nothing real behind it.

use std::pin::Pin;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use plimsoll_shares::lock;
use plimsoll_time::Timestamp;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use tokio::io::AsyncWrite;
use wasmtime::StoreContextMut;
use wasmtime::component::Linker;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult, subscribe};
use wasmtime_wasi::{
    HostMonotonicClock, HostWallClock, ResourceTable, WasiCtx, WasiCtxView, WasiView, async_trait,
};

use crate::Log;
use crate::imports::{Host, MAX_MESSAGE_BYTES};

/// Resources live in the host's memory, which the guest's limit does not cover.
const MAX_RESOURCES: usize = 1000;
const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// The version that wasmtime-wasi implements. Shadowing an interface needs its exact name.
const MONOTONIC_CLOCK: &str = "wasi:clocks/monotonic-clock@0.2.12";

pub(crate) struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    clock: JobClock,
}

impl Wasi {
    pub fn new(log: Log, seed: [u8; 32]) -> Self {
        let mut seeds = Xoshiro256PlusPlus::from_seed(seed);
        let clock = JobClock::default();
        let context = WasiCtx::builder()
            .stdout(Lines::new(log.clone()))
            .stderr(Lines::new(log))
            .wall_clock(clock.clone())
            .monotonic_clock(clock.clone())
            .secure_random(Xoshiro256PlusPlus::from_rng(&mut seeds))
            .insecure_random(Xoshiro256PlusPlus::from_rng(&mut seeds))
            .insecure_random_seed(seeds.next_u64().into())
            .max_random_size(MAX_RANDOM_BYTES)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        Self { context, table, clock }
    }

    pub fn set_clock(&self, now: Timestamp) {
        self.clock.millis.store(now.0, Ordering::Relaxed);
    }

    /// How often the guest has read a clock so far.
    pub fn clock_readings(&self) -> i64 {
        self.clock.readings.load(Ordering::Relaxed)
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi.context, table: &mut self.wasi.table }
    }
}

pub(super) fn add_to_linker(linker: &mut Linker<Host>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    // wasmtime-wasi would really sleep, and epochs cannot interrupt that.
    let mut clock = linker.allow_shadowing(true).instance(MONOTONIC_CLOCK)?;
    clock.func_wrap("now", |store: StoreContextMut<Host>, ()| {
        Ok((HostMonotonicClock::now(&store.data().wasi.clock),))
    })?;
    clock.func_wrap("resolution", |store: StoreContextMut<Host>, ()| {
        Ok((HostMonotonicClock::resolution(&store.data().wasi.clock),))
    })?;
    for name in ["subscribe-instant", "subscribe-duration"] {
        clock.func_wrap(name, |mut store: StoreContextMut<Host>, (_when,): (u64,)| {
            let table = &mut store.data_mut().wasi.table;
            let elapsed = table.push(Elapsed)?;
            Ok((subscribe(table, elapsed)?,))
        })?;
    }
    Ok(())
}

/// A wait that is already over.
struct Elapsed;

#[async_trait]
impl Pollable for Elapsed {
    async fn ready(&mut self) {}
}

#[derive(Clone, Default)]
struct JobClock {
    millis: Arc<AtomicI64>,
    readings: Arc<AtomicI64>,
}

impl HostWallClock for JobClock {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        self.readings.fetch_add(1, Ordering::Relaxed);
        Duration::from_millis(self.millis.load(Ordering::Relaxed).try_into().unwrap_or(0))
    }
}

impl HostMonotonicClock for JobClock {
    fn resolution(&self) -> u64 {
        1_000_000
    }

    fn now(&self) -> u64 {
        // Go's runtime stops if it reads zero.
        HostWallClock::now(self).as_nanos().try_into().unwrap_or(u64::MAX).max(1)
    }
}

/// Standard output or error, sent to the job's log a line at a time.
#[derive(Clone)]
struct Lines {
    log: Log,
    /// One for all of a stream's handles, however many the guest opens.
    line: Arc<Mutex<Vec<u8>>>,
}

impl Lines {
    fn new(log: Log) -> Self {
        Self { log, line: Arc::default() }
    }

    fn take(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let mut line = lock(&self.line);
            let room = MAX_MESSAGE_BYTES - line.len();
            line.extend_from_slice(&piece[..piece.len().min(room)]);
            drop(line);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let mut line = lock(&self.line);
        if !line.is_empty() {
            self.log.guest_line(line.trim_ascii_end());
            line.clear();
        }
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        self.end_line();
    }
}

impl IsTerminal for Lines {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Lines {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait]
impl Pollable for Lines {
    async fn ready(&mut self) {}
}

impl OutputStream for Lines {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.take(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_MESSAGE_BYTES)
    }
}

impl AsyncWrite for Lines {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context,
        bytes: &[u8],
    ) -> Poll<std::io::Result<usize>> {
        self.get_mut().take(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
