//! SIGINT and SIGTERM.

use std::sync::Arc;
use std::time::{Duration, Instant};

use plimsoll_runtime::Control;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use tracing::{info, warn};

/// Service managers send SIGTERM to a process and again to its group. Two within this time count as one.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(1);

/// The first signal asks the job to stop. The second ends the process, as a crash would.
pub fn forward_to(job: Arc<Control>) {
    let listening = Signals::new([SIGINT, SIGTERM]).and_then(|mut signals| {
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            let mut signals = signals.forever();
            signals.next();
            job.stop();
            let (asked_at, stopping) = (Instant::now(), job.clone());
            // On a thread of its own, as nobody may be reading standard error either.
            let _ = std::thread::Builder::new().spawn(move || explain_wait(&stopping));
            for signal in signals {
                let window_left = DUPLICATE_WINDOW.saturating_sub(asked_at.elapsed());
                if signal == SIGTERM && !window_left.is_zero() {
                    // It may be meant all the same, and a job that nobody reads from never stops.
                    std::thread::sleep(window_left + DUPLICATE_WINDOW / 2);
                    if job.awaited_output().is_none() {
                        continue;
                    }
                }
                let _ = emulate_default_handler(signal);
            }
        })
    });
    if let Err(error) = listening {
        warn!("a signal will end the job without a checkpoint: {error}");
    }
}

fn explain_wait(job: &Control) {
    const POLL_PERIOD: Duration = Duration::from_millis(500);
    const EXPLAIN_AFTER: Duration = Duration::from_secs(3);
    let started = Instant::now();
    let awaited = loop {
        std::thread::sleep(POLL_PERIOD);
        match job.awaited_output() {
            Some(output) => break format!("{output} to take its results"),
            None if started.elapsed() >= EXPLAIN_AFTER => break "its last checkpoint".into(),
            None => {}
        }
    };
    info!("the job is stopping, and waits for {awaited}; a second signal ends it at once");
}
