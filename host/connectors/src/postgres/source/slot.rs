//! A source's replication slot.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use plimsoll_json::hex;
use plimsoll_plan::{PostgresSource, Problem, Replication};
use sha2::{Digest, Sha256};
use tokio_postgres::Client;

use crate::client::Access;
use crate::postgres::connection::{connect, with_table};
use crate::postgres::source::replication::parse_lsn;
use crate::retry::Setback;

pub(super) const START_OVER: &str = "start over with --fresh";

/// The start of a slot whose log the server has given up.
pub(super) const LOST: u64 = u64::MAX;

/// A source's slot, as its reader and the job's checkpoints share it.
pub struct Slot {
    pub name: String,
    /// Without checkpoints no later run could use it, so it goes with its connection.
    pub(super) is_temporary: bool,
    /// Set by the first checkpoint. A slot that was made before it would be nobody's after a crash.
    confirmed: OnceLock<AtomicU64>,
}

impl Slot {
    /// `identity` tells the job from all others, and `source` is the step's name.
    pub fn new(
        replication: &Replication,
        identity: &str,
        source: &str,
        is_temporary: bool,
    ) -> Self {
        let hash = Sha256::digest(format!("{identity} {source}"));
        let name = replication.slot.clone().unwrap_or(format!("plimsoll_{}", hex(&hash[..12])));
        Self { name, is_temporary, confirmed: OnceLock::new() }
    }

    /// A checkpoint is durable that needs nothing of the log before `lsn`.
    pub fn confirm(&self, lsn: u64) {
        self.confirmed.get_or_init(AtomicU64::default).store(lsn, Ordering::Relaxed);
    }

    pub(super) fn confirmed(&self) -> Option<u64> {
        self.confirmed.get().map(|lsn| lsn.load(Ordering::Relaxed))
    }

    /// The place in the log before which the server has dropped its changes. `None` if there is no such slot.
    pub(super) async fn start(&self, client: &Client) -> Result<Option<u64>, Setback> {
        let sql = "SELECT coalesce(confirmed_flush_lsn, '0/0')::text, (plugin::text, database) = ('pgoutput', current_database()),
                wal_status IS NOT DISTINCT FROM 'lost'
            FROM pg_replication_slots WHERE slot_name::text = $1";
        let Some(row) = client.query_opt(sql, &[&self.name]).await? else { return Ok(None) };
        if row.try_get::<_, Option<bool>>(1)? != Some(true) {
            let cause = format!("the slot `{}` is for another database or plugin", self.name);
            return Err(Setback::lasting(cause, "choose another name"));
        }
        match parse_lsn(row.try_get(0)?) {
            _ if row.try_get(2)? => Ok(Some(LOST)),
            Some(lsn @ 1..) => Ok(Some(lsn)),
            _ => Err(Setback::Outage(format!("the slot `{}` is being made", self.name))),
        }
    }

    pub(super) async fn drop_from(&self, client: &Client) -> Result<(), Setback> {
        let sql = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
            WHERE slot_name::text = $1 AND database = current_database()";
        Ok(client.execute(sql, &[&self.name]).await.map(drop)?)
    }
}

/// Refuses a slot that is there before its job has made it. The source would drop it, and the job that it belongs to would
/// lose its changes.
pub fn check_slot_is_free(
    source: &PostgresSource,
    name: &str,
    access: &Access,
) -> Result<(), Problem> {
    let checked = access.probe(async || {
        let client = connect(&source.table.database, access).await?;
        let sql = "SELECT FROM pg_replication_slots WHERE slot_name::text = $1 AND NOT temporary";
        match client.query_opt(sql, &[&name]).await? {
            None => Ok(()),
            Some(_) => Err(Setback::lasting(
                format!("the slot `{name}` exists, and no checkpoint of this job names it"),
                format!(
                    "choose another name, or if nothing needs that slot, run `SELECT pg_drop_replication_slot('{name}')` there"
                ),
            )),
        }
    });
    checked.map_err(|problem| with_table(&source.table, problem))
}

/// For a source that will not run again. Its slot would make the server keep its log for ever.
pub fn drop_slot(source: &PostgresSource, slot: &Slot, access: &Access) -> Result<(), Problem> {
    let dropped = access
        .probe(async || slot.drop_from(&connect(&source.table.database, access).await?).await);
    dropped.map_err(|problem| {
        let remedy = format!("run `SELECT pg_drop_replication_slot('{}')` there", slot.name);
        Problem::new(
            format!("cannot drop a slot at {:?}: {}", source.table.database, problem.cause),
            remedy,
        )
    })
}

/// The place in the log before which the server has dropped the slot's changes. `None` if there is no such slot.
pub fn slot_start(
    source: &PostgresSource,
    slot: &Slot,
    access: &Access,
) -> Result<Option<u64>, Problem> {
    let start = std::cell::Cell::new(None);
    access.probe(async || {
        start.set(slot.start(&connect(&source.table.database, access).await?).await?);
        Ok(())
    })?;
    Ok(start.get())
}
