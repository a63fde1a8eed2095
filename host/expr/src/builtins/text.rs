//! Functions of text. Places count characters, from 1.

use std::collections::BTreeSet;

use plimsoll_batch::{Datum, Outcome};

use crate::builtins::Takes::{Integer, Text};
use crate::builtins::{BOOLEAN, Builtin, Call, INT, TEXT, function};

pub(super) const ALL: &[Builtin] = &[
    function(&["UPPER"], &[Text], TEXT, |call| change_case(call, str::to_uppercase)),
    function(&["LOWER"], &[Text], TEXT, |call| change_case(call, str::to_lowercase)),
    function(&["INITCAP"], &[Text], TEXT, capitalize),
    function(&["REVERSE"], &[Text], TEXT, |call| {
        call.collect(call.text(0).chars().rev()).map(Datum::from)
    }),
    function(&["CHAR_LENGTH", "CHARACTER_LENGTH", "LENGTH"], &[Text], INT, |call| {
        Ok(Datum::Integer(length(call.text(0))))
    }),
    function(&["BTRIM"], &[Text, Text], TEXT, |call| trim(call, true, true)).needing(1),
    function(&["LTRIM"], &[Text, Text], TEXT, |call| trim(call, true, false)).needing(1),
    function(&["RTRIM"], &[Text, Text], TEXT, |call| trim(call, false, true)).needing(1),
    function(&["SUBSTRING", "SUBSTR"], &[Text, Integer, Integer], TEXT, substring).needing(2),
    function(&["LEFT"], &[Text, Integer], TEXT, |call| {
        part(split(call.text(0), call.integer(1)).0)
    }),
    function(&["RIGHT"], &[Text, Integer], TEXT, |call| {
        part(split(call.text(0), length(call.text(0)).saturating_sub(call.integer(1))).1)
    }),
    function(&["LOCATE"], &[Text, Text, Integer], INT, |call| {
        Ok(locate(call.text(0), call.text(1), call.integer_or(2, 1)))
    })
    .needing(2),
    function(&["INSTR"], &[Text, Text], INT, |call| Ok(locate(call.text(1), call.text(0), 1))),
    function(&["STARTSWITH"], &[Text, Text], BOOLEAN, |call| {
        Ok(Datum::Boolean(call.text(0).starts_with(call.text(1))))
    }),
    function(&["ENDSWITH"], &[Text, Text], BOOLEAN, |call| {
        Ok(Datum::Boolean(call.text(0).ends_with(call.text(1))))
    }),
    function(&["CONCAT"], &[Text], TEXT, |call| {
        Ok(call.arguments.iter().map(Datum::text).collect::<String>().into())
    })
    .repeating(),
    function(&["CONCAT_WS"], &[Text, Text], TEXT, join).repeating().seeing_nulls(),
    function(&["REPLACE"], &[Text, Text, Text], TEXT, |call| {
        let (text, old, new) = (call.text(0), call.text(1), call.text(2));
        let mut count = 0_usize;
        call.for_each(text.matches(old), |_| count += 1)?;
        call.meter.spend(count.saturating_mul(new.len()))?;
        call.collect(text.split(old).flat_map(|part| [new, part]).skip(1)).map(Datum::from)
    }),
    function(&["REPEAT"], &[Text, Integer], TEXT, |call| {
        let times = usize::try_from(call.integer(1)).unwrap_or(0);
        call.meter.spend(call.text(0).len().saturating_mul(times))?;
        Ok(call.text(0).repeat(times).into())
    }),
    function(&["LPAD"], &[Text, Integer, Text], TEXT, |call| {
        pad(call, |text, padding| padding + text)
    }),
    function(&["RPAD"], &[Text, Integer, Text], TEXT, |call| {
        pad(call, |text, padding| text.to_owned() + &padding)
    }),
    function(&["SPLIT_INDEX"], &[Text, Text, Integer], TEXT, |call| {
        let index = usize::try_from(call.integer(2)).ok().filter(|_| !call.text(0).is_empty());
        let Some(index) = index else { return Ok(Datum::Null) };
        let (mut parts, mut last) = (0, "");
        let note = |each| (parts, last) = (parts + 1, each);
        match call.text(1) {
            "" => call.for_each(call.text(0).split(char::is_whitespace).take(index + 1), note)?,
            // A search for one character needs no setting up.
            separator if let &[byte] = separator.as_bytes() => {
                call.for_each(call.text(0).split(char::from(byte)).take(index + 1), note)?
            }
            separator => call.for_each(call.text(0).split(separator).take(index + 1), note)?,
        }
        if parts > index { part(last) } else { Ok(Datum::Null) }
    }),
];

/// The separator of `SPLIT_INDEX`, where that is given as a character's code.
pub(crate) const CHARACTER: Builtin = function(&["CHR"], &[Integer], TEXT, |call| {
    let code = u8::try_from(call.integer(0)).ok().filter(|code| *code > 0);
    Ok(code.map_or(Datum::Null, |code| char::from(code).to_string().into()))
});

pub(super) fn part(text: &str) -> Outcome<'_> {
    Ok(Datum::Text(text.into()))
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

/// After that many characters, or as near as there is.
fn split(text: &str, count: i64) -> (&str, &str) {
    let place = text.char_indices().nth(count.try_into().unwrap_or(0));
    text.split_at(place.map_or(text.len(), |(place, _)| place))
}

/// In pieces, between which it can pause. They end at a space if they can, as a last sigma has its own form.
fn change_case(call: &Call, change: fn(&str) -> String) -> Outcome<'static> {
    const PIECE_BYTES: usize = 64 << 10;
    let (mut changed, mut rest) = (String::new(), call.text(0));
    while rest.len() > PIECE_BYTES {
        let most = &rest[..rest.floor_char_boundary(PIECE_BYTES)];
        let (piece, after) = rest.split_at(most.rfind(' ').map_or(most.len(), |space| space + 1));
        call.meter.work(8 * piece.len())?;
        changed += &change(piece);
        rest = after;
    }
    Ok(if changed.is_empty() { change(rest) } else { changed + &change(rest) }.into())
}

fn trim<'a>(call: &Call<'a>, at_start: bool, at_end: bool) -> Outcome<'a> {
    let (mut set, text) = (BTreeSet::new(), call.text(0));
    call.for_each(call.text_or(1, " ").chars(), |each| _ = set.insert(each))?;
    let (mut start, mut end) = (0, text.len());
    let leading = text.chars().take_while(|each| at_start && set.contains(each));
    call.for_each(leading, |each| start += each.len_utf8())?;
    let trailing = text[start..].chars().rev().take_while(|each| at_end && set.contains(each));
    call.for_each(trailing, |each| end -= each.len_utf8())?;
    part(&text[start..end])
}

/// A negative place counts from the end, and 0 is the start.
fn substring<'a>(call: &Call<'a>) -> Outcome<'a> {
    let (text, from, count) = (call.text(0), call.integer(1), call.integer_or(2, i64::MAX));
    match if from < 0 { length(text) + from } else { (from - 1).max(0) } {
        _ if count < 0 => Ok(Datum::Null),
        ..0 => part(""),
        skipped => part(split(split(text, skipped).1, count).0),
    }
}

fn locate(wanted: &str, text: &str, from: i64) -> Datum<'static> {
    let (before, rest) = split(text, from.saturating_sub(1));
    let found = rest.find(wanted).map(|place| length(before) + length(&rest[..place]) + 1);
    Datum::Integer(if wanted.is_empty() { 1 } else { found.unwrap_or(0) })
}

/// As in Flink, a word is a run of ASCII letters and digits.
fn capitalize(call: &Call) -> Outcome<'static> {
    let mut is_in_word = false;
    let change = |each: char| match std::mem::replace(&mut is_in_word, each.is_ascii_alphanumeric())
    {
        true => each.to_ascii_lowercase(),
        false => each.to_ascii_uppercase(),
    };
    call.collect(call.text(0).chars().map(change)).map(Datum::from)
}

fn join(call: &Call) -> Outcome<'static> {
    if call.arguments[0].is_null() {
        return Ok(Datum::Null);
    }
    let parts: Vec<_> =
        call.arguments[1..].iter().filter(|part| !part.is_null()).map(Datum::text).collect();
    call.meter.spend(parts.len().saturating_mul(call.text(0).len()))?;
    Ok(parts.join(call.text(0)).into())
}

fn pad(call: &Call, place: fn(&str, String) -> String) -> Outcome<'static> {
    let (wanted, filler) = (call.integer(1), call.text(2));
    if wanted < 0 || filler.is_empty() {
        return Ok(Datum::Null);
    }
    let kept = split(call.text(0), wanted).0;
    let lacking = usize::try_from(wanted - length(kept)).unwrap_or(usize::MAX);
    call.meter.spend(lacking)?;
    Ok(place(kept, call.collect(filler.chars().cycle().take(lacking))?).into())
}
