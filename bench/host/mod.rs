//! A host: how many jobs it holds, how quickly it swaps and answers, and how it shares its cores.

mod console;
mod density;
mod fairness;
mod latency;
mod shadows;
#[allow(dead_code)]
#[path = "../../tests/support/host.rs"]
pub mod support;

use std::process::Command;
use std::time::Duration;

pub use self::console::console;
pub use self::density::{cycles, density};
pub use self::fairness::fairness;
pub use self::latency::{deploys, latency, swaps};
pub use self::shadows::shadows;
use self::support::Client;

const IN_AND_OUT: &str =
    "sources.in.type = 'http'\nsinks.out = { type = 'stdout', input = 'last' }";

/// A job with a process function and open windows.
fn small_job(component: &str, label: usize) -> String {
    format!(
        "{IN_AND_OUT}
         operators.timed = {{ type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '1s' }}
         operators.sums = {{ type = 'window', input = 'timed', key = 'k', window = 'tumbling', size = '1h', aggregate = {{ n = 'count' }} }}
         operators.last = {{ type = 'process', input = 'timed', key = 'k', component = '{component}', config.label = {label} }}"
    )
}

const COUNTER: &str = "GUESTS/probe-unruly.wasm";

fn keys(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("{{\"k\":\"sensor-{number:07}\",\"ts\":1}}\n")).collect()
}

impl Client {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
        command.args(arguments).env("PLIMSOLL_URL", &self.url).env("PLIMSOLL_TOKEN", &self.token);
        command
    }

    fn wait_until(&self, job: &str, field: &str, value: impl Into<serde_json::Value>) {
        let value = value.into();
        while self.get(&format!("jobs/{job}"))[field] != value {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

fn percentile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}
