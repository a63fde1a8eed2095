//! `LIKE` and regular expressions, which take time in proportion to the text.

use regex::{Captures, Regex, RegexBuilder};

use crate::builtins::text::copy;
use crate::builtins::{BOOLEAN, Builtin, Call, TEXT, Takes, function};
use crate::datum::Outcome;
use crate::expr::Pattern;
use crate::typing::mismatch;
use crate::{Datum, Expr, Mismatch, Node, Type, Typed, bad};

/// The memory that a compiled pattern may take.
const MOST_PATTERN_BYTES: usize = 1 << 20;

pub(super) const ALL: &[Builtin] = &[
    MATCHES,
    function(&["REGEXP_EXTRACT"], &[Takes::Text, Takes::Regex, Takes::Integer], TEXT, |call| {
        let group = usize::try_from(call.integer_or(2, 0)).ok();
        let found = regex(call).and_then(|regex| regex.captures(call.text(0))?.get(group?));
        found.map_or(Ok(Datum::Null), |found| copy(found.as_str()))
    })
    .needing(2),
    function(&["REGEXP_REPLACE"], &[Takes::Text, Takes::Regex, Takes::Text], TEXT, replace),
];

const MATCHES: Builtin = function(&["REGEXP"], &[Takes::Text, Takes::Regex], BOOLEAN, |call| {
    Ok(Datum::Boolean(regex(call).is_some_and(|regex| regex.is_match(call.text(0)))))
});

/// For a pattern that differs from record to record.
const LIKE: Builtin =
    function(&["LIKE"], &[Takes::Text, Takes::Text, Takes::Text], BOOLEAN, |call| {
        match like_as_regex(call.text(1), call.text(2)).and_then(|regex| build(&regex)) {
            Ok(regex) => Ok(Datum::Boolean(regex.is_match(call.text(0)))),
            Err(Mismatch { cause, .. }) => bad(cause),
        }
    });

fn regex<'a>(call: &Call<'a>) -> Option<&'a Regex> {
    if let Datum::Pattern(regex) = call.arguments[1] { Some(regex) } else { None }
}

/// As in Flink, the replacement is plain text.
fn replace(call: &Call) -> Outcome<'static> {
    let mut spent = Ok(());
    let replacement = |_: &Captures| {
        spent = spent.clone().and_then(|()| call.row.spend(call.text(2).len()));
        if spent.is_ok() { call.text(2) } else { "" }
    };
    let replaced =
        regex(call).map(|regex| regex.replace_all(call.text(0), replacement).into_owned());
    spent.map(|()| replaced.map_or(Datum::Null, Datum::from))
}

fn build(pattern: &str) -> Result<Regex, Mismatch> {
    const LONGEST: usize = 16 << 10;
    if pattern.len() > LONGEST {
        return mismatch("the pattern is too long", "split it into several");
    }
    RegexBuilder::new(pattern).size_limit(MOST_PATTERN_BYTES).build().or_else(|error| {
        let why = error.to_string();
        mismatch(
            format!("the pattern is faulty: {}", why.rsplit("error: ").next().unwrap_or_default()),
            "write a regular expression with no look-around or back-references",
        )
    })
}

pub(super) fn compile(pattern: &str) -> Typed {
    Ok(Expr { ty: Type::Text, node: Node::Pattern(Pattern(build(pattern)?)) })
}

fn like_as_regex(pattern: &str, escape: &str) -> Result<String, Mismatch> {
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
        regex += &regex::escape(plain.encode_utf8(&mut [0; 4]));
    }
    Ok(regex + "$")
}

impl Expr {
    /// `escape` is empty if there is none.
    pub fn like(self, pattern: Self, escape: Self) -> Typed {
        match (pattern.as_literal(), escape.as_literal()) {
            (Some(Datum::Text(pattern)), Some(Datum::Text(escape))) => const { &MATCHES }
                .apply(vec![self, Self::text(&like_as_regex(pattern, escape)?)], true),
            _ => const { &LIKE }.apply(vec![self, pattern, escape], true),
        }
    }
}
