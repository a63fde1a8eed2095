//! A step's trace, as lines, dots and bands.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_operators::Pending;
use plimsoll_plan::{Assigner, Join, Kind, Reach, Window};
use plimsoll_runtime::{Arrival, Dot, Snapshot, Trace};
use plimsoll_time::{Domain, Duration, Timestamp, Watermark};

use crate::console::responses::{Line, Picture};

const MOST_LINES: usize = 8;
/// More bands than this would be a blur.
const MOST_WINDOWS: usize = 400;

pub(super) fn picture(
    job: &Snapshot,
    step: usize,
    trace: Trace,
    hide: &dyn Fn(&str) -> String,
) -> Picture {
    let (planned, arrival) = (&job.plan.steps[step], Arrival::of(&job.plan));
    let Trace { on_time, late, fired, rises } = trace.placed(arrival);
    let points = |dots: &[Dot]| dots.iter().map(|dot| [dot.at, dot.time.0]).collect();
    let pending =
        job.steps[step].pending.as_ref().filter(|pending| pending.domain == Domain::Event);

    // Each record has the watermark that it met, so none is drawn on the wrong side of the line.
    let mut lines: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for dot in on_time.iter().chain(&late).chain(&fired).chain(&rises) {
        if ![Watermark::NONE, Watermark::FINAL].contains(&dot.watermark) {
            lines
                .entry(planned.per_partition.then(|| dot.partition()))
                .or_default()
                .push([dot.at, dot.watermark.0]);
        }
    }
    let lines = lines.into_iter().take(MOST_LINES).map(|(partition, mut points)| {
        points.sort_unstable();
        points.dedup_by_key(|[_, watermark]| *watermark);
        Line {
            partition: partition
                .and_then(|number| job.registry.find(number))
                .map(|each| hide(&each.name)),
            points,
        }
    });
    Picture {
        step: planned.filed_name(),
        arrival: match arrival {
            Arrival::Clock => "clock",
            Arrival::Replay => "replay",
            Arrival::Order => "order",
        },
        is_sample: on_time.iter().chain(&late).any(|dot| dot.weight > 1),
        watermarks: lines.collect(),
        windows: windows(&planned.kind, on_time.iter().chain(&late).map(|dot| dot.time), pending),
        needs: pending.map(|pending| pending.time.0),
        on_time: points(&on_time),
        late: points(&late),
        fired: points(&fired),
    }
}

/// The latest window over each of the times. If those are too many, the newest.
fn windows(
    kind: &Kind,
    times: impl Iterator<Item = Timestamp>,
    pending: Option<&Pending>,
) -> Vec<[i64; 2]> {
    let mut windows = BTreeSet::from_iter(pending.and_then(|pending| pending.window));
    if let Kind::Window(Window { assigner: Assigner::Sliding(assigner), .. })
    | Kind::Join(Join { reach: Reach::Window(Assigner::Sliding(assigner), _), .. }) = kind
        && assigner.measures().0[0] > Duration::MILLISECOND
    {
        windows.extend(
            times
                .map(|time| assigner.latest_window_by(time))
                .map(|window| (window.start, window.end)),
        );
    }
    let skipped = windows.len().saturating_sub(MOST_WINDOWS);
    windows.into_iter().skip(skipped).map(|(start, end)| [start.0, end.0]).collect()
}
