//! `usage`.

use clap::Args;
use indicatif::HumanBytes;
use plimsoll_server::wire::{Amounts, Ceiling, DayUsage, TenantUsage, UsageDays};
use serde::Serialize;
use tracing::info;
use ureq::http::Method;

use crate::client::ClientFlags;
use crate::client::connection::Call;
use crate::client::show::table;
use crate::{Status, print, print_json};

#[derive(Args)]
pub struct Usage {
    /// How many days to show, up to and including today [default: 31]
    #[arg(long, value_name = "N")]
    days: Option<u16>,
    #[command(flatten)]
    client: ClientFlags,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    now: TenantUsage,
    days: Vec<DayUsage>,
}

impl Usage {
    pub fn run(self) -> Result<(), Status> {
        let host = self.client.connect()?;
        let now: TenantUsage = host.call(&Call::new(Method::GET, &["usage"]))?;
        let query = Vec::from_iter(self.days.map(|days| ("days", days.to_string())));
        let UsageDays { days } =
            host.call(&Call { query, ..Call::new(Method::GET, &["usage", "days"]) })?;
        if self.client.json {
            return print_json(&Report { now, days });
        }
        if now.ceilings.is_empty() {
            info!(
                "The administrator's own jobs have no ceilings. `plimsoll tenant list` shows the tenants'."
            );
            return print(by_day(&days).as_bytes());
        }
        print(format!("{}\n{}", ceilings(now.ceilings), by_day(&days)).as_bytes())
    }
}

fn ceilings(all: Vec<Ceiling>) -> String {
    let row = |each: Ceiling| {
        let used = each.in_words();
        vec![each.resource, used, each.trouble.unwrap_or_default()]
    };
    table(&["resource", "used", "trouble"], all.into_iter().map(row))
}

fn by_day(days: &[DayUsage]) -> String {
    let rows = days.iter().flat_map(|DayUsage { day, tenant, amounts, jobs }| {
        let jobs = jobs.iter().map(|each| (each.job.as_str(), each.amounts));
        [("(all)", *amounts)].into_iter().chain(jobs).map(move |(job, amounts)| {
            let Amounts { cpu_seconds, records_read, records_written, memory_bytes, disk_bytes } =
                amounts;
            vec![
                day.clone(),
                tenant.to_string(),
                job.into(),
                format!("{cpu_seconds:.2}"),
                records_read.to_string(),
                records_written.to_string(),
                HumanBytes(memory_bytes).to_string(),
                HumanBytes(disk_bytes).to_string(),
            ]
        })
    });
    table(&["day", "tenant", "job", "cpu s", "read", "written", "peak memory", "peak disk"], rows)
}
