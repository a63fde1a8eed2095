//! `LIKE` and regular expressions, which take time in proportion to the text.

use plimsoll_batch::{Datum, Failure, Outcome, bad};

use crate::Mismatch;
use crate::builtins::text::part;
use crate::builtins::{BOOLEAN, Builtin, Call, TEXT, Takes, function};
use crate::mismatch::mismatch;
use crate::regex::Pattern;

const WORK_TO_COMPILE_A_STATE: usize = 500;

pub(super) const ALL: &[Builtin] = &[
    MATCHES,
    function(&["REGEXP_EXTRACT"], &[Takes::Text, Takes::Regex, Takes::Integer], TEXT, |call| {
        let group = usize::try_from(call.integer_or(2, 0)).unwrap_or(usize::MAX);
        let found = pattern(call)?.group(call.text(0), group, call.meter)?;
        found.map_or(Ok(Datum::Null), |found| part(&call.text(0)[found]))
    })
    .needing(2),
    function(&["REGEXP_REPLACE"], &[Takes::Text, Takes::Regex, Takes::Text], TEXT, replace),
];

pub(crate) const MATCHES: Builtin =
    function(&["REGEXP"], &[Takes::Text, Takes::Regex], BOOLEAN, |call| {
        pattern(call)?.is_match(call.text(0), call.meter).map(Datum::Boolean)
    });

/// For a pattern that differs from record to record.
pub(crate) const LIKE: Builtin =
    function(&["LIKE"], &[Takes::Text, Takes::Text, Takes::Text], BOOLEAN, |call| {
        let pattern = like(call.text(1), call.text(2), false).or_else(|fault| bad(fault.cause))?;
        call.meter.work(WORK_TO_COMPILE_A_STATE * pattern.states())?;
        pattern.is_match(call.text(0), call.meter).map(Datum::Boolean)
    });

fn pattern<'a>(call: &Call<'a>) -> Result<&'a Pattern, Failure> {
    call.pattern.map_or_else(|| bad("its pattern was not compiled, which is a bug in Plimsoll"), Ok)
}

/// As in Flink, the replacement is plain text.
fn replace(call: &Call) -> Outcome<'static> {
    let (text, new, mut replaced, mut end) = (call.text(0), call.text(2), String::new(), 0);
    pattern(call)?.for_each_match(text, call.meter, |found| {
        call.meter.spend(new.len())?;
        replaced.extend([&text[end..found.start], new]);
        end = found.end;
        Ok(())
    })?;
    Ok((replaced + &text[end..]).into())
}

pub(crate) fn like(pattern: &str, escape: &str, is_reused: bool) -> Result<Pattern, Mismatch> {
    Pattern::refuse_if_long(pattern)?;
    if escape.chars().nth(1).is_some() {
        return mismatch("an escape is one character", "write `ESCAPE '\\'`");
    }
    let (mut regex, mut rest) = (String::from("(?s)^"), pattern.chars());
    while let Some(each) = rest.next() {
        let plain = match each {
            _ if escape.starts_with(each) => match rest.next() {
                Some(next) if next == each || matches!(next, '%' | '_') => next,
                _ => {
                    return mismatch(
                        format!("in a pattern, only `%`, `_` or `{each}` can follow `{each}`"),
                        format!("write `{each}{each}` for the character itself"),
                    );
                }
            },
            '%' | '_' => {
                regex += if each == '%' { ".*" } else { "." };
                continue;
            }
            _ => each,
        };
        regex += &::regex::escape(plain.encode_utf8(&mut [0; 4]));
    }
    Pattern::native(&(regex + "$"), is_reused)
}
