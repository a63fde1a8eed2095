//! How a list or map is serialized: as a sequence of its items or, once it has stored pages, as those.

use std::marker::PhantomData;

use serde::de::{Error, SeqAccess, Visitor};
use serde::ser::SerializeTuple;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// It stands where the number of items would.
const PAGED: usize = usize::MAX;

pub(crate) fn serialize_items<S: Serializer>(
    len: usize,
    mut items: impl Iterator<Item: Serialize>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    // In postcard, this is what a sequence is.
    let mut tuple = serializer.serialize_tuple(len + 1)?;
    tuple.serialize_element(&len)?;
    items.try_for_each(|item| tuple.serialize_element(&item))?;
    tuple.end()
}

pub(crate) fn serialize_pages<S: Serializer>(
    pages: impl Serialize,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    (PAGED, pages).serialize(serializer)
}

pub(crate) trait FromParts: Default {
    type Item;
    type Pages;

    /// The items come in order.
    fn push(&mut self, item: Self::Item);

    fn from_pages(pages: Self::Pages) -> Self;
}

pub(crate) fn deserialize<'a, D: Deserializer<'a>, C>(deserializer: D) -> Result<C, D::Error>
where
    C: FromParts<Item: Deserialize<'a>, Pages: Deserialize<'a>>,
{
    deserializer.deserialize_tuple(usize::MAX, Parts(PhantomData))
}

struct Parts<C>(PhantomData<C>);

#[inline(always)]
fn next<'a, T: Deserialize<'a>, A: SeqAccess<'a>>(parts: &mut A) -> Result<T, A::Error> {
    parts.next_element()?.ok_or_else(|| A::Error::custom("it is cut short"))
}

impl<'a, C: FromParts<Item: Deserialize<'a>, Pages: Deserialize<'a>>> Visitor<'a> for Parts<C> {
    type Value = C;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("items or pages")
    }

    #[inline]
    fn visit_seq<A: SeqAccess<'a>>(self, mut parts: A) -> Result<C, A::Error> {
        let len = next(&mut parts)?;
        if len == PAGED {
            return next(&mut parts).map(C::from_pages);
        }
        let mut all = C::default();
        for _ in 0..len {
            all.push(next(&mut parts)?);
        }
        Ok(all)
    }
}
