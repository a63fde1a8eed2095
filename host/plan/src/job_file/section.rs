//! One table of a job file. Each getter notes its key as known and reports a wrong value, so that
//! reading goes on and every fault is found in one pass.

use std::cell::RefCell;
use std::ops::Range;

use plimsoll_time::Duration;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::fault::{listed, nearest, suggest};
use crate::hosted_names::not_set;
use crate::quantity::{DURATION_FORM, SIZE_FORM, parse_duration, parse_size};
use crate::{Fault, Problem, Size, Surroundings};

pub(super) type Span = Range<usize>;
pub(super) type Value<'a> = &'a Spanned<DeValue<'a>>;

/// What all sections share.
pub(super) struct Reader<'a> {
    pub text: &'a str,
    pub surroundings: &'a dyn Surroundings,
    pub faults: RefCell<Vec<Fault>>,
}

/// Fills in `${VAR}`. `$${` stands for a literal `${`.
pub(super) fn substitute(
    mut text: &str,
    variable: &mut dyn FnMut(&str) -> Option<String>,
) -> Result<String, Problem> {
    let mut result = String::new();
    while let Some((before, after)) = text.split_once("${") {
        result += before;
        text = after;
        if before.ends_with('$') {
            result.push('{');
            continue;
        }
        let (name, rest) = after.split_once('}').ok_or_else(|| {
            Problem::new("`${` is never closed", "write `${NAME}`, or `$${` for a literal `${`")
        })?;
        result += &variable(name).ok_or_else(|| not_set(name))?;
        text = rest;
    }
    Ok(result + text)
}

impl Reader<'_> {
    /// Returns `None`, so that a getter can report and give up in one expression.
    pub fn report<T>(&self, span: Span, problem: Problem) -> Option<T> {
        self.faults.borrow_mut().push(Fault { span, problem });
        None
    }

    pub fn fault(&self, span: Span, cause: impl Into<String>, remedy: impl Into<String>) {
        self.report::<()>(span, Problem::new(cause, remedy));
    }

    pub fn accept<T>(&self, span: Span, result: Result<T, Problem>) -> Option<T> {
        result.map_or_else(|problem| self.report(span, problem), Some)
    }

    fn wrong_type<T>(&self, value: Value, wanted: &str, remedy: &str) -> Option<T> {
        let found = match value.get_ref() {
            DeValue::String(_) => "text",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "a boolean",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.report(
            value.span(),
            Problem::new(format!("expected {wanted}, but found {found}"), remedy),
        )
    }

    pub fn text(&self, value: Value) -> Option<String> {
        self.text_in_form(value, "text", "write one value, in quotes")
    }

    fn text_in_form(&self, value: Value, wanted: &str, form: &str) -> Option<String> {
        match value.get_ref().as_str() {
            Some(text) => self.accept(
                value.span(),
                substitute(text, &mut |name| self.surroundings.variable(name)),
            ),
            None => self.wrong_type(value, wanted, form),
        }
    }

    /// One text, or a list of at least one.
    pub fn texts(&self, value: Value) -> Option<Vec<(String, Span)>> {
        let items = value.get_ref().as_array().map_or(std::slice::from_ref(value), |list| list);
        if items.is_empty() {
            return self
                .report(value.span(), Problem::new("the list is empty", "name at least one"));
        }
        let texts: Vec<_> =
            items.iter().map(|item| Some((self.text(item)?, item.span()))).collect();
        texts.into_iter().collect()
    }

    pub fn signed_duration(&self, value: Value) -> Option<Duration> {
        let text = self.text_in_form(value, "a duration with its unit", DURATION_FORM)?;
        self.accept(value.span(), parse_duration(&text))
    }

    fn duration_from(&self, least: Duration, value: Value) -> Option<Duration> {
        let duration = self.signed_duration(value)?;
        let too_short =
            || Problem::new("the duration is too short", format!("it must be at least {least}"));
        self.accept(value.span(), if duration < least { Err(too_short()) } else { Ok(duration) })
    }

    /// Zero or more.
    pub fn duration(&self, value: Value) -> Option<Duration> {
        self.duration_from(Duration::ZERO, value)
    }

    pub fn positive_duration(&self, value: Value) -> Option<Duration> {
        self.duration_from(Duration::MILLISECOND, value)
    }

    pub fn size(&self, value: Value) -> Option<Size> {
        let text = self.text_in_form(value, "a size with its unit", SIZE_FORM)?;
        match self.accept(value.span(), parse_size(&text))? {
            Size(0) => self.report(value.span(), Problem::new("the size is zero", SIZE_FORM)),
            size => Some(size),
        }
    }

    pub fn boolean(&self, value: Value) -> Option<bool> {
        let boolean = value.get_ref().as_bool();
        boolean
            .or_else(|| self.wrong_type(value, "a boolean", "write true or false, without quotes"))
    }

    pub fn integer(&self, value: Value) -> Option<i64> {
        let Some(integer) = value.get_ref().as_integer() else {
            return self.wrong_type(value, "a whole number", "write digits only, without quotes");
        };
        let parsed = i64::from_str_radix(integer.as_str(), integer.radix());
        let too_large = |_| Problem::new("the number is too large", "it must fit in 64 bits");
        self.accept(value.span(), parsed.map_err(too_large))
    }

    pub fn table<'t>(&self, value: Value<'t>) -> Option<&'t DeTable<'t>> {
        let remedy = "write it under a [header] of its own, or as { name = value }";
        value.get_ref().as_table().or_else(|| self.wrong_type(value, "a table", remedy))
    }
}

pub(super) struct Section<'a> {
    pub reader: &'a Reader<'a>,
    /// What messages call it, such as "[operators.stats]".
    pub title: String,
    pub span: Span,
    table: &'a DeTable<'a>,
    known: Vec<&'static str>,
    missing: Vec<(&'static str, String)>,
}

impl<'a> Section<'a> {
    pub fn new(reader: &'a Reader<'a>, title: String, span: Span, table: &'a DeTable<'a>) -> Self {
        Self { reader, title, span, table, known: Vec::new(), missing: Vec::new() }
    }

    pub fn value(&mut self, key: &'static str) -> Option<Value<'a>> {
        if !self.known.contains(&key) {
            self.known.push(key);
        }
        self.table.get(key)
    }

    pub fn has(&mut self, key: &'static str) -> bool {
        self.value(key).is_some()
    }

    /// Unlike [`has`](Self::has), this does not make the key a known one.
    pub fn mentions(&self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    /// Whether an unknown key will be reported as a slip for one of `keys`.
    pub fn has_misspelt(&self, keys: &[&'static str]) -> bool {
        let is_slip = |word: &str| nearest(word, keys.iter().copied()).is_some();
        self.table
            .keys()
            .any(|key| !self.known.contains(&&**key.get_ref()) && is_slip(key.get_ref()))
    }

    /// `None` if the key is absent, or wrong and reported.
    pub fn get<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'a Reader<'a>, Value<'a>) -> Option<T>,
    ) -> Option<T> {
        read(self.reader, self.value(key)?)
    }

    /// Notes a fault if `key` is absent. `example` is a value for the remedy to show.
    pub fn require(&mut self, key: &'static str, example: &str) -> &mut Self {
        if !self.has(key) {
            self.missing.push((key, format!("add a line such as `{key} = {example}`")));
        }
        self
    }

    /// A whole number from 1 to `most`. The message for another says that `owner` cannot have that
    /// many `things`.
    pub fn count(
        &mut self,
        key: &'static str,
        most: usize,
        owner: &str,
        things: &str,
    ) -> Option<usize> {
        let wanted = self.get(key, |reader, value| match value.get_ref().as_integer() {
            Some(_) => reader.integer(value),
            None => reader.wrong_type(
                value,
                "a whole number",
                &format!("write the number of {things}, without quotes"),
            ),
        })?;
        let valid = usize::try_from(wanted).ok().filter(|count| (1..=most).contains(count));
        if valid.is_none() {
            self.fault(
                key,
                format!("{owner} cannot have {wanted} {things}"),
                format!("choose from 1 to {most}"),
            );
        }
        valid
    }

    pub fn choice<T: Copy>(&mut self, key: &'static str, options: &[(&str, T)]) -> Option<T> {
        let word = self.get(key, Reader::text)?;
        let chosen = options
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word.trim()))
            .map(|(_, option)| *option);
        if chosen.is_none() {
            let names: Vec<_> = options.iter().map(|(name, _)| *name).collect();
            self.fault(
                key,
                format!("`{key}` cannot be `{word}`"),
                suggest(&word, &names, "use one of"),
            );
        }
        chosen
    }

    pub fn required_choice<T: Copy>(
        &mut self,
        key: &'static str,
        options: &[(&str, T)],
    ) -> Option<T> {
        if !self.has(key) {
            let names: Vec<_> = options.iter().map(|(name, _)| *name).collect();
            self.missing.push((key, format!("set `{key}` to one of {}", listed(&names))));
        }
        self.choice(key, options)
    }

    /// Notes a fault for each of `keys` that is present, as they are of no use here.
    pub fn refuse(&mut self, keys: &[&'static str], because: &str) {
        for key in keys {
            if self.has(key) {
                self.fault(key, format!("`{key}` does not apply {because}"), "remove it");
            }
        }
    }

    /// Where `key`'s value is, or failing that the section's header.
    pub fn span_of(&self, key: &str) -> Span {
        self.table.get(key).map_or(self.span.clone(), Spanned::span)
    }

    pub fn fault(&self, key: &str, cause: impl Into<String>, remedy: impl Into<String>) {
        self.reader.fault(self.span_of(key), cause, remedy);
    }

    /// Reports the keys that no getter asked for, and the required ones that are absent.
    pub fn finish(mut self) {
        for key in self.table.keys().filter(|key| !self.known.contains(&&**key.get_ref())) {
            let word = key.get_ref();
            // A misspelt key is one fault, not an unknown key and a missing one.
            let meant = nearest(word, self.known.iter().copied());
            self.missing.retain(|(missing, _)| Some(*missing) != meant);
            let remedy = suggest(word, &self.known, "the keys here are");
            self.reader.fault(
                key.span(),
                format!("unknown key `{word}` in {}", self.title),
                remedy,
            );
        }
        self.abandon();
    }

    /// For a section whose type is not known, so that its other keys cannot be judged.
    pub fn abandon(self) {
        for (key, remedy) in self.missing {
            self.reader.fault(self.span.clone(), format!("{} needs `{key}`", self.title), remedy);
        }
    }
}
