//! Finds the rows of many keys with one query.

use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use plimsoll_json::Value;
use plimsoll_plan::{PostgresTable, Problem};
use tokio::sync::Mutex;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Statement};

use crate::client::{Access, CONNECT_TIME, within};
use crate::postgres::catalog::Table;
use crate::postgres::connection::{connect, with_table};
use crate::postgres::from_json::text_of;
use crate::postgres::to_json::write_row;
use crate::retry::Setback;

pub(crate) struct TableLookup {
    pub table: PostgresTable,
    columns: Vec<String>,
    timeout: Duration,
    connection: Mutex<Option<Connection>>,
}

struct Connection {
    client: Client,
    known: Option<KnownTable>,
}

/// What the catalog has said of the table. Reading it takes longer than a small batch's query.
struct KnownTable {
    table: Table,
    /// Selects no rows. The server refuses a prepared statement whose columns have changed, so this fails if `table` is stale.
    guard: Statement,
}

impl TableLookup {
    pub fn new(table: &PostgresTable, columns: &[String], timeout: Duration) -> Self {
        Self {
            table: table.clone(),
            columns: columns.into(),
            timeout,
            connection: Mutex::default(),
        }
    }

    pub fn probe(&self, access: &Access) -> Result<(), Problem> {
        let probed = access.probe(async || self.find(access, &[], &mut |_, _| true).await);
        probed.map_err(|problem| with_table(&self.table, problem))
    }

    /// Gives `take` each row with the index of its key, in the keys' order, for as long as that returns `true`.
    /// A key is a JSON value for each column. A query that fails or takes too long is a refusal.
    pub async fn find(
        &self,
        access: &Access,
        keys: &[&[Vec<u8>]],
        take: &mut dyn FnMut(usize, &[u8]) -> bool,
    ) -> Result<(), Setback> {
        let mut kept = self.connection.lock().await;
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => Connection { client: self.connect(access).await?, known: None },
        };
        let found = within(self.timeout + CONNECT_TIME, async {
            let known = self.refresh(&connection.client, connection.known.take()).await?;
            self.query(&connection.client, &connection.known.insert(known).table, keys, take).await
        });
        let found = found.await;
        *kept = matches!(found, Ok(()) | Err(Setback::Refusal(_))).then_some(connection);
        found
    }

    async fn connect(&self, access: &Access) -> Result<Client, Setback> {
        let client = connect(&self.table.database, access).await?;
        let millis = self.timeout.as_millis().min(i32::MAX as u128);
        client.batch_execute(&format!("SET statement_timeout = {millis}")).await?;
        Ok(client)
    }

    /// Reads the catalog, unless the table is still as it was `known`.
    async fn refresh(
        &self,
        client: &Client,
        known: Option<KnownTable>,
    ) -> Result<KnownTable, Setback> {
        if let Some(known) = known {
            match client.execute(&known.guard, &[]).await {
                Ok(_) => return Ok(known),
                Err(error) => self.refuse_if_timed_out(&error)?,
            }
        }
        let columns = |table: &Table| match &self.table.declared {
            Some(names) => table.require(names).map(|declared| table.names(&declared)),
            None => Ok("*".into()),
        };
        let table = Table::read(client, &self.table).await?;
        let sql = format!("SELECT {} FROM {} LIMIT 0", columns(&table)?, table.quoted);
        let guard = match client.prepare(&sql).await {
            Ok(guard) => guard,
            Err(error) => return self.refuse_if_timed_out(&error).and(Err(error.into())),
        };
        // The guard has waited for any change that was under way, so the first reading may be older than it.
        Ok(KnownTable { table: Table::read(client, &self.table).await?, guard })
    }

    fn refuse_if_timed_out(&self, error: &tokio_postgres::Error) -> Result<(), Setback> {
        match error.code() {
            Some(&SqlState::QUERY_CANCELED) => {
                Err(Setback::Refusal(format!("no answer in {:?}", self.timeout)))
            }
            _ => Ok(()),
        }
    }

    async fn query(
        &self,
        client: &Client,
        table: &Table,
        keys: &[&[Vec<u8>]],
        take: &mut dyn FnMut(usize, &[u8]) -> bool,
    ) -> Result<(), Setback> {
        let is_declared = self.table.declared.is_some();
        let (key, selected) = (table.require(&self.columns)?, table.selected(&self.table)?);
        let (wanted, values) = table.unnested(&key);
        let sql = format!(
            "SELECT u.place, {} FROM {wanted} JOIN {} t ON ({}) = ({values}) ORDER BY u.place",
            table.texts(&selected.iter().map(|(column, _)| *column).collect::<Vec<_>>()),
            table.quoted,
            table.list(&key, |column, _| format!("t.{}", column.quoted)),
        );
        let arrays = key.iter().enumerate().map(|(part, &column)| {
            let ty = &table.columns[column].ty;
            let texts =
                keys.iter().map(|key| text_of(Value::unchecked(&key[part]), ty, is_declared));
            texts.map(|text| text.ok().flatten()).collect::<Vec<_>>()
        });
        let arrays: Vec<_> = arrays.collect();
        let (read, mut json) = (client.query_raw(&sql, &arrays), Vec::new());
        let read = async {
            let mut rows = pin!(read.await?);
            while let Some(row) = rows.try_next().await? {
                let cells = selected.iter().zip(1..).map(|((column, name), place)| {
                    Ok((&**name, &table.columns[*column].ty, row.try_get(place)?))
                });
                let cells: Vec<_> = cells.collect::<Result<_, tokio_postgres::Error>>()?;
                json.clear();
                write_row(cells.into_iter(), is_declared, &mut json);
                if !take((row.try_get::<_, i64>(0)? as usize).saturating_sub(1), &json) {
                    break;
                }
            }
            Ok::<_, tokio_postgres::Error>(())
        };
        let Err(error) = read.await else { return Ok(()) };
        self.refuse_if_timed_out(&error)?;
        // A value that the column could not hold, such as a word for a number, is in no row.
        let (setback, cast) = (error.into(), format!("SELECT {values} FROM {wanted}"));
        if matches!((&setback, keys), (Setback::Refusal(_), [_]))
            && let Err(error) = client.execute_raw(&cast, &arrays).await
            && matches!(error.into(), Setback::Refusal(_))
        {
            return Ok(());
        }
        Err(setback)
    }
}
