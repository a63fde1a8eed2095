//! examples/fraud against the same job in Flink's Java, on generated payments and rules.
//!
//! Flink's time on empty files is taken off, and Plimsoll's is not.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::race::{CHECKOUT, clear, digest, flink_tool, plimsoll, run};

const PAYMENTS: i64 = 4_000_000;
const WORKERS: usize = 2;
const START: i64 = 1_750_000_000_000;
/// In milliseconds. With 10,000 cards, a spree then has about eleven payments.
const PAYMENT_INTERVAL: i64 = 25;

pub fn print(folder: &Path) {
    let [full, empty, ours, theirs] =
        ["full", "empty", "plimsoll", "flink"].map(|name| folder.join(name));
    write_input(&full, PAYMENTS);
    write_input(&empty, 0);
    run(flink_tool().arg("fetch"));
    let flink = |input: &Path| {
        clear(&theirs);
        run(flink_tool().arg("fraud").arg(input).arg(&theirs).arg(WORKERS.to_string()))
    };
    let start_up = flink(&empty);
    let flink = flink(&full) - start_up;
    let job = fs::read_to_string(format!("{CHECKOUT}/examples/fraud/job.toml")).unwrap();
    let job = job.replace("payments.jsonl", "payments/*").replace("../..", CHECKOUT);
    fs::write(full.join("job.toml"), job).unwrap();
    let plimsoll = plimsoll(&full.join("job.toml"), &ours, WORKERS);
    let answer = digest(&ours);
    assert_eq!(answer, digest(&theirs));
    println!(
        "{PAYMENTS} payments give {} equal results: Plimsoll in {plimsoll:.2} s and Flink in {flink:.2} s, a ratio of {:.1}.",
        answer.rows,
        flink / plimsoll
    );
}

/// Each file has its own timestamps, as Flink leaves the order of equal ones in two files to chance.
fn write_input(folder: &Path, payments: i64) {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut files, mut rules) = ([String::new(), String::new()], String::new());
    for number in 0..payments {
        let now = START + number * PAYMENT_INTERVAL;
        let at = (now - random.i64(0..60_000)) / 4 * 4 + number % 2;
        let [card, category, cents] = [10_000, 21, 10_000].map(|end| random.i64(0..end));
        let line = format!(r#""card":"{card}","at":{at},"category":"c{category}","cents":{cents}"#);
        writeln!(files[number as usize % 2], "{{{line}}}").unwrap();
        if number % 4000 == 0 {
            // The last category never gets a limit.
            let (at, category) = (now / 4 * 4 + 2, number / 4000 % 20);
            let limit = random.i64(100_000..300_000);
            writeln!(rules, r#"{{"at":{at},"category":"c{category}","limit":{limit}}}"#).unwrap();
        }
    }
    fs::create_dir_all(folder.join("payments")).unwrap();
    for (number, text) in files.iter().enumerate() {
        fs::write(folder.join(format!("payments/{number}.jsonl")), text).unwrap();
    }
    fs::write(folder.join("rules.jsonl"), rules).unwrap();
}
