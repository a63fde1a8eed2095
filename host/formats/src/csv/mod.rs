//! Delimited text. Each row becomes a JSON object.

mod header;
mod rows;

use plimsoll_plan::{Decoding, Size};

pub(crate) use self::header::{Head, looks_delimited};
use self::rows::{Row, Rows};
use crate::Chunk;
use crate::cells::{Column, Marks, Typing};

pub(crate) struct Csv {
    pub rows: Rows,
    pub marks: Marks,
    table: Table,
    max_record: Size,
}

struct Table {
    /// As the header has them, so some may be empty.
    names: Vec<String>,
    columns: Vec<Column>,
    /// Up to the last that has a name.
    least_cells: usize,
    typing: Typing,
    delimiter: u8,
    has_all_names: bool,
}

impl Csv {
    pub fn new(
        decoding: &Decoding,
        delimiter: u8,
        names: Vec<String>,
        max_record: Size,
        lines: u64,
    ) -> Self {
        let columns = (1..).zip(&names).map(|(number, name)| match name.as_str() {
            "" => Column::new(&format!("column_{number}"), decoding),
            name => Column::new(name, decoding),
        });
        let table = Table {
            columns: columns.collect(),
            least_cells: names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
            typing: Typing::new(decoding, Some(delimiter)),
            delimiter,
            has_all_names: !names.is_empty() && names.iter().all(|name| !name.is_empty()),
            names,
        };
        Self {
            rows: Rows::new(delimiter, max_record, lines),
            marks: Marks::default(),
            table,
            max_record,
        }
    }

    pub fn names(&self) -> &[String] {
        &self.table.names
    }

    pub fn decode(&mut self, buffer: &mut Vec<u8>, has_ended: bool) -> Chunk {
        let mut chunk = Chunk { bytes: Vec::with_capacity(3 * buffer.len()), ..Chunk::default() };
        self.rows.split(buffer, has_ended, |row| {
            if !row.is_empty() && !self.table.is_header(&row) {
                chunk.add(row.line, row.text, self.max_record, |out| {
                    self.table.write(&row, &mut self.marks, out)
                });
            }
        });
        buffer.clear();
        chunk
    }
}

impl Table {
    /// Files that were joined have it again. In a single column, it could as well be a value.
    #[inline]
    fn is_header(&self, row: &Row) -> bool {
        let first = self.names.first().map_or("", String::as_str);
        let start = row.text.strip_prefix(crate::UTF8_MARK).unwrap_or(row.text);
        self.names.len() > 1
            && !start
                .first()
                .is_some_and(|byte| byte.is_ascii_digit() && first.as_bytes().first() != Some(byte))
            && start.strip_prefix(b"\"").unwrap_or(start).starts_with(first.as_bytes())
            && row.cells().is_ok_and(|cells| {
                cells.map(|(text, _)| text.trim_matches(['\u{feff}', '"', ' '])).eq(&self.names)
            })
    }

    #[inline]
    fn write(&self, row: &Row, marks: &mut Marks, out: &mut Vec<u8>) -> Result<(), String> {
        if let Some(places) = row
            .plain_cells(self.delimiter)
            .filter(|places| self.has_all_names && places.len() == self.columns.len())
        {
            for (index, (place, column)) in places.zip(&self.columns).enumerate() {
                out.push(if index == 0 { b'{' } else { b',' });
                if !self.typing.write_common(out, column, &row.text[place.start..], place.len()) {
                    let text = str::from_utf8(row.text[place].trim_ascii()).unwrap_or_default();
                    self.typing.check_marks(marks, column, text)?;
                    self.typing.write(out, column, text, false);
                }
            }
            out.push(b'}');
            return Ok(());
        }
        let (cells, start) = (row.cells()?, out.len());
        // A delimiter may trail.
        if cells.len() < self.least_cells
            || cells.clone().skip(self.columns.len()).any(|(text, _)| !text.is_empty())
        {
            return Err(format!(
                "the row has {} cells, but there are {} columns",
                cells.len(),
                self.least_cells
            ));
        }
        for ((text, is_quoted), (column, name)) in cells.zip(self.columns.iter().zip(&self.names)) {
            if !name.is_empty() || !text.is_empty() {
                out.push(if out.len() == start { b'{' } else { b',' });
                self.typing.check_marks(marks, column, text)?;
                self.typing.write(out, column, text, is_quoted);
            }
        }
        out.extend_from_slice(if out.len() == start { b"{}" } else { b"}" });
        Ok(())
    }
}
