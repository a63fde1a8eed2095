//! What the other processes tell the first while the job runs.

use std::sync::Arc;
use std::thread::Scope;
use std::time::Duration;

use plimsoll_peers::Link;

use crate::Peers;
use crate::Summary;
use crate::checkpoint::WorkerSnapshot;
use crate::cluster::files::FileServer;
use crate::cluster::messages::{FollowerMessage, LeaderMessage};
use crate::context::Context;

const REMOTE_STATS_PERIOD: Duration = Duration::from_millis(500);

/// Returns what waits for their summaries.
pub(crate) fn listen_to_followers<'s>(
    scope: &'s Scope<'s, '_>,
    context: &'s Context,
    peers: &'s Peers,
) -> impl FnOnce() -> Vec<Summary> {
    let listen = move |process: usize, link: &Link| {
        let workers = context.workers_of(process);
        let coordinator: Vec<_> = workers
            .clone()
            .map(|worker| {
                context.coordinator().and_then(|coordinator| coordinator.take_sender(worker))
            })
            .collect();
        let mut files = FileServer::default();
        loop {
            match link.next_note()? {
                FollowerMessage::WorkerSnapshot(worker, part) => {
                    _ = coordinator
                        .get(worker - workers.start)?
                        .as_ref()
                        .map(|coordinator| coordinator.send(*part).is_ok())
                }
                FollowerMessage::RemoteStats(remote_stats) => {
                    _ = context.monitor().map(|monitor| monitor.receive(process, remote_stats))
                }
                FollowerMessage::File(request) => {
                    link.send_note(&LeaderMessage::File(files.answer(request, context.state())))
                }
                FollowerMessage::Stop => context.control().stop(),
                FollowerMessage::AbandonedCall => context.control().note_abandoned_call(),
                FollowerMessage::Done(summary) => return Some(summary),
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

/// Passes on this process's parts of checkpoints, its statistics and a wish to stop, while `work` runs.
pub(crate) fn report_to_first<T>(
    context: &Context,
    first: &Arc<Link>,
    parts: Vec<std::sync::mpsc::Receiver<WorkerSnapshot>>,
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
                parts.iter().for_each(|part| {
                    first.send_note(&FollowerMessage::WorkerSnapshot(worker, part.into()))
                })
            });
        }
        scope.spawn(move || {
            let mut is_last = false;
            while !is_last {
                is_last = done.recv_timeout(REMOTE_STATS_PERIOD)
                    == Err(std::sync::mpsc::RecvTimeoutError::Disconnected);
                context.monitor().inspect(|monitor| {
                    first.send_note(&FollowerMessage::RemoteStats(monitor.remote_stats()))
                });
                if context.control().is_stopping() {
                    first.send_note(&FollowerMessage::Stop);
                }
            }
        });
        let result = work();
        context.coordinator().inspect(|coordinator| coordinator.close());
        drop(is_working);
        result
    })
}
