//! A JSON value, kept as the text that it came in.

use std::borrow::Cow;

use crate::Number;
use crate::syntax::{self, SyntaxError};

/// One valid JSON value, with no space around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value<'a>(pub(crate) &'a [u8]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    Text,
    Array,
    Object,
}

pub(crate) fn same_but_for_case(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other)
        || (!one.is_ascii() && one.to_lowercase() == other.to_lowercase())
}

impl<'a> Value<'a> {
    pub const NULL: Value<'static> = Value(b"null");

    pub fn parse(text: &'a [u8]) -> Result<Self, SyntaxError> {
        let start = syntax::skip_space(text, 0);
        let end = syntax::skip_value(text, start, 0)?;
        syntax::expect_end(text, end)?;
        Ok(Self(&text[start..end]))
    }

    /// For text that a scan has found or a writer has made. Other text gives wrong answers, but no panic.
    #[inline]
    pub fn unchecked(text: &'a [u8]) -> Self {
        Self(text)
    }

    pub fn parse_object(text: &'a [u8]) -> Result<Self, SyntaxError> {
        Some(Self::parse(text)?)
            .filter(|value| value.kind() == Kind::Object)
            .ok_or(SyntaxError::NotAnObject)
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self.0.first() {
            Some(b'"') => Kind::Text,
            Some(b'[') => Kind::Array,
            Some(b'{') => Kind::Object,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'n') | None => Kind::Null,
            Some(_) => Kind::Number,
        }
    }

    /// The text with its escapes resolved. `None` for other kinds, and for half a surrogate pair.
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.0 {
            [b'"', plain @ .., b'"'] if !plain.contains(&b'\\') => {
                std::str::from_utf8(plain).ok().map(Cow::Borrowed)
            }
            [b'"', ..] => serde_json::from_slice(self.0).ok().map(Cow::Owned),
            _ => None,
        }
    }

    /// The value as a number, which may be written as text.
    #[inline(always)]
    pub fn number(self) -> Option<Number> {
        Number::parse_short_natural(self.0).or_else(|| self.any_number())
    }

    fn any_number(self) -> Option<Number> {
        match self.kind() {
            Kind::Number => Number::parse(self.0),
            Kind::Text => Number::parse(self.text()?.trim().as_bytes()),
            _ => None,
        }
    }

    /// An array's elements; nothing for other kinds.
    pub fn elements(self) -> impl Iterator<Item = Value<'a>> {
        self.children(Kind::Array)
    }

    /// An object's names and values; nothing for other kinds.
    pub fn members(self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    /// The field called `path` if there is one, and otherwise what the dots in `path` lead to.
    pub fn field(self, path: &str) -> Option<Value<'a>> {
        let named = |name| self.member(name).or_else(|| self.member_in_other_case(name));
        let inside = || {
            path.match_indices('.')
                .find_map(|(dot, _)| named(&path[..dot])?.field(&path[dot + 1..]))
        };
        self.member(path).or_else(inside).or_else(|| self.member_in_other_case(path))
    }

    /// The same, with no allowance for letter case.
    pub(crate) fn exact_field(self, path: &str) -> Option<Value<'a>> {
        self.member(path).or_else(|| {
            path.match_indices('.')
                .find_map(|(dot, _)| self.member(&path[..dot])?.exact_field(&path[dot + 1..]))
        })
    }

    fn member_in_other_case(self, wanted: &str) -> Option<Value<'a>> {
        let mut named = self
            .members()
            .filter(|(name, _)| name.text().is_some_and(|name| same_but_for_case(&name, wanted)));
        named.next().filter(|_| named.next().is_none()).map(|(_, value)| value)
    }

    /// Where a name repeats, the last one counts.
    pub fn member(self, wanted: &str) -> Option<Value<'a>> {
        let named = self.members().filter(|(name, _)| name.text().as_deref() == Some(wanted));
        named.last().map(|(_, value)| value)
    }

    /// In valid JSON, each child follows exactly one of `[`, `{`, `,` and `:`.
    fn children(self, kind: Kind) -> impl Iterator<Item = Value<'a>> {
        let text = if self.kind() == kind { self.0 } else { &[] };
        let mut separator = 0;
        std::iter::from_fn(move || {
            let start = syntax::skip_space(text, separator + 1);
            let end = syntax::skip_value(text, start, 0).ok()?;
            separator = syntax::skip_space(text, end);
            Some(Value(&text[start..end]))
        })
    }
}
