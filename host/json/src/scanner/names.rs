//! The names of the wanted members, object by object, and the slots in which their values are noted.

use foldhash::HashMap;

use crate::Value;
use crate::value::same_but_for_case;

/// A path with more dots can be split in too many ways to give each a slot.
const MOST_DOTS: usize = 4;

/// The slot for values that nobody wants.
pub(super) const UNWANTED: usize = 0;

/// Where a value is.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub start: u32,
    pub end: u32,
}

impl Found {
    pub const ABSENT: Self = Self { start: 0, end: 0 };

    #[inline(always)]
    pub fn is_present(self) -> bool {
        self.start < self.end
    }

    fn present(self) -> Option<Self> {
        self.is_present().then_some(self)
    }
}

/// A wanted member of one object. It has two slots: for that very name, and for the name in another letter case.
#[derive(Clone, Copy)]
pub(super) struct Name(usize);

impl Name {
    pub fn exact(self) -> usize {
        2 * self.0 + 1
    }

    pub fn other_case(self) -> usize {
        2 * self.0 + 2
    }
}

#[derive(Default)]
struct Object {
    exact: HashMap<String, Name>,
    /// Those for which letter case may differ, by their names in lower case.
    lenient: HashMap<String, Vec<(String, Name)>>,
}

pub(super) struct Names {
    objects: Vec<Object>,
    /// By name, the object that holds what is wanted inside its value.
    insides: Vec<Option<usize>>,
    /// By name, a bit of its own if it must not repeat, and otherwise 0.
    bits: Vec<u64>,
    /// All of those bits, and those of the names among them whose letter case may differ.
    unique: u64,
    unique_in_any_case: u64,
}

/// A field's name, with each way to split that at a dot.
pub(super) struct Path {
    name: Name,
    is_exact: bool,
    /// The outer member, the text after the dot, and that text's own slots if it has any.
    splits: Vec<(Name, String, Option<Path>)>,
}

impl Default for Names {
    fn default() -> Self {
        let (objects, insides, bits) = (vec![Object::default()], Vec::new(), Vec::new());
        Self { objects, insides, bits, unique: 0, unique_in_any_case: 0 }
    }
}

impl Names {
    pub const ROOT: usize = 0;

    #[inline(always)]
    pub fn slots(&self) -> usize {
        2 * self.insides.len() + 1
    }

    fn add(&mut self, object: usize, text: &str, is_exact: bool) -> Name {
        let Object { exact, lenient } = &mut self.objects[object];
        let name = *exact.entry(text.into()).or_insert_with(|| {
            self.insides.push(None);
            self.bits.push(0);
            Name(self.insides.len() - 1)
        });
        if !is_exact {
            let alike = lenient.entry(text.to_lowercase()).or_default();
            if alike.iter().all(|(known, _)| known != text) {
                alike.push((text.into(), name));
            }
        }
        name
    }

    /// The object for what is wanted inside the member `text` of `object`.
    pub fn inside(&mut self, object: usize, text: &str) -> usize {
        let name = self.add(object, text, true);
        *self.insides[name.0].get_or_insert_with(|| {
            self.objects.push(Object::default());
            self.objects.len() - 1
        })
    }

    pub fn path(&mut self, object: usize, text: &str, is_exact: bool) -> Path {
        let has_slots = text.matches('.').count() <= MOST_DOTS;
        let name = self.add(object, text, is_exact);
        let splits = text.match_indices('.').map(|(dot, _)| {
            let (outer, rest) = (&text[..dot], &text[dot + 1..]);
            let inner = has_slots.then(|| {
                let inside = self.inside(object, outer);
                self.path(inside, rest, is_exact)
            });
            (self.add(object, outer, is_exact), rest.into(), inner)
        });
        Path { name, is_exact, splits: splits.collect() }
    }

    /// A member of the record itself, whose dots mean nothing. With more than 64 of them, some share a bit.
    pub fn unique(&mut self, text: &str, is_exact: bool) -> Path {
        let name = self.add(Self::ROOT, text, is_exact);
        if self.bits[name.0] == 0 {
            self.bits[name.0] = 1 << (self.unique.count_ones() % 64);
        }
        self.unique |= self.bits[name.0];
        self.unique_in_any_case |= if is_exact { 0 } else { self.bits[name.0] };
        Path { name, is_exact, splits: Vec::new() }
    }

    /// The bits of the unique names that a member of the record has, given its name as it is spelt. `None` if
    /// parsers could disagree on that.
    pub fn unique_bits(&self, spelt: Value) -> Option<u64> {
        // Some parsers take these for `k` and `s` in another case.
        const LOOKALIKES: [char; 2] = ['\u{212a}', '\u{17f}'];
        if self.unique == 0 {
            return Some(0);
        }
        let text = spelt
            .text()
            .filter(|text| self.unique_in_any_case == 0 || !text.contains(LOOKALIKES))?;
        let alike = self.in_other_case(Self::ROOT, &text).into_iter();
        let bits = alike.fold(0, |bits, name| bits | self.bits[name.0]) & self.unique_in_any_case
            | self.exact(Self::ROOT, &text).map_or(0, |name| self.bits[name.0]);
        (bits == 0 || !spelt.bytes().contains(&b'\\')).then_some(bits)
    }

    pub fn exact(&self, object: usize, text: &str) -> Option<Name> {
        self.objects[object].exact.get(text).copied()
    }

    /// The wanted names that differ from `text` only in letter case.
    pub fn in_other_case(&self, object: usize, text: &str) -> Vec<Name> {
        let lenient = &self.objects[object].lenient;
        let alike = match text.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) {
            true => lenient.get(&text.to_lowercase()),
            false => lenient.get(text),
        };
        let alike = alike.into_iter().flatten();
        let differing = alike.filter(|(known, _)| known != text && same_but_for_case(known, text));
        differing.map(|(_, name)| *name).collect()
    }

    pub fn object_in(&self, name: Name) -> Option<usize> {
        self.insides[name.0]
    }

    /// Notes where a member's value starts.
    #[inline]
    pub fn begin(&self, found: &mut [Found], slot: usize, start: usize) {
        let is_repeated = std::mem::replace(&mut found[slot].start, start as u32) != 0;
        if is_repeated {
            self.repeat(found, slot);
        }
    }

    /// Of two members with one name the last counts, and of two in other letter cases neither does.
    #[cold]
    fn repeat(&self, found: &mut [Found], slot: usize) {
        let name = Name((slot - 1) / 2);
        match slot == name.exact() {
            true => self.forget_inside(found, name),
            false => found[slot].start = u32::MAX,
        }
    }

    fn forget_inside(&self, found: &mut [Found], name: Name) {
        let inner = self.object_in(name).into_iter().flat_map(|at| self.objects[at].exact.values());
        for &inner in inner {
            (found[inner.exact()], found[inner.other_case()]) = (Found::ABSENT, Found::ABSENT);
            self.forget_inside(found, inner);
        }
    }
}

impl Path {
    pub fn slot(&self) -> usize {
        self.name.exact()
    }

    /// The slot that [`find`](Self::find) looks at second, or else the first.
    pub fn inner_slot(&self) -> usize {
        self.splits.first().and_then(|(.., inner)| inner.as_ref()).unwrap_or(self).slot()
    }

    /// For a name with no dots, the only other slot that [`find`](Self::find) could look at.
    pub fn second_slot(&self) -> Option<usize> {
        self.splits
            .is_empty()
            .then(|| if self.is_exact { self.slot() } else { self.name.other_case() })
    }

    /// What [`Value::field`] would find, from the slots.
    pub fn find(&self, buffer: &[u8], found: &[Found]) -> Option<Found> {
        let other_case = |name: Name| found[name.other_case()].present().filter(|_| !self.is_exact);
        let inside = |(outer, rest, inner): &(Name, String, Option<Path>)| match (
            found[outer.exact()].present(),
            inner,
        ) {
            (Some(_), Some(inner)) => inner.find(buffer, found),
            (exact, _) => self.search(buffer, exact.or_else(|| other_case(*outer))?, rest),
        };
        let exact = found[self.slot()].present();
        exact.or_else(|| self.splits.iter().find_map(inside)).or_else(|| other_case(self.name))
    }

    /// For a path that has no slots of its own.
    #[cold]
    fn search(&self, buffer: &[u8], outer: Found, path: &str) -> Option<Found> {
        let outer = Value(buffer.get(outer.start as usize..outer.end as usize)?);
        let inner =
            if self.is_exact { outer.exact_field(path) } else { outer.field(path) }?.bytes();
        let start = inner.as_ptr().addr() - buffer.as_ptr().addr();
        Some(Found { start: start as u32, end: (start + inner.len()) as u32 })
    }
}
