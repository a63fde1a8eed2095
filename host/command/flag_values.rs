//! Parsers for the flag values that several commands take.

use anyhow::{Result, anyhow, ensure};
use plimsoll_plan::{Location, Problem, parse_duration, parse_size};
use plimsoll_runtime::Duration;

fn on_one_line(Problem { cause, remedy }: Problem) -> anyhow::Error {
    anyhow!("{cause}; {remedy}")
}

pub fn location(text: &str) -> Result<Location> {
    ensure!(!text.is_empty(), "name a folder, or an object store's URL");
    Ok(Location::parse(text, |path| path.into()))
}

pub fn period(text: &str) -> Result<Duration> {
    let period = parse_duration(text).map_err(on_one_line)?;
    ensure!(period > Duration::ZERO, "it must be at least 1ms");
    Ok(period)
}

pub fn delay(text: &str) -> Result<Duration> {
    let delay = parse_duration(text).map_err(on_one_line)?;
    ensure!(delay >= Duration::ZERO, "it cannot be negative");
    Ok(delay)
}

pub fn millis(text: &str) -> Result<u64> {
    parse_duration(text).map_err(on_one_line)?.0.try_into().map_err(|_| anyhow!("it is negative"))
}

pub fn bytes(text: &str) -> Result<u64> {
    Ok(parse_size(text).map_err(on_one_line)?.0 as u64)
}
