//! The first bytes of a file, from which its format and its layout are guessed.

use plimsoll_plan::Size;

/// The layout is settled on this many line ends, unless the types of columns are too.
pub(crate) const SNIFFED_LINES: usize = 64;

/// The start of a file, as UTF-8.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub text: &'a [u8],
    pub has_ended: bool,
    /// No more will be looked at.
    pub is_all: bool,
    /// There are enough lines to go by, or no more are coming just now.
    pub has_enough_lines: bool,
    /// Whether as much has been waited for as settles the types of columns.
    pub is_for_survey: bool,
    pub max_record: Size,
}

impl<'a> Sample<'a> {
    fn whole_lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let has_ended = self.has_ended;
        let lines = self.text.split_inclusive(|&byte| byte == b'\n');
        lines.filter_map(move |line| {
            let line = line.strip_suffix(b"\n").or(has_ended.then_some(line))?;
            Some(line.strip_suffix(b"\r").unwrap_or(line))
        })
    }

    /// No more than it has however the bytes have come.
    pub fn surveyed_lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.whole_lines().take(if self.is_for_survey { usize::MAX } else { SNIFFED_LINES / 2 })
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let whole = self
            .text
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| self.is_all || line.ends_with(b"\n"));
        whole.map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
    }
}
