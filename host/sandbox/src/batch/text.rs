//! The bytes of a request, which its columns refer to.

use plimsoll_batch::append;

#[derive(Default)]
pub(super) struct Text {
    pub bytes: Vec<u8>,
    /// How many lines it has, if it is for an interpreter.
    pub lines: Option<i64>,
}

impl Text {
    #[inline(always)]
    pub fn can_hold(&self, bytes: &[u8]) -> bool {
        self.lines.is_none()
            || (memchr::memchr(b'\n', bytes).is_none() && str::from_utf8(bytes).is_ok())
    }

    /// Returns their ref.
    #[inline(always)]
    pub fn add(&mut self, bytes: &[u8]) -> i64 {
        let start = self.bytes.len() as i64;
        append(&mut self.bytes, bytes);
        let Some(lines) = &mut self.lines else { return start << 32 | bytes.len() as i64 };
        self.bytes.push(b'\n');
        std::mem::replace(lines, *lines + 1)
    }
}

/// Appends a column to `words`, as one word if all its rows are the same.
pub(super) fn write_column(words: &mut Vec<i64>, column: &[i64]) {
    let differs = |first: i64| column.iter().fold(0, |any, word| any | (word ^ first)) != 0;
    let is_constant =
        column.first().is_some_and(|&first| column.last() == Some(&first) && !differs(first));
    write_whole(words, if is_constant { &column[..1] } else { column });
}

pub(super) fn write_whole(words: &mut Vec<i64>, column: &[i64]) {
    words.push(column.len() as i64);
    words.extend_from_slice(column);
}
