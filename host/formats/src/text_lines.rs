//! `format = "lines"`: each line as a JSON object.

use plimsoll_json::write_string;
use plimsoll_plan::{ColumnType, Decoding, Format, Size};
use regex::{CaptureLocations, Regex};

use crate::cells::{Column, Typing};
use crate::survey::Survey;
use crate::{Chunk, not_utf8};

pub(crate) enum TextLines {
    /// The name of the one field.
    Whole(String),
    Groups(Box<Groups>),
}

pub(crate) struct Groups {
    pattern: Regex,
    found: CaptureLocations,
    /// The pattern's named groups, and their numbers.
    columns: Vec<Column>,
    numbers: Vec<usize>,
    typing: Typing,
}

fn group<'a>(found: &CaptureLocations, number: usize, line: &'a str) -> &'a str {
    found.get(number).map_or("", |(start, end)| line[start..end].trim())
}

impl TextLines {
    /// `None` for raw lines that are records as they stand.
    pub fn new(decoding: &Decoding) -> Option<Self> {
        let Some(pattern) = decoding.pattern.clone() else {
            return match decoding.format {
                Some(Format::Raw) => decoding.columns.as_ref()?.first().cloned().map(Self::Whole),
                _ => Some(Self::Whole("line".into())),
            };
        };
        let named = pattern.capture_names().enumerate();
        let (numbers, columns) =
            named.filter_map(|(number, name)| Some((number, Column::new(name?, decoding)))).unzip();
        let (found, typing) = (pattern.capture_locations(), Typing::new(decoding, None));
        Some(Self::Groups(Box::new(Groups { pattern, found, columns, numbers, typing })))
    }

    /// Settles the groups' types.
    pub fn survey<'a>(&mut self, lines: impl Iterator<Item = &'a [u8]>) -> Vec<Survey> {
        let Self::Groups(groups) = self else { return Vec::new() };
        let Groups { pattern, found, columns, numbers, typing } = &mut **groups;
        let mut surveys: Vec<_> = columns.iter().map(|column| Survey::of(&column.name)).collect();
        let lines = typing.lacks_types(columns).then_some(lines).into_iter().flatten();
        for line in lines.filter_map(|line| str::from_utf8(line).ok()) {
            if pattern.captures_read(found, line).is_some() {
                for (survey, &number) in surveys.iter_mut().zip(&*numbers) {
                    let text = group(found, number, line);
                    survey.note(text, typing.cell(text, false).0);
                }
            }
        }
        typing.settle(columns, &surveys);
        surveys
    }

    pub fn restore(&mut self, types: &[ColumnType]) {
        if let Self::Groups(groups) = self {
            groups.typing.restore(&mut groups.columns, types);
        }
    }

    pub fn columns(&self) -> &[Column] {
        if let Self::Groups(groups) = self { &groups.columns } else { &[] }
    }

    pub fn convert(&mut self, lines: Chunk, max_record: Size) -> Chunk {
        let mut chunk = Chunk::default();
        for entry in lines.entries {
            let text = &lines.bytes[entry.place];
            chunk.add(entry.line, text, max_record, |out| match entry.fault {
                Some(fault) => Err(fault),
                None => self.write(str::from_utf8(text).map_err(|_| not_utf8(text))?, out),
            });
        }
        if let Self::Groups(groups) = self {
            chunk.warn(&mut groups.typing.warnings);
        }
        chunk
    }

    fn write(&mut self, line: &str, out: &mut Vec<u8>) -> Result<(), String> {
        match self {
            Self::Groups(groups) => {
                let Groups { pattern, found, columns, numbers, typing } = &mut **groups;
                pattern.captures_read(found, line).ok_or("the line does not match `pattern`")?;
                for (index, (column, &number)) in columns.iter_mut().zip(&*numbers).enumerate() {
                    out.push(if index == 0 { b'{' } else { b',' });
                    typing.write(out, column, group(found, number, line), false);
                }
            }
            Self::Whole(name) => {
                out.push(b'{');
                write_string(out, name);
                out.push(b':');
                write_string(out, line);
            }
        }
        out.push(b'}');
        Ok(())
    }
}
