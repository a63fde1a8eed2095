//! Finds NaN and infinity, which `serde_json` writes as `null`.

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::Error;

type Checked<T = ()> = Result<T, Error>;

/// Writes nothing, and fails on a number that JSON does not have.
pub(super) struct Finite;

/// Several of a serializer's methods that have nothing to check.
macro_rules! pass {
    ($($method:ident($($unused:ty),*))+ => $answer:ty, $value:expr) => {$(
        fn $method(self, $(_: $unused),*) -> Checked<$answer> {
            Ok($value)
        }
    )+};
}

/// Several methods that check the value which they are given last.
macro_rules! descend {
    ($receiver:ty; $($method:ident($($unused:ty),*))+) => {$(
        fn $method<T: Serialize + ?Sized>(self: $receiver, $(_: $unused,)* value: &T) -> Checked {
            value.serialize(Finite)
        }
    )+};
}

type Name = &'static str;

impl Serializer for Finite {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, number: f32) -> Checked {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Checked {
        if number.is_finite() {
            return Ok(());
        }
        Err(Error::custom(format!("{number} cannot be written as JSON")))
    }

    pass!(
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_none() serialize_unit() serialize_unit_struct(Name)
        serialize_unit_variant(Name, u32, Name)
        => (), ()
    );
    pass!(
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(Name, usize) serialize_tuple_variant(Name, u32, Name, usize)
        serialize_struct(Name, usize) serialize_struct_variant(Name, u32, Name, usize)
        => Self, Self
    );
    descend!(
        Self; serialize_some() serialize_newtype_struct(Name) serialize_newtype_variant(Name, u32, Name)
    );
}

macro_rules! compounds {
    ($($compound:ident { $($methods:tt)+ })+) => {$(
        impl ser::$compound for Finite {
            type Ok = ();
            type Error = Error;

            descend!(&mut Self; $($methods)+);
            pass!(end() => (), ());
        }
    )+};
}

compounds! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
