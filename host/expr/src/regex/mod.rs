//! Regular expressions with Java's meaning, whose work is metered.
//!
//! The `regex` crate cannot be interrupted, so it gets only searches that are short at worst. The others
//! go through a [`Search`], which steps the same automaton and pauses as it goes.

mod java;
mod search;

use std::ops::Range;

use ::regex::{Regex, RegexBuilder};
use plimsoll_batch::Failure;
use regex_automata::nfa::thompson::NFA;
use regex_automata::util::look::Look;

use self::search::Search;
use crate::Mismatch;
use crate::meter::Meter;
use crate::mismatch::mismatch;

const LONGEST_PATTERN: usize = 16 << 10;
/// The memory that a compiled pattern may take.
const MOST_PATTERN_BYTES: usize = 1 << 20;
/// In states times bytes, what one search by the `regex` crate may come to.
const MOST_UNINTERRUPTED: usize = 1 << 22;
/// That crate may read the rest of the text anew for each match, so this bounds matches times bytes.
const MOST_READ_AGAIN: usize = 1 << 26;

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

#[derive(Clone, Debug)]
pub struct Pattern {
    pub(crate) spelling: String,
    nfa: NFA,
    /// One that is used only once is not worth building.
    quick: Option<Regex>,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.spelling == other.spelling
    }
}

fn faulty<T>(why: impl std::fmt::Display) -> Result<T, Mismatch> {
    mismatch(
        format!(
            "the pattern is faulty: {}",
            why.to_string().rsplit("error: ").next().unwrap_or_default()
        ),
        "write a regular expression as Java has them, with no look-around, back-references or possessive quantifiers",
    )
}

impl Pattern {
    pub(crate) fn refuse_if_long(written: &str) -> Result<(), Mismatch> {
        if written.len() > LONGEST_PATTERN {
            return mismatch("the pattern is too long", "split it into several");
        }
        Ok(())
    }

    pub(crate) fn of_java(spelling: &str) -> Result<Self, Mismatch> {
        Self::refuse_if_long(spelling)?;
        let translated = |dollar| java::translate(spelling, dollar).or_else(faulty);
        Self::new(spelling, &translated(search::DOLLAR)?, Some(&translated(r"\z")?))
    }

    /// In the syntax of the `regex` crate.
    pub(crate) fn native(spelling: &str, is_reused: bool) -> Result<Self, Mismatch> {
        Self::new(spelling, spelling, is_reused.then_some(spelling))
    }

    fn new(spelling: &str, exact: &str, quick: Option<&str>) -> Result<Self, Mismatch> {
        let quick =
            quick.map(|quick| RegexBuilder::new(quick).size_limit(MOST_PATTERN_BYTES).build());
        let quick = quick.transpose().or_else(faulty)?;
        let config = NFA::config().nfa_size_limit(Some(MOST_PATTERN_BYTES));
        let nfa = NFA::compiler().configure(config).build(exact).or_else(faulty)?;
        Ok(Self { spelling: spelling.into(), nfa, quick })
    }

    pub(crate) fn states(&self) -> usize {
        self.nfa.states().len()
    }

    fn quick(&self, text: &str, meter: &Meter) -> Result<Option<&Regex>, Failure> {
        let (work, looks) = (self.states().saturating_mul(text.len()), self.nfa.look_set_any());
        // Java's `^` and `$` treat a text's last line end in a way of their own.
        let needs_javas_anchors = (looks.contains(Look::EndLF) || looks.contains(Look::StartCRLF))
            && (text.is_empty() || text.ends_with(LINE_ENDS));
        if work > MOST_UNINTERRUPTED || needs_javas_anchors {
            return Ok(None);
        }
        meter.work(work).map(|()| self.quick.as_ref())
    }

    pub(crate) fn is_match(&self, text: &str, meter: &Meter) -> Result<bool, Failure> {
        match self.quick(text, meter)? {
            Some(quick) => Ok(quick.is_match(text)),
            None => Ok(Search::new(&self.nfa, text, 0).find(0, meter)?.is_some()),
        }
    }

    /// That group of the first match.
    pub(crate) fn group(
        &self,
        text: &str,
        group: usize,
        meter: &Meter,
    ) -> Result<Option<Range<usize>>, Failure> {
        match self.quick(text, meter)? {
            Some(quick) => Ok(quick.captures(text).and_then(|all| Some(all.get(group)?.range()))),
            None => Search::new(&self.nfa, text, group).find(0, meter),
        }
    }

    /// As in Java, an empty match may follow right after another that is not.
    pub(crate) fn for_each_match(
        &self,
        text: &str,
        meter: &Meter,
        mut take: impl FnMut(Range<usize>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (mut from, mut read, mut search) = (0, 0, None);
        while from <= text.len() {
            read += text.len() - from;
            let found = match self.quick(text, meter)?.filter(|_| read <= MOST_READ_AGAIN) {
                Some(quick) => quick.find_at(text, from).map(|found| found.range()),
                None => search
                    .get_or_insert_with(|| Search::new(&self.nfa, text, 0))
                    .find(from, meter)?,
            };
            let Some(found) = found else { break };
            let next = text[found.end..].chars().next().map_or(1, char::len_utf8);
            from = found.end + if found.is_empty() { next } else { 0 };
            take(found)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_search_in_steps_finds_what_the_library_finds(
            written in r"(([abé.]|\\w|\[\^a\]|\((a|ab|b?)\|[ab]\))(\*|\+|\?|\*\?|\{1,2\})?|\||\^|\$|\\b){1,6}",
            text in "[abé ]{0,12}",
        ) {
            let quick = Pattern::of_java(&written).unwrap();
            let stepped = Pattern { quick: None, ..quick.clone() };
            let findings = |pattern: &Pattern| {
                let (meter, mut all) = (Meter::new(None), Vec::new());
                pattern.for_each_match(&text, &meter, |found| {
                    all.push(found);
                    Ok(())
                }).unwrap();
                (all, pattern.group(&text, 1, &meter).unwrap(), pattern.is_match(&text, &meter).unwrap())
            };
            prop_assert_eq!(findings(&stepped), findings(&quick));
        }
    }
}
