//! One record per line. The records are left where they were read, not copied.

use plimsoll_plan::Size;

use crate::{Chunk, Entry, KEPT_OF_TOO_LONG, UTF8_MARK, too_long};

pub(crate) struct Lines {
    pub skip_blank: bool,
    max_record: Size,
    pub line: u64,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    /// How much of the middle of the unfinished line has been thrown away.
    pub cut: u64,
}

impl Lines {
    pub fn new(skip_blank: bool, max_record: Size, line: u64) -> Self {
        Self { skip_blank, max_record, line, searched: 0, cut: 0 }
    }

    pub fn decode(&mut self, buffer: &mut Vec<u8>, ended: bool) -> Chunk {
        if ended && !buffer.is_empty() && !buffer.ends_with(b"\n") {
            buffer.push(b'\n');
        }
        let mut entries = Vec::with_capacity((buffer.len() - self.searched) / 64);
        let (mut start, searched) = (0, self.searched);
        plimsoll_json::for_each_line_end(&buffer[searched..], |found| {
            let (line, end) = (&buffer[start..searched + found], searched + found);
            if matches!(line, [b'{', .., b'}']) && self.cut == 0 && line.len() <= self.max_record.0
            {
                self.line += 1;
                entries.push(Entry { line: self.line, place: start..end, fault: None });
            } else {
                entries.extend(self.entry(line, start));
            }
            start = end + 1;
        });
        let bytes = if start == 0 {
            Vec::new()
        } else {
            let unfinished = buffer.split_off(start);
            std::mem::replace(buffer, unfinished)
        };
        // One byte more than the limit may yet prove to be the CR of a line end.
        if buffer.len() > self.max_record.0.max(KEPT_OF_TOO_LONG) + 1 || self.cut > 0 {
            self.cut += buffer.len().saturating_sub(KEPT_OF_TOO_LONG) as u64;
            buffer.truncate(KEPT_OF_TOO_LONG);
        }
        self.searched = buffer.len();
        Chunk { bytes, entries, ..Chunk::default() }
    }

    #[inline(never)]
    fn entry(&mut self, line: &[u8], start: usize) -> Option<Entry> {
        self.line += 1;
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if std::mem::take(&mut self.cut) > 0 || line.len() > self.max_record.0 {
            let place = start..start + line.len().min(KEPT_OF_TOO_LONG);
            return Some(Entry { line: self.line, place, fault: Some(too_long(self.max_record)) });
        }
        // Files that were joined have a mark at the start of each.
        let mark = if self.skip_blank && line.starts_with(UTF8_MARK) { UTF8_MARK.len() } else { 0 };
        let (line, start) = (&line[mark..], start + mark);
        let is_skipped = self.skip_blank && line.iter().all(u8::is_ascii_whitespace);
        (!is_skipped).then(|| Entry {
            line: self.line,
            place: start..start + line.len(),
            fault: None,
        })
    }
}
