//! The shapes of the records seen so far, as a state machine.
//!
//! Records of one stream differ in their scalars, and hardly in the text between those, such as
//! `},"items":[{"sku":`. So a state is the path of the scalar just read, and a transition is the text up
//! to the next one. Following a transition is one comparison, however many brackets and names it has.
//! Optional fields and arrays of any length are states with several transitions.

use std::ops::Range;

use foldhash::HashMap;

use super::names::{Found, Names};
use crate::simd::{Bytes, Simd, WIDTH};
use crate::syntax;

/// How many bytes must follow a record for its last transition to be followed.
pub(super) const PADDING: usize = 3 * WIDTH;

/// These keep the machine small where names never repeat, as in a map.
const MOST_TRANSITIONS: usize = 2048;
const MOST_FROM_ONE_STATE: usize = 32;
const LONGEST_TEXT: usize = 256;

/// A full machine starts over after this many records that it could not follow.
const MISSES_BEFORE_RESTART: usize = 100_000;

const NONE: u32 = u32::MAX;

/// A wanted value starts or ends this far into a transition's text.
#[derive(Clone, Copy)]
struct Boundary {
    slot: usize,
    offset: usize,
    is_start: bool,
}

#[derive(Default)]
struct Transition {
    /// The start of the text, and a bit for each byte that lies beyond it.
    head: Bytes,
    beyond: u32,
    /// The state after the scalar that follows. `NONE` if the record ends here.
    to: u32,
    /// The next transition from the same state, or `NONE`.
    alternative: u32,
    /// Where that scalar is noted.
    slot: u32,
    /// The bits of the unique names in the text.
    unique: u64,
    /// Empty until the state has its first transition.
    text: Box<[u8]>,
    boundaries: Box<[Boundary]>,
    /// Whether a scalar follows, the head is all of the text, and there are no boundaries.
    is_plain: bool,
}

#[derive(Default)]
pub(super) struct Shapes {
    /// A state's number is the index of its first transition. Records start in state 0.
    transitions: Vec<Transition>,
    /// By the number of the enclosing path, and the member's name as it is spelt.
    states: HashMap<Box<[u8]>, u32>,
    misses: usize,
}

impl Transition {
    fn unlearnt() -> Self {
        // No record has zeros here.
        Self { to: NONE, alternative: NONE, ..Self::default() }
    }

    #[cold]
    fn note_boundaries(&self, at: usize, names: &Names, found: &mut [Found]) {
        for &Boundary { slot, offset, is_start } in &self.boundaries {
            match is_start {
                true => names.begin(found, slot, at + offset),
                false => found[slot].end = (at + offset) as u32,
            }
        }
    }
}

/// `N` of `bytes` from `at` on, which must be within them.
#[inline(always)]
fn bytes_at<const N: usize>(bytes: &[u8; PADDING], at: usize) -> &[u8; N] {
    match bytes[at..].first_chunk() {
        Some(part) => part,
        None => unreachable!("the padding has room for the longest text and a scalar"),
    }
}

impl Shapes {
    /// Scans `buffer[start..end]`. `false` unless that is a valid record of a known shape, in which no unique name repeats.
    ///
    /// It has no closures, as those would not be compiled for `simd`'s instructions.
    #[inline(always)]
    pub fn follow(
        &self,
        simd: impl Simd,
        buffer: &[u8],
        [start, end]: [u32; 2],
        names: &Names,
        found: &mut [Found],
    ) -> bool {
        let (mut at, end, mut index) = (start as usize, end as usize, 0);
        let limit = end.min((buffer.len() + 1).saturating_sub(PADDING));
        let (transitions, mut seen, mut repeated) = (&self.transitions[..], 0, 0);
        while at < limit
            && let Some(transition) = transitions.get(index as usize)
            && let Some(next) = buffer[at..].first_chunk::<PADDING>()
        {
            if simd.same(bytes_at(next, 0), &transition.head) | transition.beyond != u32::MAX {
                index = transition.alternative;
                continue;
            }
            let (length, start) = (transition.text.len(), at + transition.text.len());
            let mut plain = syntax::plain_scalar_length(simd, bytes_at(next, length % (2 * WIDTH)));
            if !transition.is_plain {
                if length > WIDTH && !buffer[at..].starts_with(&transition.text) {
                    index = transition.alternative;
                    continue;
                } else if transition.to == NONE {
                    index = transition.alternative;
                    if start != end {
                        continue;
                    } else if !transition.boundaries.is_empty() {
                        transition.note_boundaries(at, names, found);
                    }
                    return repeated | seen & transition.unique == 0;
                } else if length > WIDTH {
                    plain = None;
                }
            }
            let after = match plain {
                Some(length) => start + length,
                None if let Some(after) = syntax::skip_scalar(&buffer[..end], start) => after,
                None => {
                    index = transition.alternative;
                    continue;
                }
            };
            if !transition.is_plain {
                transition.note_boundaries(at, names, found);
            }
            found[transition.slot as usize] = Found { start: start as u32, end: after as u32 };
            (repeated, seen) = (repeated | seen & transition.unique, seen | transition.unique);
            (at, index) = (after, transition.to);
        }
        false
    }

    /// For a record that could not be followed, and starts at `start`. `None` if the machine is full.
    pub fn learner(&mut self, names: &Names, start: usize) -> Option<Learner<'_>> {
        let most = MOST_TRANSITIONS + names.slots();
        self.misses += 1;
        if self.transitions.is_empty()
            || (self.transitions.len() >= most && self.misses > MISSES_BEFORE_RESTART)
        {
            *self = Self { transitions: vec![Transition::unlearnt()], ..Self::default() };
        }
        let has_room = self.transitions.len() < most;
        let (boundaries, key) = (Vec::new(), Vec::new());
        has_room.then_some(Learner {
            shapes: self,
            most,
            from: (0, start),
            boundaries,
            unique: 0,
            key,
        })
    }
}

/// Adds the transitions of one record, as a walk comes to its scalars.
pub(super) struct Learner<'a> {
    shapes: &'a mut Shapes,
    most: usize,
    /// The state after the last scalar, and where that ended.
    from: (u32, usize),
    boundaries: Vec<Boundary>,
    /// The bits of the unique names since then.
    pub unique: u64,
    key: Vec<u8>,
}

impl Learner<'_> {
    /// The path of a member of `parent`, or with no name of an element. `None` once the machine is full.
    pub fn path(&mut self, parent: u32, name: &[u8]) -> Option<u32> {
        let Shapes { transitions, states, .. } = self.shapes;
        self.key.clear();
        self.key.extend_from_slice(&parent.to_le_bytes());
        self.key.extend_from_slice(name.get(..LONGEST_TEXT).map_or(Some(name), |_| None)?);
        states.get(&self.key[..]).copied().or_else(|| {
            let state = (transitions.len() < self.most).then_some(transitions.len() as u32)?;
            transitions.push(Transition::unlearnt());
            states.insert(self.key[..].into(), state);
            Some(state)
        })
    }

    pub fn boundary(&mut self, slot: usize, at: usize, is_start: bool) {
        if at - self.from.1 <= LONGEST_TEXT {
            self.boundaries.push(Boundary { slot, offset: at - self.from.1, is_start });
        }
    }

    pub fn scalar(&mut self, text: &[u8], place: Range<usize>, path: u32, slot: usize) {
        self.add(&text[self.from.1..place.start], path, slot);
        self.from = (path, place.end);
    }

    pub fn end(mut self, text: &[u8]) {
        self.add(&text[self.from.1..], NONE, 0);
    }

    fn add(&mut self, text: &[u8], to: u32, slot: usize) {
        let boundaries = std::mem::take(&mut self.boundaries);
        let unique = std::mem::take(&mut self.unique);
        let (transitions, first) = (&mut self.shapes.transitions, self.from.0 as usize);
        let following = |&index: &usize| {
            Some(transitions[index].alternative)
                .filter(|&next| next != NONE)
                .map(|next| next as usize)
        };
        let (mut last, mut count) = (first, 0);
        for index in std::iter::successors(Some(first), following) {
            if *transitions[index].text == *text {
                return;
            }
            (last, count) = (index, count + 1);
        }
        if text.len() > LONGEST_TEXT || count == MOST_FROM_ONE_STATE {
            return;
        }
        let (mut head, length) = ([0; WIDTH], text.len().min(WIDTH));
        head[..length].copy_from_slice(&text[..length]);
        let transition = Transition {
            head,
            is_plain: to != NONE && text.len() <= WIDTH && boundaries.is_empty(),
            beyond: u32::MAX.unbounded_shl(length as u32),
            to,
            alternative: NONE,
            slot: slot as u32,
            unique,
            text: text.into(),
            boundaries: boundaries.into(),
        };
        if transitions[first].text.is_empty() {
            transitions[first] = transition;
        } else if transitions.len() < self.most {
            transitions[last].alternative = transitions.len() as u32;
            transitions.push(transition);
        }
    }
}
