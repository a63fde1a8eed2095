//! Reads a record from the columns that the host has decoded.
//!
//! It gives what `serde_json` would for the record's bytes, or else gives up.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde::forward_to_deserialize_any;

use super::request::{Field, place};
use crate::json::{Attempt, GiveUp, is_reserved, methods, read_seed};

const MISSING: i64 = 0;
const NULL: i64 = 1;
const FALSE: i64 = 2;
const TRUE: i64 = 3;
const INTEGER: i64 = 4;
const FLOAT: i64 = 5;
const TEXT: i64 = 6;
const JSON: i64 = 7;

/// The host takes twice as many, for both sides together.
const MAX_FIELDS: usize = 32;

/// One record's fields.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub(crate) fields: &'a [Field<'a>],
    pub(crate) text: &'a [u8],
    pub(crate) index: usize,
}

/// Methods that pass on the deserializer's only kind of value.
macro_rules! struct_only {
    () => {
        type Error = GiveUp;

        fn deserialize_any<V: Visitor<'a>>(self, _: V) -> Attempt<V::Value> {
            Err(GiveUp)
        }

        #[inline(always)]
        fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &'static str, visitor: V) -> Attempt<V::Value> {
            if is_reserved(name) { Err(GiveUp) } else { visitor.visit_newtype_struct(self) }
        }

        forward_to_deserialize_any! {
            <V: Visitor<'a>>
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct seq
            tuple tuple_struct map enum identifier
        }
    };
}

/// The names that `T` reads, if it is a struct that ignores all others.
pub fn field_names<'a, T: Deserialize<'a>>() -> Vec<&'static str> {
    let mut probe = Probe::default();
    let _ = T::deserialize(&mut probe);
    if probe.ignores_others && probe.names.len() <= MAX_FIELDS {
        probe.names.into()
    } else {
        Vec::new()
    }
}

/// Offers a struct one member that it does not have, and then stops it.
#[derive(Default)]
struct Probe {
    names: &'static [&'static str],
    has_offered: bool,
    ignores_others: bool,
}

impl<'a> Deserializer<'a> for &mut Probe {
    struct_only!();

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Attempt<V::Value> {
        if self.has_offered {
            return Err(GiveUp);
        }
        self.names = names;
        visitor.visit_map(self)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, _: V) -> Attempt<V::Value> {
        self.ignores_others = self.has_offered;
        Err(GiveUp)
    }
}

impl<'a> MapAccess<'a> for &mut Probe {
    type Error = GiveUp;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Attempt<Option<K::Value>> {
        if std::mem::replace(&mut self.has_offered, true) {
            return Err(GiveUp);
        }
        seed.deserialize(BorrowedStrDeserializer::new("\0")).map(Some)
    }

    fn next_value_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Attempt<T::Value> {
        seed.deserialize(&mut **self)
    }
}

impl<'a> Deserializer<'a> for Row<'a> {
    struct_only!();

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Attempt<V::Value> {
        visitor.visit_map(Members { row: self, tag: MISSING, value: 0 })
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, _: V) -> Attempt<V::Value> {
        Err(GiveUp)
    }
}

/// The fields that are left, and the value of the one whose name has been read.
struct Members<'a> {
    row: Row<'a>,
    tag: i64,
    value: i64,
}

impl<'a> MapAccess<'a> for Members<'a> {
    type Error = GiveUp;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Attempt<Option<K::Value>> {
        while let [field, rest @ ..] = self.row.fields {
            (self.row.fields, self.tag) = (rest, field.tags.get(self.row.index));
            if self.tag != MISSING {
                self.value = field.values.get(self.row.index);
                return seed.deserialize(BorrowedStrDeserializer::new(field.name)).map(Some);
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn next_value_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Attempt<T::Value> {
        match self.tag {
            JSON => read_seed(&self.row.text[place(self.value)], seed),
            tag => seed.deserialize(Cell { tag, value: self.value, text: self.row.text }),
        }
    }
}

struct Cell<'a> {
    tag: i64,
    value: i64,
    text: &'a [u8],
}

impl<'a> Cell<'a> {
    #[inline(always)]
    fn text(&self) -> Attempt<&'a str> {
        let text = (self.tag == TEXT).then(|| &self.text[place(self.value)]).ok_or(GiveUp)?;
        // SAFETY: the host sends fields only of records that are UTF-8, and cuts them at quotes.
        Ok(unsafe { std::str::from_utf8_unchecked(text) })
    }

    #[inline(always)]
    fn number<V: Visitor<'a>>(self, visitor: V) -> Attempt<V::Value> {
        match (self.tag, self.value) {
            (INTEGER, natural @ 0..) => visitor.visit_u64(natural as u64),
            (INTEGER, negative) => visitor.visit_i64(negative),
            (FLOAT, bits) => visitor.visit_f64(f64::from_bits(bits as u64)),
            _ => Err(GiveUp),
        }
    }
}

impl<'a> Deserializer<'a> for Cell<'a> {
    type Error = GiveUp;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Attempt<V::Value> {
        match self.tag {
            NULL => visitor.visit_unit(),
            FALSE | TRUE => self.deserialize_bool(visitor),
            TEXT => self.deserialize_str(visitor),
            _ => self.number(visitor),
        }
    }

    methods!(
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_f64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        => |cell, visitor| cell.number(visitor)
    );
    methods!(deserialize_f32() => |cell, visitor| {
        // Rounding twice goes wrong only from halfway between two f32s.
        let is_halfway = cell.tag == FLOAT && cell.value & 0x1fff_ffff == 0x1000_0000;
        match cell.tag {
            _ if is_halfway => Err(GiveUp),
            FLOAT => visitor.visit_f32(f64::from_bits(cell.value as u64) as f32),
            _ => cell.number(visitor),
        }
    });
    methods!(
        deserialize_str() deserialize_string() deserialize_char() deserialize_identifier()
        => |cell, visitor| visitor.visit_borrowed_str(cell.text()?)
    );
    methods!(deserialize_bool() => |cell, visitor| match cell.tag {
        FALSE | TRUE => visitor.visit_bool(cell.tag == TRUE),
        _ => Err(GiveUp),
    });
    methods!(deserialize_unit() deserialize_unit_struct(&'static str) => |cell, visitor| {
        if cell.tag == NULL { visitor.visit_unit() } else { Err(GiveUp) }
    });
    methods!(deserialize_option() => |cell, visitor| {
        if cell.tag == NULL { visitor.visit_none() } else { visitor.visit_some(cell) }
    });
    methods!(deserialize_enum(&'static str, &'static [&'static str]) => |cell, visitor| {
        visitor.visit_enum(BorrowedStrDeserializer::new(cell.text()?))
    });
    methods!(deserialize_ignored_any() => |_, visitor| visitor.visit_unit());
    methods!(
        deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize)
        deserialize_map() deserialize_struct(&'static str, &'static [&'static str])
        deserialize_bytes() deserialize_byte_buf()
        => |_, _| Err(GiveUp)
    );

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Attempt<V::Value> {
        if is_reserved(name) { Err(GiveUp) } else { visitor.visit_newtype_struct(self) }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;

    use super::field_names;

    #[derive(Deserialize)]
    #[allow(dead_code)]
    struct Plain {
        #[serde(rename = "from", alias = "sender")]
        origin: String,
        at: i64,
    }

    #[derive(Deserialize)]
    #[allow(dead_code)]
    struct Wrapped(Plain);

    #[derive(Deserialize)]
    #[allow(dead_code)]
    #[serde(deny_unknown_fields)]
    struct Strict {
        at: i64,
    }

    #[derive(Deserialize)]
    #[allow(dead_code)]
    struct Open {
        at: i64,
        #[serde(flatten)]
        others: BTreeMap<String, i64>,
    }

    #[test]
    fn only_a_struct_that_ignores_other_members_names_its_fields() {
        assert_eq!(field_names::<Plain>(), ["from", "sender", "at"]);
        assert_eq!(field_names::<Wrapped>(), field_names::<Plain>());
        let others = [
            field_names::<Strict>(),
            field_names::<Open>(),
            field_names::<serde_json::Value>(),
            field_names::<(i64, Plain)>(),
        ];
        assert!(others.iter().all(Vec::is_empty), "{others:?}");
    }
}
