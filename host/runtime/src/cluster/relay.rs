//! What the other processes tell the first while the job runs.

use std::sync::Arc;
use std::thread::Scope;
use std::time::Duration;

use plimsoll_peers::Link;
use serde::{Deserialize, Serialize};

use crate::Summary;
use crate::checkpoint::Part;
use crate::cluster::Peers;
use crate::context::Context;
use crate::monitor::Dispatch;

const DISPATCH_PERIOD: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
pub(crate) enum Note {
    /// With its worker.
    Part(usize, Box<Part>),
    Dispatch(Dispatch),
    /// It has had a signal.
    Stop,
    /// It has cut off a guest's call for that.
    AbandonedCall,
    /// Its workers have ended, and this is what they did.
    Done(Summary),
}

/// Returns what waits for their summaries.
pub(crate) fn listen_to_followers<'s>(
    scope: &'s Scope<'s, '_>,
    context: &'s Context,
    peers: &'s Peers,
) -> impl FnOnce() -> Vec<Summary> {
    let listen = move |process: usize, link: &Link| {
        let workers = context.workers_of(process);
        let keeper: Vec<_> = workers
            .clone()
            .map(|worker| context.keeper().and_then(|keeper| keeper.take_sender(worker)))
            .collect();
        loop {
            match link.next_note()? {
                Note::Part(worker, part) => {
                    _ = keeper
                        .get(worker - workers.start)?
                        .as_ref()
                        .map(|keeper| keeper.send(*part).is_ok())
                }
                Note::Dispatch(dispatch) => {
                    _ = context.monitor().map(|monitor| monitor.receive(process, dispatch))
                }
                Note::Stop => context.control().stop(),
                Note::AbandonedCall => context.control().note_abandoned_call(),
                Note::Done(summary) => return Some(summary),
            }
        }
    };
    let links = peers
        .links
        .iter()
        .enumerate()
        .filter_map(|(process, link)| Some((process, link.as_ref()?)));
    let listeners: Vec<_> =
        links.map(|(process, link)| scope.spawn(move || listen(process, link))).collect();
    move || listeners.into_iter().filter_map(|listener| listener.join().ok()?).collect()
}

/// Passes on this process's parts of checkpoints, its bulletins and a wish to stop, while `work` runs.
pub(crate) fn report_to_first<T>(
    context: &Context,
    first: &Arc<Link>,
    parts: Vec<std::sync::mpsc::Receiver<Part>>,
    work: impl FnOnce() -> T,
) -> T {
    let (is_working, done) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        for (worker, parts) in parts
            .into_iter()
            .enumerate()
            .filter(|(worker, _)| context.own_workers().contains(worker))
        {
            scope.spawn(move || {
                parts.iter().for_each(|part| first.send_note(&Note::Part(worker, part.into())))
            });
        }
        scope.spawn(move || {
            let mut is_last = false;
            while !is_last {
                is_last = done.recv_timeout(DISPATCH_PERIOD)
                    == Err(std::sync::mpsc::RecvTimeoutError::Disconnected);
                context
                    .monitor()
                    .inspect(|monitor| first.send_note(&Note::Dispatch(monitor.dispatch())));
                if context.control().is_stopping() {
                    first.send_note(&Note::Stop);
                }
            }
        });
        let result = work();
        context.keeper().inspect(|keeper| keeper.close());
        drop(is_working);
        result
    })
}
