//! What no engine can do without, as native code: reading the lines, and the probes' own work on each.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::hint::black_box;
use std::io::Read;
use std::path::Path;

use plimsoll_sdk::{FromRecord, IntoRecord};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Stamped {
    ts: i64,
    wm: Option<i64>,
}

#[derive(Deserialize)]
struct Script {
    k: String,
    ts: i64,
    set: Vec<i64>,
}

#[derive(Serialize)]
struct Report<'a> {
    on: &'a str,
    key: &'a str,
    ts: i64,
    watermark: i64,
    count: u64,
}

pub fn for_each_line(path: &Path, mut each: impl FnMut(&[u8])) {
    let (mut file, mut buffer, mut kept) = (File::open(path).unwrap(), vec![0; 64 << 10], 0);
    while let count @ 1.. = file.read(&mut buffer[kept..]).unwrap() {
        let (filled, mut start) = (kept + count, 0);
        plimsoll_json::for_each_line_end(&buffer[..filled], |end| {
            each(&buffer[std::mem::replace(&mut start, end + 1)..end])
        });
        buffer.copy_within(start..filled, 0);
        kept = filled - start;
    }
}

pub fn read(path: &Path) {
    for_each_line(path, |line| _ = black_box(line));
}

pub fn extractor(path: &Path) {
    for_each_line(path, |line| {
        let Stamped { ts, wm } = Stamped::from_record(line).unwrap();
        black_box((ts, wm));
    });
}

/// With state and timers in plain maps. No timer fires.
pub fn process(path: &Path) {
    let (mut keys, mut out) = (HashMap::<String, (u64, BTreeSet<i64>)>::new(), Vec::new());
    for_each_line(path, |line| {
        let Script { k, ts, set } = Script::from_record(line).unwrap();
        let (count, timers) = match keys.get_mut(&k) {
            Some(known) => known,
            None => keys.entry(k.clone()).or_default(),
        };
        *count += 1;
        timers.extend(set);
        out.clear();
        Report { on: "record", key: &k, ts, watermark: ts - 2000, count: *count }
            .write_record(&mut out)
            .unwrap();
        black_box(&out);
    });
}
