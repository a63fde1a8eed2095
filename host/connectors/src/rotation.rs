//! The names that log rotation gives a file, such as `app.log.1` or `app-20250601.log.gz`.

use std::path::{Path, PathBuf};

const SEPARATORS: [char; 3] = ['.', '-', '_'];

const SUPPORTED: [&str; 2] = ["gz", "zst"];

/// The extensions of archives that the job cannot unpack.
const UNSUPPORTED: [&str; 19] = [
    "7z", "Z", "br", "bz2", "deflate", "lz", "lz4", "lzma", "lzo", "rar", "snappy", "sz", "tar",
    "tbz2", "tgz", "txz", "xz", "z", "zip",
];

fn has_extension(path: &Path, among: &[&str]) -> bool {
    path.extension().is_some_and(|extension| among.iter().any(|each| extension == *each))
}

pub(crate) fn is_supported_archive(path: &Path) -> bool {
    has_extension(path, &SUPPORTED)
}

pub(crate) fn is_unsupported_archive(path: &Path) -> bool {
    has_extension(path, &UNSUPPORTED) || (is_supported_archive(path) && is_packed_tar(path))
}

fn is_packed_tar(path: &Path) -> bool {
    has_extension(&path.with_extension(""), &["tar"])
}

/// The path without `.gz`, `.xz`, `.tar.gz` or the like.
pub(crate) fn unpacked_path(path: &Path) -> PathBuf {
    if !is_supported_archive(path) && !is_unsupported_archive(path) {
        path.into()
    } else if is_packed_tar(path) {
        path.with_extension("").with_extension("")
    } else {
        path.with_extension("")
    }
}

fn unpacked_name(path: &Path) -> String {
    unpacked_path(path).file_name().unwrap_or_default().to_string_lossy().into()
}

fn digit_runs(text: &str) -> Vec<&str> {
    text.split(|each: char| !each.is_ascii_digit()).filter(|run| !run.is_empty()).collect()
}

/// A number, a date or a time.
fn is_numeric(tag: &str) -> bool {
    tag.starts_with(|first: char| first.is_ascii_digit())
        && tag.chars().all(|each| each.is_ascii_digit() || ".-_:TZ".contains(each))
}

fn is_year(run: &str) -> bool {
    run.len() == 4 && run.starts_with("20")
}

/// The runs that make up a date which starts with its year, or a time since 1970.
fn leading_date<'a>(runs: &'a [&'a str]) -> Option<&'a [&'a str]> {
    match runs {
        [first, ..] if first.len() >= 8 && first.starts_with("20") => Some(&runs[..1]),
        [first, ..] if [10, 13].contains(&first.len()) && first.starts_with('1') => {
            Some(&runs[..1])
        }
        [year, month, ..] if is_year(year) && month.len() == 2 => Some(&runs[..runs.len().min(3)]),
        _ => None,
    }
}

fn is_date(tag: &str) -> bool {
    let runs = digit_runs(tag);
    let ends_in_year =
        matches!(runs[..], [a, b, year, ..] if a.len() == 2 && b.len() == 2 && is_year(year));
    is_numeric(tag) && (leading_date(&runs).is_some() || ends_in_year)
}

/// The digits of the date in the file's name, if later dates have higher ones.
pub(crate) fn date_in(path: &Path) -> Option<String> {
    first_date(&unpacked_name(path))
}

fn first_date(text: &str) -> Option<String> {
    let runs = digit_runs(text);
    let first = (0..runs.len()).find(|&at| is_date(&runs[at..].join("-")))?;
    leading_date(&runs[first..]).map(<[&str]>::concat)
}

/// Whether `path` is `other` with the same or a higher number, as `app.log.3.xz` is of `app.log.2`.
pub(crate) fn is_shifted_from(path: &Path, other: &Path) -> bool {
    let [own, from] = [path, other].map(unpacked_name);
    path.parent() == other.parent()
        && (own == from
            || (masked(&own) == masked(&from)
                && !digit_runs(&own).into_iter().any(|run| run.len() >= 4)
                && (own.len(), &own) > (from.len(), &from)))
}

/// What `name` is without a tag that stands before its extension, or at its start.
fn without_inner_tag(name: &str, is_tag: impl Fn(&str) -> bool) -> Vec<String> {
    let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
    let before_extension = stem
        .rmatch_indices(SEPARATORS)
        .filter(|&(at, _)| at > 0 && is_tag(&stem[at + 1..]))
        .map(|(at, _)| format!("{}.{extension}", &stem[..at]));
    let at_start = stem.match_indices(SEPARATORS).filter(|&(at, _)| is_tag(&name[..at]));
    before_extension.chain(at_start.map(|(at, _)| name[at + 1..].into())).collect()
}

/// The paths from which `path` may have been rotated, the shortest last: `app.log.1`, `app.log.2.gz`,
/// `app.log-20250601` and `app.2025-06-01.log` all come from `app.log`.
pub(crate) fn rotated_from(path: &Path) -> Vec<PathBuf> {
    let name = unpacked_name(path);
    let is_rotation = |&(at, separator): &(usize, &str)| {
        let (base, tag) = (&name[..at], &name[at + 1..]);
        // `server-2` is more likely a neighbour of `server` than its past.
        !base.is_empty()
            && (is_numeric(tag) || tag == "old")
            && (separator == "." || base.contains('.') || is_date(tag))
    };
    let at_end = name.rmatch_indices(SEPARATORS).filter(is_rotation);
    let bases = at_end.map(|(at, _)| name[..at].into()).chain(without_inner_tag(&name, is_date));
    bases.map(|base: String| path.with_file_name(base)).collect()
}

/// The paths of which `path` may be a copy or a neighbour, as `app-1.log` of `app.log`. Only the contents can tell.
pub(crate) fn perhaps_copied_from(path: &Path) -> Vec<PathBuf> {
    let name = unpacked_name(path);
    let is_tag = |tag: &str| is_numeric(tag) || ["bak", "copy", "old"].contains(&tag);
    let at_end = name.rsplit_once(SEPARATORS).filter(|(_, tag)| is_tag(tag));
    let bases = without_inner_tag(&name, is_tag).into_iter();
    bases.chain(at_end.map(|(base, _)| base.into())).map(|base| path.with_file_name(base)).collect()
}

/// Whether `other` has a name that a copy of `path` could have.
pub(crate) fn resembles(other: &Path, path: &Path) -> bool {
    let (name, own) = (unpacked_name(other), unpacked_name(path));
    let stem = Path::new(&own).file_stem().unwrap_or_default().to_string_lossy();
    let has_extension = Path::new(&name).extension() == Path::new(&own).extension();
    name.starts_with(&own)
        || name.strip_suffix(&own).is_some_and(|start| start.ends_with(SEPARATORS))
        || (name.starts_with(&*stem) && (has_extension || is_supported_archive(other)))
}

/// Whether `other` has the name of `path`, with or without a tag, in whatever folder.
pub(crate) fn is_named_after(other: &Path, path: &Path) -> bool {
    let bases = [rotated_from(other), perhaps_copied_from(other), vec![unpacked_path(other)]];
    bases.iter().flatten().any(|base| base.file_name() == path.file_name())
}

/// The text with `#` in place of each run of digits.
pub(crate) fn masked(text: &str) -> String {
    let each = pieces(text).into_iter();
    let bytes = each.flat_map(|piece| if piece[0].is_ascii_digit() { b"#" } else { piece });
    String::from_utf8_lossy(&bytes.copied().collect::<Vec<_>>()).into()
}

/// The name in pieces: each run of digits, and each other character.
fn pieces(name: &str) -> Vec<&[u8]> {
    name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).collect()
}

/// A folder, and the rest of a path with `#` for each number.
pub(crate) type Shape = (PathBuf, String);

fn shape_below(base: &Path, path: &Path) -> Shape {
    let rest = unpacked_path(path.strip_prefix(base).unwrap_or(path));
    (base.into(), masked(&rest.to_string_lossy()))
}

/// The shapes of all schemes that `path` may fit.
pub(crate) fn shapes(path: &Path) -> impl Iterator<Item = Shape> {
    path.ancestors().skip(1).map(move |base| shape_below(base, path))
}

/// The folder below which the numbers in the path of `rotated` change from one rotation to the next.
pub(crate) fn fixed_folder<'a>(own: &Path, rotated: &'a Path) -> &'a Path {
    let folder = rotated.parent().unwrap_or(rotated);
    // Beside the file's own folder, one that has only a number is more likely a neighbour's.
    let changes = |shared: &&Path| {
        own.parent() == Some(shared)
            || first_date(&folder.to_string_lossy())
                .is_some_and(|date| first_date(&shared.to_string_lossy()) != Some(date))
    };
    folder.ancestors().find(|each| own.starts_with(each)).filter(changes).unwrap_or(folder)
}

/// How one partition's files are rotated, as learnt from where one of them went.
pub(crate) struct Scheme {
    /// All paths that fit have it.
    pub shape: Shape,
    example: PathBuf,
    /// How many pieces at its start and its end it shares with the partition's own name.
    kept: (usize, usize),
}

impl Scheme {
    /// `None` if `rotated` could as well be a neighbour of `own`, as `worker-2.log` of `worker-1.log`.
    pub fn of(own: &Path, rotated: &Path) -> Option<Self> {
        let names = [own, rotated].map(unpacked_name);
        let [from, to] = names.each_ref().map(|name| pieces(name));
        let start = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let rests = from[start..].iter().rev().zip(to[start..].iter().rev());
        let end = rests.take_while(|(a, b)| a == b).count();
        let base = fixed_folder(own, rotated);
        let (shape, is_in_dated_folder) =
            (shape_below(base, rotated), Some(base) != rotated.parent());
        (shape != shape_below(base, own) || is_in_dated_folder || date_in(rotated).is_some())
            .then(|| Self { shape, example: rotated.into(), kept: (start, end) })
    }

    /// `path` must have the scheme's shape.
    pub fn fits(&self, path: &Path) -> bool {
        let names = [path, &self.example].map(unpacked_name);
        let ([own, example], (start, end)) = (names.each_ref().map(|name| pieces(name)), self.kept);
        own.iter().take(start).eq(example.iter().take(start))
            && own.iter().rev().take(end).eq(example.iter().rev().take(end))
    }
}

#[test]
fn rotations_are_told_from_neighbours() {
    let comes_from = |path: &str, base: &str| rotated_from(path.as_ref()).contains(&base.into());
    for rotated in [
        "a.log.1",
        "a.log.12.gz",
        "a.log-20250601",
        "a.log.2025-06-01_09",
        "a.log.old",
        "a.2025-06-01.0.log.gz",
        "a-2025-06-01T09-00-00.000.log",
        "a-06-01-2025-1.log",
        "a_1748768400.log",
        "20250601-a.log",
    ] {
        assert!(comes_from(rotated, "a.log"), "{rotated}");
    }
    assert!(comes_from("logs/syslog.1", "logs/syslog") && comes_from("mail-20250601", "mail"));
    for (path, base) in [
        ("a.log", "a"),
        ("a-2", "a"),
        ("a-2.log", "a.log"),
        ("a.log.swp", "a.log"),
        ("a-2-2025-06-01.log", "a.log"),
        ("a-2025.log", "a.log"),
    ] {
        assert!(!comes_from(path, base), "{path}");
    }
}
