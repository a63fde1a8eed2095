//! Makes the engine's columns of Arrow's arrays.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::slice::Iter;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Decimal256Type, Float16Type, Float32Type,
    Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, Time32MillisecondType,
    Time64MicrosecondType, Time64NanosecondType, TimestampMicrosecondType,
    TimestampMillisecondType, TimestampNanosecondType, UInt8Type, UInt16Type, UInt32Type,
    UInt64Type,
};
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_schema::{DataType, Fields, TimeUnit};
use plimsoll_batch::calendar::DAY;
use plimsoll_batch::{Binary, Bitmap, Column, Datum, Decimal, Type, Utf8, Values};
use plimsoll_json::{Value, write_on_one_line, write_string, write_text_or_base64, write_uuid};
use plimsoll_time::{TimeFormat, Timestamp};

use crate::parquet::error::ParquetError;

/// The years 0 to 9999, in milliseconds. Any other time is spelt as its milliseconds.
const CALENDAR: Range<i64> = -62_167_219_200_000..253_402_300_800_000;

static UNDECLARED: Type = Type::Any;

/// What a leaf's values mean, where Arrow's type does not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leaf {
    Plain,
    /// Bytes that are read as text.
    Text,
    Json,
    Uuid,
    /// These two come as their twelve bytes, as the library would drop a part of them.
    Int96,
    Interval,
    /// A timestamp that is spelt with no `Z`.
    LocalTime,
}

/// Values with their type. Those that SQL has no type for are spelt as JSON already.
pub(super) struct Typed {
    pub column: Column,
    pub ty: Type,
}

impl Typed {
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        self.column.cell(row).write(&self.ty, TimeFormat::Rfc3339, out);
    }
}

/// About how many bytes these rows take as JSON, and at most eight times that. It is found without making them, as
/// a dictionary can make a small page stand for a great deal.
pub(super) fn weight(array: &dyn Array, rows: Range<usize>) -> usize {
    let inner = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    let lengths =
        |views: &[u128]| views[rows.clone()].iter().map(|&view| view as u32 as usize).sum();
    8 * rows.len()
        + match array.data_type() {
            DataType::Utf8View => lengths(array.as_string_view().views()),
            DataType::BinaryView => lengths(array.as_binary_view().views()),
            DataType::FixedSizeBinary(length) => *length as usize * rows.len(),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                weight(list.values(), inner(list.offsets()))
            }
            DataType::Map(..) => weight(array.as_map().entries(), inner(array.as_map().offsets())),
            DataType::Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                members
                    .map(|(field, it)| field.name().len() * rows.len() + weight(it, rows.clone()))
                    .sum()
            }
            _ => 0,
        }
}

/// The name and the declared type of each of `fields`. As in Flink, a table may spell a name in another letter case.
pub(super) fn as_declared<'a>(
    fields: &'a Fields,
    declared: &'a [(String, Type)],
) -> Vec<(&'a str, &'a Type)> {
    let present: HashSet<_> = fields.iter().map(|field| field.name()).collect();
    let exact: HashMap<_, _> = declared.iter().map(|own| (&own.0, own)).collect();
    let absent = declared.iter().filter(|(name, _)| !present.contains(name));
    let mut folded: HashMap<_, _> = absent.map(|own| (own.0.to_lowercase(), own)).collect();
    let each = fields.iter().map(|field| {
        let name = field.name();
        let found = exact.get(name).copied().or_else(|| folded.remove(&name.to_lowercase()));
        found.map_or((name.as_str(), &UNDECLARED), |(name, ty)| (name.as_str(), ty))
    });
    each.collect()
}

/// Takes one of `leaves` for each of the array's.
pub(super) fn typed(
    array: &dyn Array,
    declared: &Type,
    leaves: &mut Iter<Leaf>,
) -> Result<Typed, ParquetError> {
    let (column, ty) = match array.data_type() {
        DataType::List(_) => (list(array, declared, leaves)?, Type::Any),
        DataType::Map(..) => (map(array, declared, leaves)?, Type::Any),
        DataType::Struct(_) => (object(array.as_struct(), declared, leaves)?, Type::Any),
        _ => of_leaf(array, leaves.next().copied().unwrap_or(Leaf::Plain))?,
    };
    Ok(match (&column.values, declared) {
        (Values::Integer(days), Type::Date) => {
            Typed { column: counted_days(array, days), ty: Type::Any }
        }
        _ => Typed { column, ty },
    })
}

/// Plain integers that a table declares as dates. One that is neither a day of the calendar nor the milliseconds of a
/// midnight becomes a text that is no date, so that its record is bad.
fn counted_days(array: &dyn Array, days: &[i64]) -> Column {
    spelt(array, |row, out| {
        let is_in_calendar = |time: &i64| CALENDAR.contains(time);
        let midnight =
            Some(days[row]).filter(|count| count % DAY == 0).or(days[row].checked_mul(DAY));
        match midnight.filter(is_in_calendar) {
            Some(midnight) => {
                _ = Datum::Time(midnight).write(&Type::Date, TimeFormat::Rfc3339, out)
            }
            None => write_string(out, &format!("{} days", days[row])),
        }
    })
}

fn of_leaf(array: &dyn Array, leaf: Leaf) -> Result<(Column, Type), ParquetError> {
    Ok(match (array.data_type(), leaf) {
        (DataType::Null, _) => (Values::Null(array.len()).into(), Type::Any),
        (DataType::Boolean, _) => {
            let values = array.as_boolean().iter().map(Option::unwrap_or_default);
            (with_nulls(array, Values::Boolean(values.collect())), Type::Boolean)
        }
        (DataType::Int8, _) => integers::<Int8Type>(array),
        (DataType::Int16, _) => integers::<Int16Type>(array),
        (DataType::Int32, _) => integers::<Int32Type>(array),
        (DataType::Int64, _) => integers::<Int64Type>(array),
        (DataType::UInt8, _) => integers::<UInt8Type>(array),
        (DataType::UInt16, _) => integers::<UInt16Type>(array),
        (DataType::UInt32, _) => integers::<UInt32Type>(array),
        (DataType::UInt64, _) => {
            let number = |natural: u64| {
                i64::try_from(natural)
                    .map_or(Datum::Decimal(Decimal::whole(natural.into())), Datum::Integer)
            };
            (datums::<UInt64Type>(array, number), Type::Any)
        }
        (DataType::Float16, _) => {
            (doubles::<Float16Type>(array, |half| half.to_f64()), Type::Float)
        }
        (DataType::Float32, _) => (doubles::<Float32Type>(array, f64::from), Type::Float),
        (DataType::Float64, _) => (doubles::<Float64Type>(array, f64::from), Type::Double),
        (&DataType::Decimal128(precision, scale @ 0..), _) => {
            let scale = scale as u8;
            let values =
                converted::<Decimal128Type, _>(array, |unscaled| Decimal { unscaled, scale });
            (with_nulls(array, Values::Decimal(values)), Type::Decimal { precision, scale })
        }
        (DataType::Decimal256(..), _) => {
            let wide = array.as_primitive::<Decimal256Type>();
            (spelt(array, |row, out| out.extend(wide.value_as_string(row).bytes())), Type::Any)
        }
        (DataType::Date32, _) => (dates(array), Type::Date),
        (DataType::Time32(_), _) => times_of_day::<Time32MillisecondType>(array, 1_000_000),
        (DataType::Time64(TimeUnit::Microsecond), _) => {
            times_of_day::<Time64MicrosecondType>(array, 1000)
        }
        (DataType::Time64(_), _) => times_of_day::<Time64NanosecondType>(array, 1),
        (DataType::Timestamp(..), Leaf::LocalTime) => {
            let (column, ty) = of_leaf(array, Leaf::Plain)?;
            (without_offsets(array, &Typed { column, ty }), Type::Any)
        }
        (DataType::Timestamp(TimeUnit::Millisecond, _), _) => {
            (timestamps::<TimestampMillisecondType, 1>(array), Type::Timestamp(3))
        }
        (DataType::Timestamp(TimeUnit::Microsecond, _), _) => {
            (timestamps::<TimestampMicrosecondType, 1000>(array), Type::Timestamp(6))
        }
        (DataType::Timestamp(TimeUnit::Nanosecond, _), _) => {
            (timestamps::<TimestampNanosecondType, 1_000_000>(array), Type::Timestamp(9))
        }
        (DataType::Utf8View, Leaf::Json) => {
            let texts = array.as_string_view();
            let json = spelt(array, |row, out| match Value::parse(texts.value(row).as_bytes()) {
                Ok(value) => write_on_one_line(out, value),
                Err(_) => write_string(out, texts.value(row)),
            });
            (json, Type::Any)
        }
        (DataType::Utf8View, _) => {
            let bytes = array.as_string_view().iter().map(|text| text.map(str::as_bytes));
            let texts = Utf8::of_binary(joined(array, bytes));
            let texts = texts.ok_or_else(|| ParquetError::Damaged("a text is not UTF-8".into()))?;
            (with_nulls(array, Values::Text(texts)), Type::Text)
        }
        (DataType::BinaryView, Leaf::Text) => {
            let bytes = array.as_binary_view();
            (spelt(array, |row, out| write_text_or_base64(out, bytes.value(row))), Type::Any)
        }
        (DataType::BinaryView, _) => (
            with_nulls(array, Values::Binary(joined(array, array.as_binary_view().iter()))),
            Type::Binary,
        ),
        (DataType::FixedSizeBinary(_), _) => of_fixed_bytes(array, leaf),
        (other, _) => return Err(ParquetError::Unsupported(format!("a column of {other}"))),
    })
}

fn of_fixed_bytes(array: &dyn Array, leaf: Leaf) -> (Column, Type) {
    let bytes = array.as_fixed_size_binary();
    let words = |bytes: &[u8]| {
        let word =
            |index| bytes.as_chunks().0.get(index).map_or(0, |word| u32::from_le_bytes(*word));
        [0_usize, 1, 2].map(word)
    };
    match leaf {
        Leaf::Int96 => {
            let times =
                bytes.iter().map(|bytes| bytes.map_or(Datum::Null, |bytes| int96(words(bytes))));
            (times.collect(), Type::Timestamp(9))
        }
        Leaf::Interval => {
            let json = spelt(array, |row, out| {
                let [months, days, millis] = words(bytes.value(row));
                out.extend(
                    format!(r#"{{"months":{months},"days":{days},"milliseconds":{millis}}}"#)
                        .bytes(),
                );
            });
            (json, Type::Any)
        }
        Leaf::Uuid => (spelt(array, |row, out| write_uuid(out, bytes.value(row))), Type::Any),
        Leaf::Text => {
            (spelt(array, |row, out| write_text_or_base64(out, bytes.value(row))), Type::Any)
        }
        _ => (with_nulls(array, Values::Binary(joined(array, bytes.iter()))), Type::Binary),
    }
}

/// The nanoseconds of a day, and then its Julian number.
fn int96([low, high, day]: [u32; 3]) -> Datum<'static> {
    const DAY_OF_1970: i64 = 2_440_588;
    let nanos = i64::from(high) << 32 | i64::from(low);
    // Spark's own sum wraps for the most distant times, and the same sum undoes that.
    let midnight = (i64::from(day as i32) - DAY_OF_1970).wrapping_mul(1000 * DAY);
    let micros = midnight.wrapping_add(nanos.div_euclid(1000));
    time(micros.div_euclid(1000), (1000 * micros.rem_euclid(1000) + nanos.rem_euclid(1000)) as u32)
}

#[inline]
fn time(millis: i64, nanos: u32) -> Datum<'static> {
    Datum::of_time(millis, if CALENDAR.contains(&millis) { nanos } else { 0 })
}

fn null_rows(array: &dyn Array) -> impl Iterator<Item = usize> {
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
    nulls.into_iter().flat_map(|nulls| (0..nulls.len()).filter(|&row| nulls.is_null(row)))
}

fn with_nulls(array: &dyn Array, values: Values) -> Column {
    let mut nulls = Bitmap::default();
    null_rows(array).for_each(|row| nulls.set(row));
    Column { values, nulls }
}

/// A null's place holds a zero.
#[inline]
fn converted<T: ArrowPrimitiveType, V>(
    array: &dyn Array,
    convert: impl Fn(T::Native) -> V,
) -> Vec<V> {
    let mut values: Vec<_> =
        array.as_primitive::<T>().values().iter().copied().map(&convert).collect();
    null_rows(array).for_each(|row| values[row] = convert(T::Native::default()));
    values
}

fn datums<T: ArrowPrimitiveType>(
    array: &dyn Array,
    datum: impl Fn(T::Native) -> Datum<'static>,
) -> Column {
    array.as_primitive::<T>().iter().map(|value| value.map_or(Datum::Null, &datum)).collect()
}

fn integers<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> (Column, Type) {
    (with_nulls(array, Values::Integer(converted::<T, _>(array, Into::into))), Type::BIGINT)
}

/// Infinity and NaN are null, as no value of JSON or of SQL's here stands for them.
fn doubles<T: ArrowPrimitiveType>(array: &dyn Array, convert: impl Fn(T::Native) -> f64) -> Column {
    let values = converted::<T, _>(array, &convert);
    if values.iter().fold(true, |all, value| all & value.is_finite()) {
        return with_nulls(array, Values::Double(values));
    }
    datums::<T>(array, |value| Datum::of_float(convert(value), &Type::Double).unwrap_or_default())
}

fn timestamps<T: ArrowPrimitiveType<Native = i64>, const PER_MILLI: i64>(
    array: &dyn Array,
) -> Column {
    if array.as_primitive::<T>().values().iter().all(|count| count % PER_MILLI == 0) {
        return with_nulls(
            array,
            Values::Time(converted::<T, _>(array, |count| count / PER_MILLI)),
        );
    }
    datums::<T>(array, |count| {
        let nanos = count.rem_euclid(PER_MILLI) * (1_000_000 / PER_MILLI);
        time(count.div_euclid(PER_MILLI), nanos as u32)
    })
}

fn without_offsets(array: &dyn Array, times: &Typed) -> Column {
    spelt(array, |row, out| {
        times.write(row, out);
        if out.ends_with(b"Z\"") {
            out.remove(out.len() - 2);
        }
    })
}

fn dates(array: &dyn Array) -> Column {
    let midnights = converted::<Date32Type, _>(array, |days| i64::from(days) * DAY);
    if midnights.iter().all(|midnight| CALENDAR.contains(midnight)) {
        return with_nulls(array, Values::Time(midnights));
    }
    spelt(array, |row, out| match midnights[row] {
        midnight if CALENDAR.contains(&midnight) => {
            _ = Datum::Time(midnight).write(&Type::Date, TimeFormat::Rfc3339, out)
        }
        midnight => TimeFormat::Millis.write(out, Timestamp(midnight)),
    })
}

/// `unit` is in nanoseconds. SQL's `TIME` ends at milliseconds, so finer digits are added to its spelling.
fn times_of_day<T: ArrowPrimitiveType<Native: Into<i64>>>(
    array: &dyn Array,
    unit: i64,
) -> (Column, Type) {
    let nanos = converted::<T, i64>(array, |count| count.into().saturating_mul(unit));
    let json = spelt(array, |row, out| {
        let (millis, finer) = (nanos[row].div_euclid(1_000_000), nanos[row].rem_euclid(1_000_000));
        if !(0..DAY).contains(&millis) {
            return TimeFormat::Millis.write(out, Timestamp(millis));
        }
        let shown = if finer == 0 { millis } else { millis - millis % 1000 };
        let _ = Datum::Time(shown).write(&Type::TimeOfDay(3), TimeFormat::Rfc3339, out);
        if finer > 0 {
            out.pop();
            let fraction = format!(".{:03}{finer:06}", millis % 1000);
            out.extend(fraction.trim_end_matches('0').bytes().chain(*b"\""));
        }
    });
    (json, Type::Any)
}

#[inline]
fn joined<'a>(array: &dyn Array, values: impl Iterator<Item = Option<&'a [u8]>>) -> Binary {
    let mut all = Binary::with_capacity(array.len(), weight(array, 0..array.len()));
    values.for_each(|value| all.push(value.unwrap_or_default()));
    all
}

/// `write` appends the JSON of a row that is not null.
fn spelt(array: &dyn Array, mut write: impl FnMut(usize, &mut Vec<u8>)) -> Column {
    let mut json = Binary::with_capacity(array.len(), 0);
    for row in 0..array.len() {
        json.push_with(|out| {
            if array.is_null(row) { out.extend_from_slice(b"null") } else { write(row, out) }
        });
    }
    Values::Json(json).into()
}

fn write_each(
    brackets: [u8; 2],
    parts: Range<usize>,
    out: &mut Vec<u8>,
    write: impl Fn(usize, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for part in parts.clone() {
        out.extend((part > parts.start).then_some(b','));
        write(part, out);
    }
    out.push(brackets[1]);
}

/// The part of `inner` that these offsets reach.
fn reached(inner: &ArrayRef, offsets: &[i32]) -> ArrayRef {
    let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    inner.slice(first, last - first)
}

/// A row's place in what the offsets have [reached].
fn parts(offsets: &[i32], row: usize) -> Range<usize> {
    (offsets[row] - offsets[0]) as usize..(offsets[row + 1] - offsets[0]) as usize
}

fn list(
    array: &dyn Array,
    declared: &Type,
    leaves: &mut Iter<Leaf>,
) -> Result<Column, ParquetError> {
    let list = array.as_list::<i32>();
    let declared = declared.element_type().unwrap_or(&UNDECLARED);
    let elements = typed(&reached(list.values(), list.offsets()), declared, leaves)?;
    Ok(spelt(array, |row, out| {
        write_each(*b"[]", parts(list.offsets(), row), out, |element, out| {
            elements.write(element, out)
        })
    }))
}

/// A key that is not text is the text of its JSON.
fn map(
    array: &dyn Array,
    declared: &Type,
    leaves: &mut Iter<Leaf>,
) -> Result<Column, ParquetError> {
    let map = array.as_map();
    let (key_type, value_type) = declared.entry_types().unwrap_or((&UNDECLARED, &UNDECLARED));
    let keys = typed(&reached(map.keys(), map.offsets()), key_type, leaves)?;
    let values = typed(&reached(map.values(), map.offsets()), value_type, leaves)?;
    let write_entry = |entry, out: &mut Vec<u8>| {
        let start = out.len();
        keys.write(entry, out);
        if out.get(start) != Some(&b'"') {
            let json = out.split_off(start);
            write_string(out, &String::from_utf8_lossy(&json));
        }
        out.push(b':');
        values.write(entry, out);
    };
    Ok(spelt(array, |row, out| write_each(*b"{}", parts(map.offsets(), row), out, write_entry)))
}

fn object(
    array: &StructArray,
    declared: &Type,
    leaves: &mut Iter<Leaf>,
) -> Result<Column, ParquetError> {
    let declared =
        as_declared(array.fields(), if let Type::Row(members) = declared { members } else { &[] });
    let members =
        array.columns().iter().zip(&declared).map(|(member, (_, ty))| typed(member, ty, leaves));
    let members = members.collect::<Result<Vec<_>, _>>()?;
    Ok(spelt(array, |row, out| {
        write_each(*b"{}", 0..members.len(), out, |member, out| {
            write_string(out, declared[member].0);
            out.push(b':');
            members[member].write(row, out);
        })
    }))
}
