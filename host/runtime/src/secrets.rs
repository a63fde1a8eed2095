//! Keeps the values of `${VAR}` out of messages and logs.

use std::collections::HashSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError, MatchKind};
use plimsoll_plan::SECRET_PREFIX;

/// How a message quotes a record, on a line of its own.
pub(crate) const RECORD_LINE: &str = "  record: ";

#[derive(Default)]
pub struct Secrets {
    /// Of each way of spelling a value. It takes one pass over a text, however many there are.
    finder: Option<Result<AhoCorasick, BuildError>>,
    /// The placeholder, such as `${TOKEN}`, that replaces each spelling.
    placeholders: Vec<String>,
    /// The indices of the spellings that are only the start of one.
    starts: HashSet<usize>,
}

impl Secrets {
    /// Hiding a shorter value would garble every number and word that has it.
    const SHORTEST: usize = 4;

    /// Messages cut long texts short, so this much of a secret's start hides the rest of its line. To hide only as far as
    /// the text agrees with the secret would let someone guess it a letter at a time.
    const START: usize = 16;

    /// A tenant's secret is hidden however short it is.
    pub(crate) fn is_hidden(name: &str, value: &str) -> bool {
        value.len() >= if name.starts_with(SECRET_PREFIX) { 1 } else { Self::SHORTEST }
    }

    /// From the variables' names and values.
    pub fn new<'a>(variables: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        Self::of(variables, true)
    }

    /// For data, in which nothing has been cut short.
    pub fn whole<'a>(variables: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        Self::of(variables, false)
    }

    fn of<'a>(
        variables: impl IntoIterator<Item = (&'a String, &'a String)>,
        may_be_cut: bool,
    ) -> Self {
        let (mut pairs, mut starts) = (Vec::new(), HashSet::new());
        for (name, value) in
            variables.into_iter().filter(|(name, value)| Self::is_hidden(name, value))
        {
            let unquoted = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
            let escaped =
                [format!("{value:?}"), serde_json::Value::from(&**value).to_string()].map(unquoted);
            // Messages indent the lines of a text, and name one broker of a list.
            let parts = value.split(['\n', ',']).map(str::trim);
            let parts = parts.filter(|part| part.len() >= 2 * Self::SHORTEST);
            let mut all: Vec<_> =
                parts.map(String::from).chain(escaped).chain([value.clone()]).collect();
            let is_secret = name.starts_with(SECRET_PREFIX);
            // A URL's host comes back in lower case.
            all.extend(is_secret.then(|| value.to_ascii_lowercase()));
            for spelling in all {
                let start = &spelling[..spelling.ceil_char_boundary(Self::START)];
                if is_secret && may_be_cut && start != spelling {
                    starts.insert(pairs.len());
                    pairs.push((start.to_owned(), format!("${{{name}}}")));
                }
                pairs.push((spelling, format!("${{{name}}}")));
            }
        }
        Self { starts, ..Self::replacing(pairs.into_iter()) }
    }

    /// From texts and their placeholders.
    pub(crate) fn replacing(pairs: impl Iterator<Item = (String, String)>) -> Self {
        let (spellings, placeholders): (Vec<_>, Vec<_>) = pairs.unzip();
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::ContiguousNFA));
        let finder = (!spellings.is_empty()).then(|| builder.build(spellings));
        Self { finder, placeholders, starts: HashSet::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.finder.is_none()
    }

    /// A record that the message quotes stays as it is, because the user must be able to find and mend it.
    pub fn hide(&self, message: &str) -> String {
        let lines = message.split('\n').skip(1);
        let record = lines.filter(|line| line.starts_with(RECORD_LINE)).last();
        self.hide_beside(message, record.unwrap_or_default().as_bytes())
    }

    /// For a text that is shown with `record`. A value that the record has is data, and is not hidden.
    pub fn hide_beside(&self, text: &str, record: &[u8]) -> String {
        let finder = match &self.finder {
            None => return text.into(),
            Some(Ok(finder)) => finder,
            Some(Err(_)) => return "(not shown, as the job's variables cannot be hidden)".into(),
        };
        let shown: HashSet<_> = finder.find_iter(record).map(|found| found.pattern()).collect();
        let (mut hidden, mut left) = (String::new(), text);
        while let Some(found) = finder.find(left) {
            let (before, mut rest) = left.split_at(found.end());
            if shown.contains(&found.pattern()) {
                hidden += before;
            } else {
                hidden.extend([&before[..found.start()], &self.placeholders[found.pattern()]]);
                if self.starts.contains(&found.pattern().as_usize()) {
                    rest = rest.trim_start_matches(|each| each != '\n');
                }
            }
            left = rest;
        }
        hidden + left
    }
}
