//! Finds the fields that some expressions name, in one pass over each object that holds any.

use std::ops::Range;

use plimsoll_core::Failure;
use plimsoll_json::{FieldId, Kind, Scanner, Value};

use crate::{Expr, Node, bad};

/// The record itself is scanned by the caller, who may want other fields of it too.
#[derive(Default)]
pub(crate) struct Fields {
    /// Each comes after the one that it is in.
    objects: Vec<Object>,
    slots: Vec<Place>,
}

/// An object inside the record.
struct Object {
    path: Vec<String>,
    place: Place,
    scanner: Scanner,
    /// Where it is in the last record; empty if it is null or missing.
    bytes: Range<usize>,
}

#[derive(Clone, Copy)]
struct Place {
    /// `None` is the record.
    object: Option<usize>,
    /// `None` is all of that.
    field: Option<FieldId>,
}

impl Fields {
    /// Gives each of the expression's fields its slot.
    pub fn ready(&mut self, expr: &mut Expr, root: &mut Scanner) {
        expr.change_leaves(&mut |leaf| {
            if let Node::Field(field) = &mut leaf.node {
                let place = self.place(&field.within, field.name.as_deref(), field.is_exact, root);
                field.slot = self.slots.len();
                self.slots.push(place);
            }
        });
    }

    fn place(
        &mut self,
        within: &[String],
        name: Option<&str>,
        is_exact: bool,
        root: &mut Scanner,
    ) -> Place {
        let object = within.split_last().map(|(last, outer)| {
            self.objects.iter().position(|known| known.path == within).unwrap_or_else(|| {
                let place = self.place(outer, Some(last), true, root);
                self.objects.push(Object {
                    path: within.into(),
                    place,
                    scanner: Scanner::default(),
                    bytes: 0..0,
                });
                self.objects.len() - 1
            })
        });
        let scanner = object.map_or(root, |object| &mut self.objects[object].scanner);
        Place { object, field: name.map(|name| scanner.want_in_case(name, is_exact)) }
    }

    /// Call this once `root` has scanned the record.
    #[inline]
    pub fn look_inside(&mut self, record: &[u8], root: &Scanner) {
        for index in 0..self.objects.len() {
            let value = self.find(self.objects[index].place, record, root);
            let bytes = value
                .filter(|value| value.kind() == Kind::Object)
                .map_or(&record[..0], Value::bytes);
            let start = bytes.as_ptr().addr() - record.as_ptr().addr();
            let object = &mut self.objects[index];
            let is_there = !bytes.is_empty() && object.scanner.scan(bytes).is_ok();
            object.bytes = if is_there { start..start + bytes.len() } else { 0..0 };
        }
    }

    #[inline]
    pub fn get<'a>(&self, slot: usize, record: &'a [u8], root: &Scanner) -> Option<Value<'a>> {
        self.find(self.slots[slot], record, root)
    }

    #[inline]
    fn find<'a>(&self, place: Place, record: &'a [u8], root: &Scanner) -> Option<Value<'a>> {
        let (bytes, scanner) = match place.object.map(|object| &self.objects[object]) {
            Some(object) => (&record[object.bytes.clone()], &object.scanner),
            None => (record, root),
        };
        match place.field {
            Some(field) => scanner.get(bytes, field),
            None => Value::parse(bytes).ok(),
        }
    }
}

/// A record that is no JSON object is bad.
#[inline]
pub fn scan(scanner: &mut Scanner, record: &[u8]) -> Result<(), Failure> {
    scanner.scan(record).or_else(|error| bad(format!("the record is {error}")))
}
