//! What a keyed step needs of a record. It is read where the record is, so that only this crosses to
//! another worker.

use plimsoll_core::join::MATCHES_NOTHING;
use plimsoll_core::window::Aggregate;
use plimsoll_core::{Domain, Failure, Port, Record, Side, Timestamp, append};
use plimsoll_expr::{InputReader, Shortcut};
use plimsoll_json::{FieldId, Number, Scanner, Value, write_canonical};
use plimsoll_plan::{Computes, Key, KeyPart, Kind, Reads};

use crate::context::Context;
use crate::stream::{FieldWatch, pace};

pub(super) struct Projection {
    watch: Option<Box<FieldWatch>>,
    reading: Reading,
    shortcut: Option<Shortcut>,
    is_join: bool,
    /// Whether `"7"` is the key `7`. One file may have a column as text that another has as numbers.
    matches_digits: bool,
    has_guest: bool,
    needs_bytes: bool,
    needs_timestamp: bool,
    group: Vec<u8>,
    values: Vec<u8>,
}

pub(super) enum Abridged {
    To(u32),
    /// A filter leaves it out.
    Away,
    Not,
}

enum Reading {
    /// In `key`, `None` stands for the record's own key.
    Fields {
        key: Vec<Option<FieldId>>,
        aggregates: Vec<(FieldId, Aggregate)>,
    },
    Expressions(InputReader),
}

impl Reading {
    /// With the fields that it reads.
    fn of_fields(
        key: &Key,
        aggregates: &[Aggregate],
        scanner: &mut Scanner,
    ) -> (Self, Vec<(FieldId, String)>) {
        let aggregates: Vec<_> = aggregates
            .iter()
            .filter_map(|each| Some((scanner.want(each.field.as_ref()?), each.clone())))
            .collect();
        let fields = key_fields(key, scanner);
        let of_key = key.iter().zip(&fields).filter_map(|(part, field)| match part {
            KeyPart::Field(name) => Some(((*field)?, name.clone())),
            KeyPart::Own => None,
        });
        let named = of_key
            .chain(
                aggregates.iter().filter_map(|(field, each)| Some((*field, each.field.clone()?))),
            )
            .collect();
        (Self::Fields { key: fields, aggregates }, named)
    }
}

impl Projection {
    /// `None` for a step that has no key.
    pub fn new(context: &Context, step: usize, side: Side, scanner: &mut Scanner) -> Option<Self> {
        let plan = context.plan();
        let kind = &plan.steps[step].kind;
        let (key, window) = match kind {
            Kind::Window(window) => (&window.key, Some(window)),
            Kind::Process(process) => (&process.keys[side as usize], None),
            Kind::Join(join) => (&join.keys[side as usize], None),
            Kind::Source(_) | Kind::Timestamps(_) | Kind::Map(_) | Kind::Select(_) => return None,
        };
        let built_in = match window.map(|window| &window.computes) {
            Some(Computes::BuiltIn(aggregates)) => Some(&aggregates[..]),
            _ => None,
        };
        let (reading, watch) = match kind.reads(side) {
            Some(Reads { inputs, .. }) => (
                Reading::Expressions(InputReader::new(inputs, pace(context), scanner)),
                FieldWatch::of_expressions(context, step, inputs.expressions(), scanner),
            ),
            None => {
                let (reading, named) =
                    Reading::of_fields(key, built_in.unwrap_or_default(), scanner);
                (reading, FieldWatch::new(context, step, named))
            }
        };
        let shortcut = match (&reading, kind.reads(side)) {
            (Reading::Fields { key, aggregates }, _)
                if let [Some(key)] = key[..]
                    && aggregates.iter().all(|(_, each)| each.function.takes_numbers()) =>
            {
                Some(Shortcut::of_fields(key, aggregates.iter().map(|(field, _)| *field)))
            }
            (_, reads) => reads.and_then(|reads| Shortcut::of_inputs(&reads.inputs, scanner)),
        };
        let matches_digits = matches!((kind, &reading), (Kind::Join(_), Reading::Fields { .. }))
            && plan.is_fed_cells(step);
        Some(Self {
            shortcut: shortcut.filter(|_| !matches_digits),
            matches_digits,
            watch: Some(watch),
            reading,
            is_join: matches!(kind, Kind::Join(_)),
            has_guest: kind.guest().is_some(),
            needs_bytes: built_in.is_none() || plan.is_read(step, Port::LATE),
            needs_timestamp: window.is_some_and(|window| window.rules.domain == Domain::Event),
            group: Vec::new(),
            values: Vec::new(),
        })
    }

    /// Whether records must be JSON objects.
    pub fn reads_fields(&self) -> bool {
        match &self.reading {
            Reading::Fields { key, aggregates } => {
                !aggregates.is_empty() || key.iter().any(Option::is_some)
            }
            Reading::Expressions(_) => true,
        }
    }

    /// The record as the step will see it, `None` if a filter leaves it out, or why the step cannot
    /// read it. If the projection reads fields, `scanner` must have scanned the record.
    #[inline(always)]
    pub fn apply<'a>(
        &'a mut self,
        record: &Record<'a>,
        scanner: &Scanner,
        whole: bool,
    ) -> Result<Option<Record<'a>>, String> {
        self.values.clear();
        let shortcut = self.shortcut.as_ref().filter(|_| self.watch.is_none());
        let (group, has_null) = match shortcut.and_then(|shortcut| {
            shortcut
                .values(record.bytes, scanner, &mut self.values)
                .and_then(|()| shortcut.key(record.bytes, scanner))
        }) {
            Some(group) => (group, false),
            None => match self.read(*record, scanner)? {
                Some(has_null) => (&self.group[..], has_null),
                None => return Ok(None),
            },
        };
        let values = match self.is_join && has_null {
            true => MATCHES_NOTHING,
            false if self.has_guest => record.values,
            false => &self.values,
        };
        // A record that lacks the timestamp it needs will be shown in an error.
        let whole =
            whole || self.needs_bytes || (self.needs_timestamp && record.timestamp.is_none());
        let (bytes, key) = if whole { (record.bytes, record.key) } else { (&[][..], None) };
        Ok(Some(Record { bytes, key, group, values, ..*record }))
    }

    /// Whether the step is sent each record's bytes.
    pub fn needs_bytes(&self) -> bool {
        self.needs_bytes
    }

    /// Whether a message's key, headers and timestamp are nothing to the step.
    pub fn ignores_envelopes(&self) -> bool {
        self.shortcut.is_some() && !self.needs_bytes
    }

    /// As [`apply`](Self::apply), for a record with no key or headers: appends its group and then its values, and
    /// returns where the group ends. `timestamp` is `None` if that is not known yet.
    #[inline(always)]
    pub fn abridge(
        &mut self,
        bytes: &[u8],
        timestamp: Option<Timestamp>,
        scanner: &Scanner,
        out: &mut Vec<u8>,
    ) -> Abridged {
        let start = out.len();
        if let (Some(shortcut), None) = (&self.shortcut, &self.watch)
            && let Some(key) = shortcut.key(bytes, scanner)
        {
            let group_end = append(out, key);
            if shortcut.values(bytes, scanner, out).is_some() {
                return Abridged::To(group_end);
            }
            out.truncate(start);
        }
        self.abridge_any(bytes, timestamp, scanner, out)
    }

    #[inline(never)]
    fn abridge_any(
        &mut self,
        bytes: &[u8],
        timestamp: Option<Timestamp>,
        scanner: &Scanner,
        out: &mut Vec<u8>,
    ) -> Abridged {
        if timestamp.is_none() && matches!(self.reading, Reading::Expressions(_)) {
            // It may have seen enough by now to take the shortcut.
            self.watch.take_if(|watch| watch.look(bytes, scanner, false));
            return Abridged::Not;
        }
        match self.apply(&Record { bytes, timestamp, ..Record::default() }, scanner, false) {
            Ok(Some(Record { group, values, .. })) => {
                let group_end = append(out, group);
                append(out, values);
                Abridged::To(group_end)
            }
            Ok(None) => Abridged::Away,
            Err(_) => Abridged::Not,
        }
    }

    /// Fills `group` and `values`, and says whether any part of the key is null.
    #[inline(never)]
    fn read(&mut self, record: Record, scanner: &Scanner) -> Result<Option<bool>, String> {
        let read = self.read_fields(record, scanner);
        self.watch.take_if(|watch| watch.look(record.bytes, scanner, read != Ok(None)));
        read
    }

    fn read_fields(&mut self, record: Record, scanner: &Scanner) -> Result<Option<bool>, String> {
        self.values.clear();
        self.group.clear();
        match &mut self.reading {
            Reading::Fields { key, aggregates } => {
                for (field, aggregate) in aggregates {
                    aggregate.encode(scanner.get(record.bytes, *field), &mut self.values)?;
                }
                Ok(Some(match self.matches_digits {
                    true => {
                        write_finished_key(&mut self.group, key, &record, scanner, unquote_number)
                    }
                    false => write_key(&mut self.group, key, &record, scanner),
                }))
            }
            Reading::Expressions(reader) => {
                let read = reader.read(&record, scanner, &mut self.group, &mut self.values);
                read.map_err(|(Failure::Bad(cause) | Failure::Fatal(cause))| cause)
            }
        }
    }
}

/// `None` stands for the record's own key.
pub(crate) fn key_fields(key: &Key, scanner: &mut Scanner) -> Vec<Option<FieldId>> {
    let field = |part: &KeyPart| match part {
        KeyPart::Field(name) => Some(scanner.want(name)),
        KeyPart::Own => None,
    };
    key.iter().map(field).collect()
}

/// Writes the key as canonical JSON, and returns whether any part of it is null.
#[inline(always)]
pub(crate) fn write_key(
    out: &mut Vec<u8>,
    parts: &[Option<FieldId>],
    record: &Record,
    scanner: &Scanner,
) -> bool {
    write_finished_key(out, parts, record, scanner, |_, _| {})
}

/// `finish` is given each part, by where it starts.
#[inline(always)]
fn write_finished_key(
    out: &mut Vec<u8>,
    parts: &[Option<FieldId>],
    record: &Record,
    scanner: &Scanner,
    finish: impl Fn(&mut Vec<u8>, usize),
) -> bool {
    match *parts {
        [] => write_part(out, None, &Record::default(), scanner, &finish),
        [only] => write_part(out, only, record, scanner, &finish),
        _ => write_list(out, parts, record, scanner, &finish),
    }
}

/// Makes a number of the key's part from `start` on, if that is text with a number's canonical spelling. So no
/// two texts become one key.
fn unquote_number(out: &mut Vec<u8>, start: usize) {
    if let [b'"', digits @ .., b'"'] = &out[start..]
        && Number::is_quantity(digits)
    {
        let mut canonical = Vec::new();
        write_canonical(&mut canonical, Value::parse(digits).unwrap_or(Value::NULL));
        if canonical == digits {
            out.splice(start.., canonical);
        }
    }
}

fn write_list(
    out: &mut Vec<u8>,
    parts: &[Option<FieldId>],
    record: &Record,
    scanner: &Scanner,
    finish: impl Fn(&mut Vec<u8>, usize),
) -> bool {
    let mut has_null = false;
    for (index, &part) in parts.iter().enumerate() {
        out.push(if index == 0 { b'[' } else { b',' });
        has_null |= write_part(out, part, record, scanner, &finish);
    }
    out.push(b']');
    has_null
}

/// Returns whether the part is null.
#[inline(always)]
fn write_part(
    out: &mut Vec<u8>,
    part: Option<FieldId>,
    record: &Record,
    scanner: &Scanner,
    finish: impl Fn(&mut Vec<u8>, usize),
) -> bool {
    let start = out.len();
    match part {
        Some(field) => {
            write_canonical(out, scanner.get(record.bytes, field).unwrap_or(Value::NULL))
        }
        None => out.extend_from_slice(record.key.unwrap_or(Value::NULL.bytes())),
    }
    finish(out, start);
    out.get(start) == Some(&b'n')
}
