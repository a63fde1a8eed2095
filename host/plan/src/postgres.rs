//! A job's tables in PostgreSQL.

use std::fmt;
use std::path::PathBuf;

/// A database, and how to log in to it.
#[derive(Clone)]
pub struct Database {
    /// As a URL spells it, so an IPv6 address has brackets.
    pub host: String,
    pub port: u16,
    pub name: String,
    pub user: String,
    pub password: Option<String>,
    pub ssl_mode: SslMode,
    /// A PEM file of the authorities to trust, in place of the system's.
    pub root_certificates: Option<PathBuf>,
}

/// libpq's `sslmode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Database {
    /// Such as `db.example:5432/shop`.
    pub fn address(&self) -> String {
        format!("{}:{}/{}", self.host, self.port, self.name)
    }
}

/// Leaves out the password.
impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.address())
    }
}

#[derive(Clone, Debug)]
pub struct PostgresTable {
    pub database: Database,
    /// It may start with its schema and a dot.
    pub name: String,
    /// The columns that SQL has declared, which are the only ones that are used.
    pub declared: Option<Vec<String>>,
}

impl fmt::Display for PostgresTable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "table `{}` at {:?}", self.name, self.database)
    }
}

impl PostgresTable {
    /// What a checkpoint knows it by. A database may move to another server.
    pub(crate) fn identity(&self) -> String {
        format!("table `{}` of database `{}`", self.name, self.database.name)
    }
}

#[derive(Clone, Debug)]
pub struct PostgresSink {
    pub table: PostgresTable,
    /// Without one, rows are only added.
    pub key: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct PostgresSource {
    pub table: PostgresTable,
    /// `None` reads the rows once, as plain records.
    pub replication: Option<Replication>,
}

impl PostgresSource {
    /// The slot that the user has named, if the source makes that anew when it starts.
    pub fn slot_to_make(&self) -> Option<&str> {
        self.replication.as_ref().filter(|own| own.takes_snapshot)?.slot.as_deref()
    }

    /// How its table is read, as a checkpoint compares that.
    pub(crate) fn reads(&self) -> String {
        let table = self.table.identity();
        match self.replication.as_ref().map(|own| &own.slot) {
            None => table,
            Some(None) => format!("the changes of {table}"),
            Some(Some(slot)) => format!("the changes of {table} in slot `{slot}`"),
        }
    }

    /// Whether a source of which a checkpoint says `reads` has named the same slot, for any table of the database.
    pub fn shares_slot_with(&self, reads: &str) -> bool {
        let (slot, database) = (self.slot_to_make(), &self.table.database.name);
        slot.is_some_and(|slot| reads.ends_with(&format!("`{database}` in slot `{slot}`")))
    }
}

/// How a table's changes are read.
#[derive(Clone, Debug)]
pub struct Replication {
    pub takes_snapshot: bool,
    pub slot: Option<String>,
    /// One that exists already.
    pub publication: Option<String>,
    pub shape: ChangeShape,
}

/// What a change becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeShape {
    /// A record with `op`, `before` and `after`.
    Envelope,
    /// SQL's rows of every kind, which needs the whole old row.
    Retractions,
    /// SQL's rows, each of which replaces or deletes the last with its key.
    Upserts,
}
