//! An author's code in a custom section at the end of an interpreter's component. What comes before that is the
//! same from one draft to the next, and so is compiled once.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The section's name. It also ends the section, after the script's length, so that a look at a file's end finds it.
const NAME: &[u8] = b"plimsoll:script";
const TRAILER_BYTES: usize = size_of::<u32>() + NAME.len();

/// The section's id, its size in five bytes of LEB128, and its name.
fn header(script_bytes: usize) -> Vec<u8> {
    let size = 1 + NAME.len() + script_bytes + TRAILER_BYTES;
    let leb128 = (0..5).map(|index| (size >> (7 * index)) as u8 & 0x7f | u8::from(index < 4) << 7);
    [0].into_iter().chain(leb128).chain([NAME.len() as u8]).chain(NAME.iter().copied()).collect()
}

pub fn with_script(component: &[u8], script: &str) -> Vec<u8> {
    let length = (script.len() as u32).to_le_bytes();
    [component, &header(script.len()), script.as_bytes(), &length, NAME].concat()
}

/// The component without its script, and the script. What is cut off is exactly one custom section, so the code is the same.
pub(crate) fn split(wasm: &[u8]) -> Option<(&[u8], &str)> {
    let (rest, length) = wasm.strip_suffix(NAME)?.split_last_chunk()?;
    let (rest, script) =
        rest.split_at(rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?);
    Some((rest.strip_suffix(&header(script.len())[..])?, str::from_utf8(script).ok()?))
}

/// Whether it is worth reading the whole file to look for a script.
pub(crate) fn may_have_script(path: &Path) -> bool {
    let mut end = [0; NAME.len()];
    let read = File::open(path).and_then(|file| {
        let start = file.metadata()?.len().saturating_sub(end.len() as u64);
        file.read_exact_at(&mut end, start)
    });
    read.is_ok() && end == NAME
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_section_is_cut_off() {
        let whole = with_script(b"component", "print('é')");
        assert_eq!(split(&whole), Some((&b"component"[..], "print('é')")));
        let mut resized = whole.clone();
        resized[b"component".len() + 1] -= 1;
        assert_eq!(split(&resized), None, "what follows a shorter section could be code");
        assert_eq!(split(&whole[whole.len() - TRAILER_BYTES..]), None);
    }
}
