//! The shortcut for reading. It gives up on an escape in any text that is not skipped.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Attempt, GiveUp, is_reserved, scan};

#[inline(always)]
pub(super) fn read<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Attempt<T> {
    let mut reader = Reader { bytes, at: 0, depth: 0 };
    let value = T::deserialize(&mut reader)?;
    if scan::skip_space(bytes, reader.at) == bytes.len() { Ok(value) } else { Err(GiveUp) }
}

/// For one value with no space after it.
#[inline(always)]
pub(crate) fn read_seed<'a, T: DeserializeSeed<'a>>(bytes: &'a [u8], seed: T) -> Attempt<T::Value> {
    let mut reader = Reader { bytes, at: 0, depth: 0 };
    let value = seed.deserialize(&mut reader)?;
    if reader.at == bytes.len() { Ok(value) } else { Err(GiveUp) }
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
    depth: u32,
}

impl<'a> Reader<'a> {
    /// The next byte that is not space.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        self.at = scan::skip_space(self.bytes, self.at);
        scan::byte_at(self.bytes, self.at)
    }

    #[inline(always)]
    fn word<const N: usize>(&mut self, word: &[u8; N]) -> Attempt {
        scan::word(self.bytes, self.at, word).map(|end| self.at = end)
    }

    #[inline(always)]
    fn string(&mut self) -> Attempt<&'a str> {
        let start = scan::expect(self.bytes, self.at, b'"')?;
        scan::text(self.bytes, start).inspect(|text| self.at = start + text.len() + 1)
    }

    /// Reads up to the value of an object's next member. `None` at the object's end.
    #[inline(always)]
    fn name(&mut self, is_first: bool) -> Attempt<Option<&'a str>> {
        match scan::short_name(self.bytes, self.at, is_first) {
            Some((name, value_at)) => {
                self.at = value_at;
                Ok(Some(name))
            }
            None if scan::byte_at(self.bytes, self.at) == b'}' => Ok(None),
            None => self.any_name(is_first),
        }
    }

    #[inline(never)]
    fn any_name(&mut self, is_first: bool) -> Attempt<Option<&'a str>> {
        let (bytes, mut at) = (self.bytes, scan::skip_space(self.bytes, self.at));
        if scan::byte_at(bytes, at) == b'}' {
            return Ok(None);
        }
        if !is_first {
            at = scan::expect(bytes, at, b',')?;
        }
        let start = scan::expect(bytes, at, b'"')?;
        let name = scan::text(bytes, start)?;
        self.at = scan::expect(bytes, start + name.len() + 1, b':')?;
        Ok(Some(name))
    }

    /// Reads a number's sign and whole part.
    #[inline(always)]
    fn whole(&mut self) -> Attempt<(bool, u64)> {
        let is_negative = self.peek() == b'-';
        self.at += usize::from(is_negative);
        let start = self.at;
        // A digit that is left over is refused by whatever reads on.
        let magnitude = scan::natural(self.bytes, &mut self.at);
        if self.at > start { Ok((is_negative, magnitude)) } else { Err(GiveUp) }
    }

    #[inline(always)]
    fn is_float(&self) -> bool {
        scan::continues_as_float(self.bytes, self.at)
    }

    #[inline(always)]
    fn number<V: Visitor<'a>>(&mut self, visitor: V) -> Attempt<V::Value> {
        let start = self.at;
        match self.whole()? {
            _ if self.is_float() => visitor.visit_f64(self.float(start)?),
            (false, magnitude) => visitor.visit_u64(magnitude),
            (true, 0) => Err(GiveUp),
            (true, magnitude) => visitor.visit_i64(-(magnitude as i64)),
        }
    }

    #[inline(never)]
    fn float<F: std::str::FromStr + Into<f64> + Copy>(&mut self, start: usize) -> Attempt<F> {
        self.at = scan::skip_fraction_and_exponent(self.bytes, self.at)?;
        let text = std::str::from_utf8(self.bytes[start..self.at].trim_ascii_start())
            .map_err(|_| GiveUp)?;
        text.parse().ok().filter(|&float: &F| float.into().is_finite()).ok_or(GiveUp)
    }

    #[inline(always)]
    fn skip_value(&mut self) -> Attempt {
        scan::skipped(scan::skip_value(self.bytes, self.at, self.depth)).map(|end| self.at = end)
    }

    #[inline(always)]
    fn enter(&mut self, open: u8) -> Attempt {
        self.depth += 1;
        self.at = scan::expect(self.bytes, self.at, open)?;
        if self.depth > scan::MAX_DEPTH { Err(GiveUp) } else { Ok(()) }
    }

    #[inline(always)]
    fn leave(&mut self, close: u8) -> Attempt {
        self.depth -= 1;
        scan::expect(self.bytes, self.at, close).map(|end| self.at = end)
    }
}

/// Several of a deserializer's methods with one body.
macro_rules! methods {
    ($($method:ident($($unused:ty),*))+ => |$reader:pat_param, $visitor:pat_param| $body:expr) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'a>>(self, $(_: $unused,)* visitor: V) -> Attempt<V::Value> {
            let ($reader, $visitor) = (self, visitor);
            $body
        }
    )+};
}
pub(crate) use methods;

impl<'a> Deserializer<'a> for &mut Reader<'a> {
    type Error = GiveUp;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Attempt<V::Value> {
        match self.peek() {
            b'"' => self.deserialize_str(visitor),
            b'{' => self.deserialize_map(visitor),
            b'[' => self.deserialize_seq(visitor),
            b't' | b'f' => self.deserialize_bool(visitor),
            b'n' => self.deserialize_unit(visitor),
            _ => self.number(visitor),
        }
    }

    methods!(
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_f64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        => |reader, visitor| reader.number(visitor)
    );
    methods!(deserialize_f32() => |reader, visitor| {
        let start = reader.at;
        match reader.whole() {
            Ok(_) if reader.is_float() => visitor.visit_f32(reader.float(start)?),
            _ => {
                reader.at = start;
                reader.number(visitor)
            }
        }
    });
    methods!(
        deserialize_str() deserialize_string() deserialize_char() deserialize_identifier()
        => |reader, visitor| visitor.visit_borrowed_str(reader.string()?)
    );
    methods!(deserialize_bool() => |reader, visitor| {
        let is_true = reader.peek() == b't';
        if is_true { reader.word(b"true")? } else { reader.word(b"false")? }
        visitor.visit_bool(is_true)
    });
    methods!(deserialize_unit() deserialize_unit_struct(&'static str) => |reader, visitor| {
        reader.peek();
        reader.word(b"null").and_then(|()| visitor.visit_unit())
    });
    methods!(deserialize_option() => |reader, visitor| match reader.peek() {
        b'n' => reader.word(b"null").and_then(|()| visitor.visit_none()),
        _ => visitor.visit_some(reader),
    });
    methods!(
        deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize)
        => |reader, visitor| {
            reader.enter(b'[')?;
            let value = visitor.visit_seq(Items { reader, is_first: true })?;
            reader.leave(b']').map(|()| value)
        }
    );
    methods!(
        deserialize_map() deserialize_struct(&'static str, &'static [&'static str])
        => |reader, visitor| {
            reader.enter(b'{')?;
            let value = visitor.visit_map(Items { reader, is_first: true })?;
            reader.leave(b'}').map(|()| value)
        }
    );
    methods!(deserialize_enum(&'static str, &'static [&'static str]) => |reader, visitor| {
        visitor.visit_enum(BorrowedStrDeserializer::new(reader.string()?))
    });
    methods!(deserialize_ignored_any() => |reader, visitor| {
        reader.skip_value().and_then(|()| visitor.visit_unit())
    });
    methods!(deserialize_bytes() deserialize_byte_buf() => |_, _| Err(GiveUp));

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Attempt<V::Value> {
        if is_reserved(name) { Err(GiveUp) } else { visitor.visit_newtype_struct(self) }
    }
}

/// The inside of an array or an object.
struct Items<'r, 'a> {
    reader: &'r mut Reader<'a>,
    is_first: bool,
}

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = GiveUp;

    #[inline(always)]
    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Attempt<Option<T::Value>> {
        if self.reader.peek() == b']' {
            return Ok(None);
        }
        if !std::mem::take(&mut self.is_first) {
            self.reader.word(b",")?;
        }
        seed.deserialize(&mut *self.reader).map(Some)
    }
}

impl<'a> MapAccess<'a> for Items<'_, 'a> {
    type Error = GiveUp;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Attempt<Option<K::Value>> {
        let name = self.reader.name(std::mem::take(&mut self.is_first))?;
        name.map(|name| seed.deserialize(BorrowedStrDeserializer::new(name))).transpose()
    }

    #[inline(always)]
    fn next_value_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Attempt<T::Value> {
        seed.deserialize(&mut *self.reader)
    }
}
