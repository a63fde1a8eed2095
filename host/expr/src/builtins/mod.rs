//! The functions that are called by name: what each takes and gives.

mod numbers;
mod patterns;
mod text;
mod times;

use std::fmt;

use plimsoll_core::Failure;

use crate::datum::Outcome;
use crate::evaluate::Row;
use crate::regex::Pattern;
use crate::time_pattern::{self, Rules};
use crate::typing::mismatch;
use crate::{Datum, Expr, Node, Op, Type, Typed};

pub struct Builtin {
    /// The first is the usual one.
    names: &'static [&'static str],
    /// The last is repeated if `most` allows more.
    takes: &'static [Takes],
    least: usize,
    most: usize,
    gives: Gives,
    /// Otherwise a null argument gives null.
    sees_nulls: bool,
    run: Run,
}

type Run = fn(&Call) -> Outcome<'static>;

#[derive(Clone, Copy)]
enum Takes {
    Text,
    Integer,
    /// As it is.
    Number,
    Double,
    Time,
    /// These three must be constants, and are compiled once.
    Regex,
    PatternToRead(Rules),
    PatternToWrite(Rules),
    /// Of the one type that holds all the arguments.
    Alike,
    Nested,
}

#[derive(Clone, Copy)]
enum Gives {
    Always(&'static Type),
    /// From the arguments.
    Derived(fn(&[Expr]) -> Type),
}

const TEXT: Gives = Gives::Always(&Type::Text);
const INT: Gives = Gives::Always(&Type::INT);
const BOOLEAN: Gives = Gives::Always(&Type::Boolean);
const SAME: Gives = Gives::Derived(|arguments| arguments[0].ty.clone());

/// One call of a function.
struct Call<'a> {
    name: &'static str,
    arguments: &'a [Datum<'a>],
    /// Of the result.
    ty: &'a Type,
    row: &'a Row<'a>,
}

impl Call<'_> {
    fn text(&self, index: usize) -> &str {
        self.arguments[index].text()
    }

    fn integer(&self, index: usize) -> i64 {
        self.arguments[index].integer()
    }

    fn text_or<'s>(&'s self, index: usize, usual: &'s str) -> &'s str {
        self.arguments.get(index).map_or(usual, Datum::text)
    }

    fn integer_or(&self, index: usize, usual: i64) -> i64 {
        self.arguments.get(index).map_or(usual, Datum::integer)
    }

    /// Calls `take` on each, and pauses as it goes, as there may be many millions.
    fn for_each<T>(
        &self,
        all: impl IntoIterator<Item = T>,
        mut take: impl FnMut(T),
    ) -> Result<(), Failure> {
        const WORK_OF_EACH: usize = 8;
        all.into_iter().try_for_each(|each| self.row.meter.work(WORK_OF_EACH).map(|()| take(each)))
    }

    fn collect<T>(&self, all: impl IntoIterator<Item = T>) -> Result<String, Failure>
    where
        String: Extend<T>,
    {
        let mut text = String::new();
        self.for_each(all, |each| text.extend([each])).map(|()| text)
    }

    fn failed(&self, why: &str) -> Outcome<'static> {
        let shown: Vec<_> = self.arguments.iter().map(Datum::shown).collect();
        crate::bad(format!("{}({}) {why}", self.name, shown.join(", ")))
    }
}

const fn function(
    names: &'static [&'static str],
    takes: &'static [Takes],
    gives: Gives,
    run: Run,
) -> Builtin {
    Builtin { names, takes, least: takes.len(), most: takes.len(), gives, sees_nulls: false, run }
}

impl Builtin {
    const fn needing(self, least: usize) -> Self {
        Self { least, ..self }
    }

    const fn repeating(self) -> Self {
        Self { most: usize::MAX, ..self }
    }

    const fn seeing_nulls(self) -> Self {
        Self { sees_nulls: true, ..self }
    }

    fn all() -> impl Iterator<Item = &'static Self> {
        [numbers::ALL, text::ALL, patterns::ALL, times::ALL].into_iter().flatten()
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::all().flat_map(|builtin| builtin.names).copied()
    }

    /// `name` is in capitals.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|builtin| builtin.names.contains(&name))
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    /// Where `is_declared` is false, an integer result has no declared type either.
    pub fn apply(&'static self, mut arguments: Vec<Expr>, is_declared: bool) -> Typed {
        if matches!(self.name(), "GREATEST" | "LEAST") {
            arguments = arguments.into_iter().map(Expr::loosened).collect();
        }
        if self.name() == "SPLIT_INDEX"
            && arguments.get(1).is_some_and(|separator| separator.ty.is_integer())
        {
            let code = arguments.remove(1);
            arguments.insert(1, const { &text::CHARACTER }.apply(vec![code], true)?);
        }
        if !(self.least..=self.most).contains(&arguments.len()) {
            return mismatch(
                format!("`{}` cannot take {} arguments", self.name(), arguments.len()),
                format!("write `{}`", self.usage()),
            );
        }
        if let Some(Takes::Alike) = self.takes.first() {
            arguments = Expr::unified(arguments)?.0;
        }
        let takes = self.takes.iter().chain(self.takes.last().into_iter().cycle());
        let arguments =
            arguments.into_iter().zip(takes).map(|(argument, takes)| self.fit(argument, *takes));
        let arguments: Vec<_> = arguments.collect::<Result<_, _>>()?;
        let ty = match self.gives {
            Gives::Always(ty) if ty.is_integer() && !is_declared => Type::Whole,
            Gives::Always(ty) => ty.clone(),
            Gives::Derived(derive) => derive(&arguments),
        };
        Ok(Expr::call(Op::Builtin(self), arguments, ty))
    }

    fn fit(&self, argument: Expr, takes: Takes) -> Typed {
        let ty = argument.ty.clone();
        match takes {
            Takes::Text if !ty.is_nested() => Ok(argument.converted(&Type::Text)),
            Takes::Integer if ty.is_integer() => Ok(argument),
            Takes::Integer if ty.is_open() => Ok(argument.converted(&Type::BIGINT)),
            Takes::Number if ty.is_number() || ty.is_open() => Ok(argument),
            Takes::Double if ty.is_number() || ty.is_open() => {
                Ok(argument.converted(&Type::Double))
            }
            Takes::Time => argument.time(),
            Takes::Regex if matches!(argument.node, Node::Pattern(_)) => Ok(argument),
            Takes::Alike if !ty.is_nested() => Ok(argument),
            Takes::Nested if ty.is_nested() || ty.is_open() => Ok(argument),
            Takes::Regex | Takes::PatternToRead(_) | Takes::PatternToWrite(_) => {
                match (argument.as_literal(), takes) {
                    (Some(Datum::Null), _) => Ok(argument),
                    (
                        Some(Datum::Text(text)),
                        Takes::PatternToRead(rules) | Takes::PatternToWrite(rules),
                    ) => {
                        let is_for_reading = matches!(takes, Takes::PatternToRead(_));
                        time_pattern::translate(text, rules, is_for_reading)
                            .map(|text| Expr::text(&text))
                    }
                    (Some(Datum::Text(text)), _) => Pattern::of_java(text).map(Expr::pattern),
                    _ => mismatch(
                        format!("the pattern of `{}` must be constant text", self.name()),
                        "write it in single quotes, and choose among several with `CASE`",
                    ),
                }
            }
            _ => mismatch(
                format!("`{}` cannot take {ty} there", self.name()),
                format!("write `{}`, with `CAST` if need be", self.usage()),
            ),
        }
    }

    fn usage(&self) -> String {
        let each = self.takes.iter().enumerate().map(|(index, takes)| {
            let word = match takes {
                Takes::Text => "text",
                Takes::Integer => "integer",
                Takes::Number | Takes::Double => "number",
                Takes::Time => "time",
                Takes::Regex | Takes::PatternToRead(_) | Takes::PatternToWrite(_) => "'pattern'",
                Takes::Alike => "value",
                Takes::Nested => "array",
            };
            if index < self.least { word.into() } else { format!("[{word}]") }
        });
        let more = (self.most > self.takes.len()).then(|| "...".into());
        format!("{}({})", self.name(), each.chain(more).collect::<Vec<String>>().join(", "))
    }

    pub(crate) fn run<'a>(
        &self,
        arguments: &'a [Datum<'a>],
        ty: &'a Type,
        row: &'a Row<'a>,
    ) -> Outcome<'static> {
        if !self.sees_nulls && arguments.iter().any(Datum::is_null) {
            return Ok(Datum::Null);
        }
        row.meter.work(arguments.iter().map(|argument| argument.text().len()).sum())?;
        let result = (self.run)(&Call { name: self.name(), arguments, ty, row })?;
        row.spend(result.text().len()).map(|()| result)
    }
}

impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for Builtin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
