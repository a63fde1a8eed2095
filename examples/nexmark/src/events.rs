//! An auction site's people, auctions and bids, which are the same on every run.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::Event;
use serde::Serialize;

/// Events in a second of event time.
pub const USUAL_RATE: usize = 10_000;

/// 2025-01-01T00:00:00Z. The generator would start from the clock.
const BASE_TIME: u64 = 1_735_689_600_000;

/// Writes `person.jsonl`, `auction.jsonl` and `bid.jsonl`, with `count` events among them.
pub fn write_events(folder: &Path, count: usize, rate: usize) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let create = |name| File::create(folder.join(name)).map(BufWriter::new);
    let mut people = create("person.jsonl")?;
    let mut auctions = create("auction.jsonl")?;
    let mut bids = create("bid.jsonl")?;
    let config = NexmarkConfig {
        base_time: BASE_TIME,
        first_rate: rate,
        next_rate: rate,
        ..NexmarkConfig::default()
    };
    for event in EventGenerator::new(config).take(count) {
        match event {
            Event::Person(person) => write_line(&mut people, &person)?,
            Event::Auction(auction) => write_line(&mut auctions, &auction)?,
            Event::Bid(bid) => write_line(&mut bids, &bid)?,
        }
    }
    [people, auctions, bids].iter_mut().try_for_each(Write::flush)
}

fn write_line(file: &mut impl Write, event: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *file, event)?;
    file.write_all(b"\n")
}
