//! The diagnosis, the console, the report, metrics and logs.

mod browser;
mod causes;
mod metrics;
mod running;
mod status;

use serde_json::Value;

use crate::checkpoints::{ASCENDING, SUMS};
use crate::support::{Client, eventually, out};

/// Counts by `k` in windows of 10ms. `keys` are added to the `timestamps` step, and start with a comma.
fn sums(source: &str, keys: &str) -> String {
    let timed = ASCENDING.replace(" }", &format!(", interval = 'record'{keys} }}"));
    ["time_format = 'millis'", source, &timed, SUMS, &out("'sums'")].join("\n")
}

impl Client {
    /// Waits until the diagnosis names exactly these, and returns it.
    #[track_caller]
    pub fn diagnosed(&self, job: &str, causes: &[&str]) -> Value {
        let (mut diagnosis, started) = (Value::Null, std::time::Instant::now());
        eventually("a diagnosis", || {
            diagnosis = self.get(&format!("jobs/{job}/why"));
            let named = diagnosis["findings"]
                .as_array()
                .unwrap()
                .iter()
                .map(|finding| finding["cause"].as_str().unwrap());
            let is_right = named.eq(causes.iter().copied());
            assert!(
                is_right || started.elapsed().as_secs() < 60,
                "{job} should have {causes:?}: {diagnosis:#}"
            );
            is_right
        });
        diagnosis
    }

    #[track_caller]
    fn view(&self, job: &str) -> Value {
        let (status, body) = self.fetch(&format!("/console/job?name={job}"));
        assert_eq!(status, 200, "{body}");
        body.parse().unwrap()
    }
}

#[track_caller]
fn has(text: &Value, phrases: &[&str]) {
    let text = text.as_str().unwrap();
    phrases
        .iter()
        .for_each(|phrase| assert!(text.contains(phrase), "{phrase:?} is not in {text:?}"));
}
