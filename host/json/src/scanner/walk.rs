//! Scans a record token by token. This defines what a scan finds, and teaches [`Shapes`](super::Shapes) the record.

use super::names::{Found, Name, Names, UNWANTED};
use super::shapes::Learner;
use crate::Value;
use crate::syntax::{self, MAX_DEPTH, skip_space};

struct Walk<'a> {
    /// The buffer, up to the record's end.
    text: &'a [u8],
    names: &'a Names,
    found: &'a mut [Found],
    learner: Option<Learner<'a>>,
    /// The bits of the unique names so far. `None` once the record is ambiguous.
    seen: Option<u64>,
}

/// What is known of a value before it is read.
#[derive(Clone, Copy)]
struct Position {
    depth: usize,
    /// Its number in the learner.
    path: u32,
    /// What is wanted inside it.
    object: Option<usize>,
    /// Where to note it, if it is a scalar.
    slot: usize,
}

/// `None` unless `text[start..]` is a JSON object. Otherwise says whether its unique names are ambiguous.
pub(super) fn record<'a>(
    text: &'a [u8],
    start: usize,
    names: &'a Names,
    found: &'a mut [Found],
    learner: Option<Learner<'a>>,
) -> Option<bool> {
    let start = Some(skip_space(text, start)).filter(|&start| text.get(start) == Some(&b'{'))?;
    let mut walk = Walk { text, names, found, learner, seen: Some(0) };
    let root = Position { depth: 0, path: 0, object: Some(Names::ROOT), slot: UNWANTED };
    syntax::expect_end(text, walk.value(start, root)?).ok()?;
    walk.learner.into_iter().for_each(|learner| learner.end(text));
    Some(walk.seen.is_none())
}

impl Walk<'_> {
    /// Returns where it ends.
    fn value(&mut self, start: usize, position: Position) -> Option<usize> {
        let is_compound = matches!(self.text.get(start)?, b'{' | b'[');
        if is_compound && (position.object.is_some() || self.learner.is_some()) {
            return self.compound(start, position);
        }
        let end = syntax::skip_value(self.text, start, position.depth).ok()?;
        self.found[position.slot] = Found { start: start as u32, end: end as u32 };
        if let Some(learner) = &mut self.learner {
            learner.scalar(self.text, start..end, position.path, position.slot);
        }
        Some(end)
    }

    fn compound(&mut self, start: usize, outer: Position) -> Option<usize> {
        let text = self.text;
        let close = (outer.depth < MAX_DEPTH).then(|| text[start] + 2)?;
        let mut at = skip_space(text, start + 1);
        while text.get(at) != Some(&close) {
            at = match close {
                b'}' => self.member(at, outer)?,
                _ => {
                    let element = self.inside(outer, b"");
                    self.value(at, element)?
                }
            };
            at = skip_space(text, at);
            if text.get(at) != Some(&close) {
                at = skip_space(text, syntax::expect(text, at, b',').ok()?);
                text.get(at).filter(|&&next| next != close)?;
            }
        }
        Some(at + 1)
    }

    fn inside(&mut self, outer: Position, name: &[u8]) -> Position {
        let path = self.learner.as_mut().and_then(|learner| learner.path(outer.path, name));
        if path.is_none() {
            self.learner = None;
        }
        Position { depth: outer.depth + 1, path: path.unwrap_or(0), object: None, slot: UNWANTED }
    }

    /// An ambiguous record is not learnt, so that it is never followed.
    fn note_unique(&mut self, name: Value) {
        match (self.seen, self.names.unique_bits(name)) {
            (Some(seen), Some(bits)) if seen & bits == 0 => {
                self.seen = Some(seen | bits);
                self.learner.iter_mut().for_each(|learner| learner.unique |= bits);
            }
            _ => (self.seen, self.learner) = (None, None),
        }
    }

    fn member(&mut self, at: usize, outer: Position) -> Option<usize> {
        let text = self.text;
        let name_end = syntax::skip_string(text, at).ok()?;
        let start = syntax::skip_colon(text, name_end).ok()?;
        if outer.depth == 0 {
            self.note_unique(Value(&text[at..name_end]));
        }
        let mut position = self.inside(outer, &text[at..name_end]);
        let mut slots = Vec::new();
        if let Some(object) = outer.object
            && let Some(name) = Value(&text[at..name_end]).text()
        {
            slots.extend(self.names.in_other_case(object, &name).into_iter().map(Name::other_case));
            if let Some(name) = self.names.exact(object, &name) {
                position.object = self.names.object_in(name);
                match position.object.is_some() || matches!(text.get(start)?, b'{' | b'[') {
                    true => slots.push(name.exact()),
                    false => position.slot = name.exact(),
                }
            }
        }
        for &slot in &slots {
            self.names.begin(self.found, slot, start);
            self.learner.iter_mut().for_each(|learner| learner.boundary(slot, start, true));
        }
        let end = self.value(start, position)?;
        for &slot in &slots {
            self.found[slot].end = end as u32;
            self.learner.iter_mut().for_each(|learner| learner.boundary(slot, end, false));
        }
        Some(end)
    }
}
