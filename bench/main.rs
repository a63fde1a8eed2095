//! `make bench`. The name of a part as an argument runs that part alone.
//!
//! The jobs take turns, so that a machine's changing load falls on all alike.

#![allow(clippy::unwrap_used)]

mod checkpoints;
mod cluster;
mod costs;
mod drift;
mod formats;
mod fraud;
mod growth;
mod host;
mod kafka;
mod languages;
mod limits;
mod native;
mod nexmark;
mod parquet;
mod python;
mod race;
mod servers;
mod shapes;
mod sql;
mod state;
mod support;

fn main() {
    let chosen = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let parts = [
        ("costs", costs::print as fn(&_)),
        ("limits", limits::print),
        ("shapes", shapes::print),
        ("growth", growth::print),
        ("formats", formats::print),
        ("parquet", parquet::print),
        ("languages", languages::print),
        ("python", python::print),
        ("checkpoints", checkpoints::print),
        ("state", state::bounded),
        ("state-flink", state::against_flink),
        ("state-checkpoints", state::checkpoints),
        ("kafka", kafka::print),
        ("postgres", servers::sink),
        ("lookup", servers::lookup),
        ("sql", sql::print),
        ("nexmark", nexmark::print),
        ("fraud", fraud::print),
        ("drift", drift::print),
        ("cluster", cluster::print),
        ("density", host::density),
        ("cycles", host::cycles),
        ("deploys", host::deploys),
        ("swaps", host::swaps),
        ("shadows", host::shadows),
        ("latency", host::latency),
        ("fairness", host::fairness),
        ("console", host::console),
    ];
    for (name, print) in parts {
        if chosen.as_ref().is_none_or(|chosen| chosen == name) {
            print(tempfile::tempdir().unwrap().path());
        }
    }
}
