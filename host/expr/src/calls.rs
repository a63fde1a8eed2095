//! Builds calls of built-in functions, whose arguments are checked and cast to what each takes.

use plimsoll_batch::{Datum, Type};

use crate::builtins::patterns::{LIKE, MATCHES, like};
use crate::builtins::{Builtin, Gives, Takes, text};
use crate::mismatch::mismatch;
use crate::regex::Pattern;
use crate::{Expr, Node, Op, Typed, time_pattern};

impl Builtin {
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
            Gives::Derived(derive) => {
                derive(&arguments[0].ty, arguments.get(1).map_or(Some(0), Expr::as_integer))
            }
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
}

impl Expr {
    fn pattern(pattern: Pattern) -> Self {
        Self { ty: Type::Text, node: Node::Pattern(pattern.into()) }
    }

    /// `escape` is empty if there is none.
    pub fn like(self, pattern: Self, escape: Self) -> Typed {
        match (pattern.as_literal(), escape.as_literal()) {
            (Some(Datum::Text(pattern)), Some(Datum::Text(escape))) => const { &MATCHES }
                .apply(vec![self, Self::pattern(like(pattern, escape, true)?)], true),
            _ => const { &LIKE }.apply(vec![self, pattern, escape], true),
        }
    }
}
