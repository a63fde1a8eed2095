//! A progress bar for long jobs over files.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use plimsoll_plan::{Plan, Target};
use plimsoll_runtime::Progress;
use plimsoll_server::log;

/// A job that is over sooner shows no bar.
const FIRST_DRAW: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);

pub struct ProgressDisplay {
    bar: ProgressBar,
    /// Dropping the sender stops the thread.
    drawing: Option<(Sender<()>, JoinHandle<()>)>,
}

/// `None` if a bar would be of no use, or would be mixed up with results.
fn total_bytes(plan: &Plan) -> Option<u64> {
    let results_on_screen = std::io::stdout().is_terminal()
        && plan.sinks.iter().any(|sink| {
            matches!(sink.target, Target::Stdout)
                || sink.path().is_some_and(|path| path.starts_with("/dev/fd"))
        });
    if !std::io::stderr().is_terminal()
        || log::is_json()
        || results_on_screen
        || plan.is_live
        || plan.partitions.is_empty()
    {
        return None;
    }
    let sizes = plan.partitions.iter().map(|partition| {
        let metadata = partition.feed.path()?.metadata().ok()?;
        metadata.is_file().then_some(metadata.len())
    });
    sizes.sum()
}

impl ProgressDisplay {
    /// Only a process that `reads_all` knows how far the job has got.
    pub fn start(plan: &Plan, progress: Arc<Progress>, reads_all: bool) -> Self {
        let bar = ProgressBar::hidden();
        let drawing = total_bytes(plan).filter(|_| reads_all).and_then(|total| {
            bar.set_style(
                ProgressStyle::with_template("{wide_bar} {percent:>3}% {msg}, {eta} left").ok()?,
            );
            bar.set_length(total);
            let (bar, (stop, stopped)) = (bar.clone(), channel());
            let draw = move || {
                let mut pause = FIRST_DRAW;
                while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                    if std::mem::replace(&mut pause, REDRAW) == FIRST_DRAW {
                        bar.set_draw_target(ProgressDrawTarget::stderr());
                    }
                    bar.set_position(progress.bytes.load(Ordering::Relaxed));
                    bar.set_message(format!(
                        "{} records",
                        HumanCount(progress.records.load(Ordering::Relaxed))
                    ));
                }
            };
            Some((stop, std::thread::Builder::new().name("progress".into()).spawn(draw).ok()?))
        });
        Self { bar, drawing }
    }

    /// Prints lines above the bar.
    pub fn log(&self) -> plimsoll_runtime::Print {
        let bar = self.bar.clone();
        Arc::new(move |line| bar.suspend(|| log::runtime_line(line)))
    }

    pub fn finish(self) {
        if let Some((stop, thread)) = self.drawing {
            drop(stop);
            let _ = thread.join();
        }
        self.bar.finish_and_clear();
    }
}
