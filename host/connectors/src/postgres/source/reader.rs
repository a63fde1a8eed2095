//! A table as a partition. A thread of its own talks to the server.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::future::select;
use plimsoll_plan::{PostgresSource, Problem};
use tokio::sync::mpsc::error::TryRecvError;
use tokio::sync::mpsc::{Receiver, channel};
use tokio_postgres::Client;

use crate::client::{Access, runtime};
use crate::input::{Chunk, Position, Read, ReadOptions, Reader, Supply};
use crate::postgres::catalog::Table;
use crate::postgres::connection::{connect, with_table};
use crate::postgres::source::changes::Changes;
use crate::postgres::source::position::TablePosition;
use crate::postgres::source::records::{Delivery, Records};
use crate::postgres::source::replication::Replication;
use crate::postgres::source::slot::{LOST, START_OVER, Slot};
use crate::postgres::source::{requirements, snapshot};
use crate::retry::{Backoff, STOP_POLL, Setback};

/// When this many chunks wait, the server does too.
const QUEUED_CHUNKS: usize = 4;

struct TableReader {
    deliveries: Receiver<Delivery>,
    position: TablePosition,
    has_end: bool,
    is_caught_up: Arc<AtomicBool>,
}

/// A source that reads changes has a `slot`.
pub fn read_table(
    source: &Arc<PostgresSource>,
    slot: Option<Arc<Slot>>,
    position: Option<&Position>,
    access: Access,
    options: &ReadOptions,
) -> Result<Box<dyn Reader>> {
    // A slot that the user has named may be meant to go on from where another program has left it.
    let goes_on =
        source.replication.as_ref().is_some_and(|own| own.slot.is_some() && !own.takes_snapshot);
    let mut is_stale = position.is_none() && !goes_on;
    let position = if let Some(Position::Table(position)) = position {
        position.clone()
    } else {
        TablePosition::default()
    };
    let ((sender, deliveries), runtime) = (channel(QUEUED_CHUNKS), runtime()?);
    let reader = TableReader {
        deliveries,
        position: position.clone(),
        has_end: slot.is_none(),
        is_caught_up: Arc::default(),
    };
    let mut records = Records {
        source: source.clone(),
        position,
        chunk: Chunk::default(),
        sender: sender.clone(),
        waker: options.waker.clone(),
        max_record: options.max_record,
        is_caught_up: reader.is_caught_up.clone(),
    };
    let read = move || {
        let work = async {
            if let Err(problem) =
                keep_reading(&mut records, slot.as_deref(), &mut is_stale, &access).await
            {
                records.send().await;
                let _ = sender.send(Err(with_table(&records.source.table, problem))).await;
                (records.waker)();
            }
        };
        runtime.block_on(async { _ = select(pin!(work), pin!(sender.closed())).await });
    };
    let thread = std::thread::Builder::new().name("postgres".into()).spawn(read);
    thread.map_err(|error| anyhow!("cannot start a thread: {error}"))?;
    Ok(Box::new(reader))
}

/// `is_stale` says that any slot of that name is from before the job started over.
async fn keep_reading(
    records: &mut Records,
    slot: Option<&Slot>,
    is_stale: &mut bool,
    access: &Access,
) -> Result<(), Problem> {
    while slot.is_some_and(|slot| !slot.is_temporary && slot.confirmed().is_none()) {
        tokio::time::sleep(STOP_POLL).await;
    }
    let mut backoff = access.backoff();
    while slot.is_some() || !records.position.has_all_rows {
        match read_once(records, slot, is_stale, access, &mut backoff).await {
            Ok(()) => {}
            Err(Setback::Outage(cause)) => {
                records.set_caught_up(false);
                if !backoff
                    .wait(&format!("cannot use {}: {cause}", records.source.table), Duration::ZERO)
                    .await
                {
                    // The job is stopping, and needs nothing more of this.
                    break;
                }
            }
            Err(setback) => return Err(setback.into_problem()),
        }
    }
    std::future::pending().await
}

/// On one connection.
async fn read_once(
    records: &mut Records,
    slot: Option<&Slot>,
    is_stale: &mut bool,
    access: &Access,
    backoff: &mut Backoff<'_>,
) -> Result<(), Setback> {
    let source = records.source.clone();
    let client = connect(&source.table.database, access).await?;
    let table = Table::read(&client, &source.table).await?;
    if *records.position.table.get_or_insert(table.oid) != table.oid {
        return Err(Setback::lasting("it has been dropped and made again", START_OVER));
    }
    let Some((slot, planned)) = slot.zip(source.replication.as_ref()) else {
        backoff.reset();
        return snapshot::read(&client, &table, records, access).await;
    };
    requirements::check(&client, &table, &source).await?;
    let publication = requirements::publication(&client, &table, planned).await?;
    let mut replication = Replication::connect(&source.table.database, access).await?;
    if *is_stale && !slot.is_temporary && slot.start(&client).await?.is_some() {
        slot.drop_from(&client).await?;
    }
    *is_stale = false;
    let start = take_slot(&client, &mut replication, slot, &records.position).await?;
    if !records.position.has_all_rows && planned.takes_snapshot {
        backoff.reset();
        snapshot::read(&client, &table, records, access).await?;
    } else if !records.position.has_all_rows {
        (records.position.lsn, records.position.has_all_rows) = (start, true);
        records.position.snapshots.clear();
    }
    replication.start(&slot.name, records.position.lsn, &publication).await?;
    backoff.reset();
    Changes { client: &client, table: &table, slot, records, shape: planned.shape }
        .stream(&mut replication)
        .await
}

/// Makes the slot, unless changes have been missed without it. Returns where it starts.
async fn take_slot(
    client: &Client,
    replication: &mut Replication,
    slot: &Slot,
    position: &TablePosition,
) -> Result<u64, Setback> {
    let (name, has_begun) = (&slot.name, position.has_begun());
    match slot.start(client).await? {
        None | Some(LOST) if !has_begun => {
            slot.drop_from(client).await?;
            Ok(replication.create_slot(name, slot.is_temporary).await?.0)
        }
        Some(LOST) => Err(Setback::lasting(
            format!("the server has deleted the log of its slot `{name}`, so changes are missing"),
            format!("raise `max_slot_wal_keep_size`, and {START_OVER}"),
        )),
        None if slot.is_temporary => Err(Setback::lasting(
            "its slot has gone with a lost connection, as the job keeps no checkpoints",
            "run it again with --checkpoint-dir DIR",
        )),
        None => Err(Setback::lasting(
            format!("its slot `{name}` has been dropped, with the changes since"),
            START_OVER,
        )),
        Some(start) if has_begun && start > position.lsn => Err(Setback::lasting(
            format!("its slot `{name}` has moved past the checkpoint, so changes are missing"),
            START_OVER,
        )),
        Some(start) => Ok(start),
    }
}

impl TableReader {
    fn has_ended(&self) -> bool {
        self.has_end && self.position.has_all_rows
    }
}

impl Reader for TableReader {
    fn supply(&mut self) -> Supply {
        match self.is_caught_up.load(Ordering::Acquire) {
            _ if self.has_ended() || !self.deliveries.is_empty() => Supply::Ready,
            true => Supply::Exhausted,
            false => Supply::Awaited,
        }
    }

    fn read(&mut self, _: usize) -> Result<Read> {
        match self.deliveries.try_recv() {
            _ if self.has_ended() => Ok(Read::End),
            Ok(Ok((chunk, position))) => {
                self.position = position;
                Ok(if chunk.entries.is_empty() { Read::Silent } else { Read::Records(chunk) })
            }
            Ok(Err(Problem { cause, remedy })) => Err(anyhow!("{cause}; {remedy}")),
            Err(TryRecvError::Empty) => Ok(Read::Silent),
            Err(TryRecvError::Disconnected) => {
                Err(anyhow!("its reader has stopped, which is a bug in Plimsoll"))
            }
        }
    }

    fn position(&self) -> Option<Position> {
        Some(Position::Table(self.position.clone()))
    }
}
