//! Keeps the values of `${VAR}` out of messages and logs.

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError, MatchKind};

/// How a message quotes a record, on a line of its own.
pub(crate) const RECORD_LINE: &str = "  record: ";

#[derive(Default)]
pub struct Secrets {
    /// Of each way of spelling a value. It takes one pass over a text, however many there are.
    finder: Option<Result<AhoCorasick, BuildError>>,
    /// The placeholder, such as `${TOKEN}`, that replaces each spelling.
    placeholders: Vec<String>,
}

impl Secrets {
    /// Hiding a shorter value would garble every number and word that has it.
    pub(crate) const SHORTEST: usize = 4;

    /// From the variables' names and values.
    pub fn new<'a>(variables: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let variables = variables.into_iter().filter(|(_, value)| value.len() >= Self::SHORTEST);
        Self::replacing(variables.flat_map(|(name, value)| {
            let unquoted = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
            let escaped =
                [format!("{value:?}"), serde_json::Value::from(&**value).to_string()].map(unquoted);
            // Messages indent the lines of a text, and name one broker of a list.
            let parts = value.split(['\n', ',']).map(str::trim);
            let parts = parts.filter(|part| part.len() >= 2 * Self::SHORTEST);
            let all = parts.map(String::from).chain(escaped).chain([value.clone()]);
            all.map(move |spelling| (spelling, format!("${{{name}}}")))
        }))
    }

    /// From texts and their placeholders.
    pub(crate) fn replacing(pairs: impl Iterator<Item = (String, String)>) -> Self {
        let (spellings, placeholders): (Vec<_>, Vec<_>) = pairs.unzip();
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::ContiguousNFA));
        Self { finder: (!spellings.is_empty()).then(|| builder.build(spellings)), placeholders }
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
        let shown: std::collections::HashSet<_> =
            finder.find_iter(record).map(|found| found.pattern()).collect();
        let mut hidden = String::new();
        finder.replace_all_with(text, &mut hidden, |found, value, hidden| {
            let is_shown = shown.contains(&found.pattern());
            hidden.push_str(if is_shown { value } else { &self.placeholders[found.pattern()] });
            true
        });
        hidden
    }
}
