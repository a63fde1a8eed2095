//! However a table is saved, and wherever reading is cut or resumed, the records are the same.

#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use plimsoll_formats::{Decoder, Flow};
use plimsoll_plan::{ColumnTypes, Decoding, Size};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// A line, and its record or its fault.
type Found = (u64, Result<String, String>);

/// Reads `step` bytes at a time, and goes through a bookmark after each `resume_every` reads.
fn read(name: &str, bytes: &[u8], step: usize, resume_every: usize) -> Result<Vec<Found>, String> {
    // The one waits for all of a small file, and the other decodes as it is fed.
    let types = if name == "surveyed.csv" { ColumnTypes::OfFirstRows } else { ColumnTypes::Mixed };
    let decoding = Arc::new(Decoding { types, ..Decoding::default() });
    let new = || Decoder::new(name, &decoding, Size(4096));
    let (mut decoder, mut records, mut furthest) = (new(), Vec::new(), 0);
    for turn in 1.. {
        let start = decoder.fed() as usize;
        let end = bytes.len().min(start + step);
        decoder.feed(|buffer| buffer.extend_from_slice(&bytes[start..end]));
        let chunk = decoder
            .decode(if start == end { Flow::Ended } else { Flow::More })
            .map_err(|error| error.to_string())?;
        let text = |place| String::from_utf8_lossy(&chunk.bytes[place]).into_owned();
        records.extend(chunk.entries.iter().map(|entry| {
            (entry.line, entry.fault.clone().map_or(Ok(text(entry.place.clone())), Err))
        }));
        if start == end {
            break;
        }
        if turn % resume_every == 0 && end > furthest && decoder.error().is_none() {
            let bookmark = serde_json::to_string(&decoder.bookmark()).unwrap();
            (decoder, furthest) = (new(), end);
            decoder.resume(&serde_json::from_str(&bookmark).unwrap());
        }
    }
    decoder.error().map(ToString::to_string).map_or(Ok(records), Err)
}

fn encoded(text: &str, encoding: usize) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match encoding {
        0 => text.into(),
        1 => marked.into(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    }
}

fn as_csv(rows: &[(i32, String)], delimiter: &str, has_title: bool, pad: &str) -> String {
    let quoted = |text: &str| match text.contains([',', ';', '\t', '|', '"', '\n', ' ']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text.into(),
    };
    let title = if has_title { format!("Report{delimiter}\n{delimiter}\n") } else { String::new() };
    let lines = rows
        .iter()
        .map(|(number, text)| format!("{number}{pad}{delimiter}{pad}{}{pad}\n", quoted(text)));
    format!("{title}number{delimiter}text\n{}", lines.collect::<String>())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_table_is_the_same_however_it_was_saved(
        rows in prop::collection::vec((any::<i32>(), "x[a-zé😀 ,;|\t\"\n\\\\{}\\[\\]]{0,9}x"), 2..90),
        (way, delimiter, has_title, pad) in (0..6_usize, "[,;\t|]", any::<bool>(), " ?"),
        (encoding, line_end, has_last_end) in (0..4_usize, 0..3_usize, any::<bool>()),
        (step, resume_every) in (1..300_usize, 1..9_usize),
    ) {
        // Among tabs or bars, a quoted cell whose lines each look like a row is taken for a stray quote.
        let is_doubtful = |text: &str| "\t|".contains(&delimiter) && text.contains(&delimiter) && text.contains('\n');
        let rows: Vec<_> = rows.into_iter().map(|(number, text)| (number, if is_doubtful(&text) { text.replace('\n', " ") } else { text })).collect();
        let objects: Vec<_> = rows.iter().map(|(number, text)| json!({"number": number, "text": text})).collect();
        let (name, text) = match way {
            0 => ("a.jsonl", objects.iter().map(|object| format!("{object}\n")).collect()),
            1 => ("a.json", format!("{:#}\n", json!(objects))),
            2 => ("a", format!("{}\n", json!(objects))),
            3 => ("a.json", objects.iter().map(|object| format!("{object:#}\n")).collect()),
            4 => ("surveyed.csv", as_csv(&rows, &delimiter, has_title, &pad)),
            _ => ("a.csv", as_csv(&rows, &delimiter, has_title, &pad)),
        };
        let text = if has_last_end { &text } else { &text[..text.len() - 1] };
        let saved = encoded(&text.replace('\n', ["\n", "\r\n", "\r"][line_end]), encoding);
        let found = read(name, &saved, step, resume_every).unwrap();
        let values = found.iter().map(|(_, record)| {
            // A line end inside a cell stays as it was saved.
            let mut value: Value = record.as_ref().unwrap().parse().unwrap();
            value["text"] = value["text"].as_str().unwrap().replace("\r\n", "\n").into();
            value
        });
        prop_assert_eq!(values.collect::<Vec<_>>(), objects);
        prop_assert_eq!(&found, &read(name, &saved, saved.len(), usize::MAX).unwrap());
    }

    #[test]
    fn any_bytes_give_the_same_records_and_errors_in_any_pieces(
        text in "([a1# ,;\"\n\r{}\\[\\]:\\\\é]|sep=|\"a\":){0,60}",
        name in "a(\\.csv|\\.json|\\.jsonl|)|surveyed\\.csv",
        step in 1..9_usize,
    ) {
        let whole = read(&name, text.as_bytes(), text.len() + 1, usize::MAX);
        let in_pieces = read(&name, text.as_bytes(), step, 3);
        let outline = |records: Vec<(u64, Result<String, String>)>| records.into_iter().map(|(line, record)| (line, record.ok())).collect::<Vec<_>>();
        prop_assert_eq!(whole.map(outline), in_pieces.map(outline));
    }
}
