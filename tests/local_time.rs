//! Times with no offset: the repeated hour, zones' abbreviations, and the end of the calendar.

use crate::support::{Job, SOURCE, out, trace};

const MINUTE: i64 = 60_000;
/// 2024-11-03T06:00:00Z, when New York's clocks go from 02:00 back to 01:00.
const CHANGE: i64 = 1_730_613_600_000;

fn job(keys: &str, times: &[impl AsRef<str>]) -> Job {
    let step =
        format!("operators.timed = {{ type = 'timestamps', input = 'in', field = 'ts', {keys} }}");
    let lines: String =
        times.iter().map(|time| format!("{{\"ts\":\"{}\"}}\n", time.as_ref())).collect();
    Job::new(&[SOURCE, &step, &trace("'timed'")]).file("in.jsonl", lines)
}

fn timestamps(job: &Job) -> Vec<i64> {
    job.run().pick(&["/timestamp"]).iter().filter_map(|time| time.parse().ok()).collect()
}

/// Writes the minutes from the change as New York's clocks show them, and expects to get them back.
#[track_caller]
fn assert_read_back(watermarks: &str, minutes: &[i64]) {
    let local = |minute: &i64| {
        let of_day = minute + if *minute < 0 { 120 } else { 60 };
        let (day, of_day) = (3 + of_day.div_euclid(1440), of_day.rem_euclid(1440));
        format!("2024-11-{day:02} {:02}:{:02}:00", of_day / 60, of_day % 60)
    };
    let keys = format!("timezone = 'America/New_York', {watermarks}");
    let read = timestamps(&job(&keys, &Vec::from_iter(minutes.iter().map(local))));
    assert_eq!(Vec::from_iter(read.iter().map(|time| (time - CHANGE) / MINUTE)), minutes);
}

#[test]
fn the_repeated_hour_is_settled_by_the_order_of_the_stream() {
    for watermarks in ["watermarks = 'ascending'", "watermarks = 'bounded', max_delay = '2h'"] {
        for step in [1, 15, 45, 60] {
            let minutes: Vec<_> = (-1800..240).step_by(step).collect();
            assert_read_back(watermarks, &minutes);
            let of_two_meters: Vec<_> = minutes.iter().flat_map(|&minute| [minute; 2]).collect();
            assert_read_back(watermarks, &of_two_meters);
            if step > 1 {
                assert_read_back(watermarks, &minutes.repeat(2));
                assert_read_back(watermarks, &Vec::from_iter(minutes.into_iter().rev()));
            }
        }
    }
    assert_read_back("watermarks = 'ascending'", &[-90, -50, -35, 5, 50, 70]);
}

#[test]
fn a_straggler_stays_on_its_own_side_of_the_change() {
    let minutes =
        [(-80..-30).collect(), vec![-38], (-30..3).collect(), vec![-2], (3..70).collect()];
    assert_read_back(
        "watermarks = 'bounded', max_delay = '10m'",
        &Vec::<Vec<i64>>::from(minutes).concat(),
    );
}

#[test]
fn an_abbreviation_is_one_of_the_steps_zone() {
    let keys = "watermarks = 'ascending', timezone = 'America/New_York'";
    let times = ["2024-11-03 01:30:00 EST", "2024-11-03 01:30:00.250 edt", "2024/11/02 01:00 EST"];
    let expected = [CHANGE + 30 * MINUTE, CHANGE - 30 * MINUTE + 250, CHANGE - 1440 * MINUTE];
    assert_eq!(timestamps(&job(keys, &times)), expected);

    let as_date_prints = format!("{keys}, format = '%a %b %e %T %Z %Y'");
    let times = [
        "Sun Nov  3 01:00:00 EDT 2024",
        "Sun Nov  3 01:00:00 EST 2024",
        "Sun Nov  3 06:01:00 UTC 2024",
    ];
    let expected = [-60, 0, 1].map(|minutes| CHANGE + minutes * MINUTE);
    assert_eq!(timestamps(&job(&as_date_prints, &times)), expected);

    let in_istanbul = as_date_prints.replace("America/New_York", "Europe/Istanbul");
    assert_eq!(timestamps(&job(&in_istanbul, &["Sun Nov  3 09:00:00 +03 2024"])), [CHANGE]);

    for keys in [keys, "watermarks = 'ascending'"] {
        let run = job(keys, &["2024-11-03 01:30:00 IST"]).run();
        run.ends(1, &[]).says(&["`IST` is no abbreviation of the step's `timezone`"]);
    }
}

#[test]
fn the_last_day_of_the_year_9999_is_an_ordinary_time() {
    const END: i64 = 253_402_300_800_000;
    let times = ["9999-12-31", "9999-12-31 23:59:59.999", "9999-12-31T23:59:59-01:00"];
    let job = job("watermarks = 'ascending'", &times);
    assert_eq!(timestamps(&job), [END - 1440 * MINUTE, END - 1, END + 60 * MINUTE - 1000]);

    let days = "operators.days = { type = 'window', input = 'timed', window = 'tumbling', size = '1d', aggregate.n = 'count' }";
    job.edit(&trace("'timed'"), &format!("{days}\n{}", out("'days'")));
    assert_eq!(
        job.run().pick(&["/window_start", "/n"]),
        ["9999-12-31T00:00:00Z 2", &format!("{END} 1")]
    );
}
