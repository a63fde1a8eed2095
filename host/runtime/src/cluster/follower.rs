//! Another process's end of its link to the first, while the job runs.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};

use anyhow::{Result, anyhow};
use plimsoll_peers::Link;
use plimsoll_state::File;

use crate::checkpoint::{Committable, Outboxes, PendingCheckpoint, WorkerSnapshot};
use crate::cluster::messages::{Answer, FollowerMessage, LeaderMessage, NOTE_PERIOD};
use crate::context::Context;
use crate::state::FileName;

/// What this process's sinks had been given at one cut.
type SinkCuts = Vec<Box<dyn Committable>>;

/// Serves the first process while `work` runs, and until that process closes the run. `parts` are by worker.
pub(crate) fn follow_first<T>(
    context: &Context,
    (first, answers): (&Link, Sender<Answer>),
    parts: Vec<Receiver<WorkerSnapshot>>,
    work: impl FnOnce() -> T,
) -> T {
    let ((unpublished, cuts), (stored, numbers), (is_working, done)) =
        (channel(), channel(), channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || listen(context, first, &answers, &stored));
        scope.spawn(move || {
            for (number, cuts) in numbers.iter().zip(cuts) {
                first.send_note(&FollowerMessage::Published(
                    publish(cuts, number).map_err(|error| error.to_string()),
                ));
            }
        });
        let own = parts
            .into_iter()
            .enumerate()
            .filter(|(worker, _)| context.own_workers().contains(worker));
        let relays = own.map(|(worker, parts)| {
            let unpublished = unpublished.clone();
            scope.spawn(move || {
                parts
                    .iter()
                    .for_each(|part| send_part(context, first, (worker, part), &unpublished))
            })
        });
        let relays: Vec<_> = relays.collect();
        let reporting = scope.spawn(move || report(context, first, &done));
        let result = work();
        context.coordinator().inspect(|coordinator| coordinator.close());
        relays.into_iter().for_each(|relay| _ = relay.join());
        drop((is_working, unpublished));
        let _ = reporting.join();
        first.send_note(&FollowerMessage::WorkersEnded);
        result
    })
}

/// `stored` gets the number of each checkpoint whose results this process is to publish.
fn listen(context: &Context, first: &Link, answers: &Sender<Answer>, stored: &Sender<u64>) {
    loop {
        match first.next_note() {
            Some(LeaderMessage::Answer(answer)) => _ = answers.send(answer),
            Some(LeaderMessage::Publish(number)) => _ = stored.send(number),
            Some(LeaderMessage::Stop) => context.control().stop(),
            _ => return,
        }
    }
}

/// Passes on its statistics and a wish to stop.
fn report(context: &Context, first: &Link, done: &Receiver<()>) {
    let mut is_last = false;
    while !is_last {
        is_last = done.recv_timeout(NOTE_PERIOD) == Err(RecvTimeoutError::Disconnected);
        context.monitor().inspect(|monitor| {
            first.send_note(&FollowerMessage::RemoteStats(monitor.remote_stats()))
        });
        if context.control().is_stopping() {
            first.send_note(&FollowerMessage::Stop);
        }
    }
}

fn send_part(
    context: &Context,
    first: &Link,
    (worker, mut part): (usize, WorkerSnapshot),
    unpublished: &Sender<SinkCuts>,
) {
    let mut cuts = std::mem::take(&mut part.sinks);
    match store_outboxes(context, &mut cuts) {
        Ok(None) => {}
        Ok(outboxes) => (part.outboxes, _) = (outboxes, unpublished.send(cuts)),
        Err(error) => part.failure = Some(error.to_string()),
    }
    first.send_note(&FollowerMessage::WorkerSnapshot(worker, part.into()));
}

/// `None` if no sink has messages that wait for the checkpoint.
fn store_outboxes(context: &Context, cuts: &mut SinkCuts) -> Result<Option<Outboxes>> {
    let mut pending = PendingCheckpoint::new();
    let blocks = cuts
        .iter_mut()
        .map(|cut| Ok(cut.flush(&mut pending, true)?.outbox))
        .collect::<Result<Vec<_>>>()?;
    let Some(files) = context.state().files().filter(|_| blocks.iter().any(Option::is_some)) else {
        return Ok(None);
    };
    let bytes = pending.into_bytes();
    let (checksum, file): (_, Arc<dyn File>) = (crc32fast::hash(&bytes), Arc::new(bytes));
    let stored =
        files.store(&file, checksum, None).map(|()| files.name_of(&file).unwrap_or_default());
    let name = stored
        .map_err(|cause| anyhow!("cannot write the results for Kafka to a checkpoint: {cause}"))?;
    Ok(Some(Outboxes { file: FileName { name, bytes: file.length(), checksum }, blocks }))
}

fn publish(cuts: SinkCuts, number: u64) -> Result<()> {
    cuts.into_iter().try_for_each(|cut| cut.publish(number).map(drop))
}
