//! The imports of `wit/guest/imports.wit`.

use std::ops::ControlFlow;
use std::sync::Arc;

use plimsoll_batch::{Port, headers};
use plimsoll_operators::MetricKind;
use plimsoll_operators::process::{Effect, KeyState};
use plimsoll_plan::Partition;
use plimsoll_shares::lock;
use plimsoll_time::{Timestamp, Watermark};
use wasmtime::component::{ComponentNamedList, Lift, Linker, LinkerInstance, Lower};
use wasmtime::{Result, StoreContextMut};

use crate::call::{EFFECT_BYTES, Violation};
use crate::imports::{Host, Undo, message};
use crate::types::{TimeDomain, interface_name};

/// A scan's answer ends with the entry that takes it past this.
const MAX_SCAN_BYTES: usize = 1 << 20;

type Bytes = Vec<u8>;

pub(super) fn add_to_linker(linker: &mut Linker<Host>) -> Result<()> {
    let mut event = linker.instance(&interface_name("event"))?;
    getter(&mut event, "key", |host| {
        Some(String::from_utf8_lossy(&host.event.key).into_owned()).filter(|key| !key.is_empty())
    })?;
    getter(&mut event, "time", |host| host.event.timestamp.map(|time| time.0))?;
    getter(&mut event, "watermark", |host| host.event.now.watermark.time().map(|time| time.0))?;
    getter(&mut event, "now", |host| host.event.now.clock.0)?;

    let mut origin = linker.instance(&interface_name("origin"))?;
    getter(&mut origin, "source", |host| {
        Some(host.setup.placing.as_ref()?.plan.steps[host.partition()?.source].name.clone())
    })?;
    getter(&mut origin, "partition", |host| Some(host.partition()?.name.clone()))?;
    getter(&mut origin, "offset", |host| {
        Some(host.partition()?.feed.number(host.event.origin?.position))
    })?;
    getter(&mut origin, "headers", |host| {
        let owned = |(name, value): (&str, &[u8])| (name.to_owned(), value.to_vec());
        headers::read(&host.event.headers).map(owned).collect::<Vec<_>>()
    })?;

    let mut state = linker.instance(&interface_name("state"))?;
    function(&mut state, "get", |host, (name,): (Bytes,)| {
        host.allowance.read_state()?;
        host.handed_over += name.len() + EFFECT_BYTES;
        Ok((host.state.get(&name).map(<[u8]>::to_vec),))
    })?;
    function(&mut state, "put", |host, (name, value): (Bytes, Bytes)| {
        host.allowance.store(name.len() + value.len())?;
        host.store(name, Some(&value))
    })?;
    function(&mut state, "delete", |host, (name,): (Bytes,)| {
        host.allowance.store(name.len())?;
        host.store(name, None)
    })?;
    function(&mut state, "clear", |host, ()| host.clear_state())?;
    function(&mut state, "scan", |host, (start, end, limit): (Bytes, Option<Bytes>, u32)| {
        host.allowance.read_state()?;
        host.handed_over += 2 * (start.len() + EFFECT_BYTES);
        Ok((scan(&host.state, &start, end.as_deref(), limit),))
    })?;
    function(&mut state, "version", |host, ()| {
        host.allowance.read_state()?;
        Ok((if host.state.is_empty() { host.state_version } else { host.state.version },))
    })?;

    let mut broadcast = linker.instance(&interface_name("broadcast-state"))?;
    function(&mut broadcast, "get", |host, (name,): (Bytes,)| {
        host.read_broadcast(name.len(), |state| (state.get(&name).map(<[u8]>::to_vec),))
    })?;
    function(&mut broadcast, "scan", |host, (start, end, limit): (Bytes, Option<Bytes>, u32)| {
        host.read_broadcast(2 * start.len(), |state| (scan(state, &start, end.as_deref(), limit),))
    })?;
    function(&mut broadcast, "put", |host, (name, value): (Bytes, Bytes)| {
        host.allowance.store_broadcast(name.len() + value.len())?;
        host.store(name, Some(&value))
    })?;
    function(&mut broadcast, "delete", |host, (name,): (Bytes,)| {
        host.allowance.store_broadcast(name.len())?;
        host.store(name, None)
    })?;

    let mut metrics = linker.instance(&interface_name("metrics"))?;
    for (name, kind) in ["count", "set", "observe"].into_iter().zip(MetricKind::ALL) {
        function(&mut metrics, name, move |host, (name, value): (String, f64)| {
            host.allowance.metric(kind, name.as_bytes(), value)?;
            let name = host.effects.keep(name.as_bytes());
            host.effects.list.push(Effect::Metric { kind, name, value });
            host.has_metrics = true;
            Ok(())
        })?;
    }

    let mut timers = linker.instance(&interface_name("timers"))?;
    for (name, effect) in
        [("register", Effect::RegisterTimer as fn(_, _) -> _), ("delete", Effect::DeleteTimer)]
    {
        function(&mut timers, name, move |host, (domain, time): (TimeDomain, i64)| {
            host.allowance.timer()?;
            host.effects.list.push(effect(domain.into(), Timestamp(time)));
            Ok(())
        })?;
    }

    let mut output = linker.instance(&interface_name("output"))?;
    function(&mut output, "emit", |host, (record,): (Bytes,)| {
        host.emit(Port::MAIN, None, &record)
    })?;
    function(&mut output, "emit-keyed", |host, (key, record): (String, Bytes)| {
        let key = host.allowance.key(key.as_bytes())?;
        host.emit(Port::MAIN, Some(&key), &record)
    })?;
    function(&mut output, "emit-to", |host, (tag, record): (String, Bytes)| {
        host.emit(host.allowance.port(tag.as_bytes())?, None, &record)
    })?;

    let mut collector = linker.instance(&interface_name("collector"))?;
    function(&mut collector, "collect", |host, (record, time): (Bytes, Option<i64>)| {
        host.allowance.collect(record.len())?;
        let record = host.effects.keep(&record);
        host.effects.list.push(Effect::Collect { record, timestamp: time.map(Timestamp) });
        Ok(())
    })?;
    function(&mut collector, "emit-watermark", |host, (time,): (i64,)| {
        host.allowance.collect(0)?;
        host.effects.list.push(Effect::Watermark(Watermark(time)));
        Ok(())
    })?;

    let mut diagnostics = linker.instance(&interface_name("diagnostics"))?;
    function(&mut diagnostics, "log", |host, (text,): (String,)| {
        if !host.is_replica {
            host.setup.log.guest_line(message(&text).as_bytes());
        }
        Ok(())
    })?;
    function(&mut diagnostics, "report-panic", |host, (text,): (String,)| {
        host.panic = Some(message(&text));
        Ok(())
    })
}

fn function<P, R>(
    interface: &mut LinkerInstance<Host>,
    name: &str,
    body: impl Fn(&mut Host, P) -> std::result::Result<R, Violation> + Send + Sync + 'static,
) -> Result<()>
where
    P: ComponentNamedList + Lift + 'static,
    R: ComponentNamedList + Lower + 'static,
{
    interface.func_wrap(name, move |mut store: StoreContextMut<Host>, params| {
        Ok(body(store.data_mut(), params)?)
    })
}

fn getter<R: Lower + 'static>(
    interface: &mut LinkerInstance<Host>,
    name: &str,
    get: fn(&Host) -> R,
) -> Result<()> {
    function(interface, name, move |host, ()| Ok((get(host),)))
}

fn scan(state: &KeyState, start: &[u8], end: Option<&[u8]>, limit: u32) -> Vec<(Bytes, Bytes)> {
    let (mut found, mut bytes) = (Vec::new(), 0);
    state.scan(start, |name, value| {
        if found.len() >= limit as usize
            || bytes >= MAX_SCAN_BYTES
            || end.is_some_and(|end| name >= end)
        {
            return ControlFlow::Break(());
        }
        bytes += KeyState::ENTRY_BYTES + name.len() + value.len();
        found.push((name.to_vec(), value.to_vec()));
        ControlFlow::Continue(())
    });
    found
}

impl Host {
    fn partition(&self) -> Option<Arc<Partition>> {
        Some(self.setup.placing.as_ref()?.registry.get(self.event.origin?.partition))
    }

    /// `bytes` is how many the guest has handed over to ask.
    fn read_broadcast<T>(
        &mut self,
        bytes: usize,
        read: impl FnOnce(&KeyState) -> T,
    ) -> std::result::Result<T, Violation> {
        self.allowance.read_broadcast()?;
        self.handed_over += bytes + EFFECT_BYTES;
        Ok(if self.allowance.in_broadcast {
            read(&self.state)
        } else {
            read(&lock(&self.broadcast))
        })
    }

    fn store(&mut self, name: Bytes, value: Option<&[u8]>) -> std::result::Result<(), Violation> {
        let old = self.state.set(&name, value).map(|old| old.into_vec());
        let version = std::mem::replace(&mut self.state.version, self.state_version);
        self.undo.push(Undo::Entry { name, value: old, version });
        self.allowance.hold(self.state.bytes())
    }

    fn clear_state(&mut self) -> std::result::Result<(), Violation> {
        self.allowance.store(0)?;
        self.undo.push(Undo::Whole(std::mem::take(&mut self.state)));
        Ok(())
    }

    fn emit(
        &mut self,
        port: Port,
        key: Option<&[u8]>,
        record: &[u8],
    ) -> std::result::Result<(), Violation> {
        self.allowance.emit(record.len())?;
        let (key, record) = (key.map(|key| self.effects.keep(key)), self.effects.keep(record));
        self.effects.list.push(Effect::Emit { port, key, record });
        Ok(())
    }
}
