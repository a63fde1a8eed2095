//! SQL's aggregate functions, each as an expression on what the operators compute.

use plimsoll_batch::{Datum, MAX_PRECISION, Type};
use plimsoll_expr::{Arithmetic, Comparison, Expr, Op};
use plimsoll_operators::sql::{Function, GuestFunction};
use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments, JsonNullClause, NullTreatment,
};

use crate::Role;
use crate::sql::Outcome;
use crate::sql::binder::Binder;
use crate::sql::scope::{Aggregate, Scope};
use crate::sql::signature::{self, Signature};
use crate::sql::syntax::{AGGREGATES, arguments_of, name_of};

fn widest(ty: &Type, least_scale: u8) -> Type {
    Type::Decimal {
        precision: MAX_PRECISION,
        scale: ty.digits().map_or(0, |(_, scale)| scale).max(least_scale),
    }
}

/// A call of an aggregate function, and where its parts are computed.
struct Use<'u> {
    /// It is null for a row that `FILTER` leaves out, and otherwise true.
    counts: Expr,
    is_distinct: bool,
    count_type: Type,
    compute: &'u dyn Fn(Aggregate) -> Expr,
}

impl Use<'_> {
    /// An aggregate of the rows whose first argument is not null.
    fn of_values(&self, function: Function, arguments: &[&Expr], ty: Type) -> Expr {
        let arguments = arguments.iter().map(|&each| each.clone()).collect();
        (self.compute)(Aggregate {
            is_distinct: self.is_distinct,
            ..Aggregate::of_values(function, arguments, ty)
        })
    }

    fn of_rows(&self, function: Function, arguments: &[&Expr], ty: Type) -> Expr {
        let all =
            Aggregate::of_rows(function, arguments.iter().map(|&each| each.clone()).collect(), ty);
        (self.compute)(Aggregate {
            is_distinct: self.is_distinct,
            required: self.counts.clone(),
            ..all
        })
    }

    fn count(&self, value: &Expr) -> Expr {
        match value.as_literal() {
            Some(constant) if !constant.is_null() && !self.is_distinct => (self.compute)(
                Aggregate::of_rows(Function::Count, Vec::new(), self.count_type.clone()),
            ),
            _ => self.of_values(Function::Count, &[value], self.count_type.clone()),
        }
    }

    fn sum(&self, value: &Expr) -> Expr {
        let ty = if let Type::Decimal { .. } = value.ty {
            widest(&value.ty, 0)
        } else {
            value.ty.clone()
        };
        self.of_values(Function::Sum, &[value], ty)
    }

    fn average(&self, value: &Expr) -> Expr {
        let sum = if matches!(value.ty, Type::Integer(_) | Type::Decimal { .. }) {
            widest(&value.ty, 0)
        } else {
            Type::Double
        };
        let operands = vec![self.of_values(Function::Sum, &[value], sum), self.count(value)];
        let ty = type_of_average(&value.ty);
        let quotient = if ty == Type::Float { Type::Double } else { ty.clone() };
        Expr::call(Op::Arithmetic(Arithmetic::Divide), operands, quotient).converted(&ty)
    }
}

fn type_of_average(ty: &Type) -> Type {
    match ty {
        Type::Integer(_) | Type::Float => ty.clone(),
        Type::Decimal { .. } => widest(ty, 6),
        _ => Type::Double,
    }
}

/// Whether the call keeps nulls, if it says.
fn null_clause(call: &ast::Function) -> Result<Option<bool>, ()> {
    let clauses =
        if let FunctionArguments::List(list) = &call.args { &list.clauses[..] } else { &[] };
    match (clauses, call.null_treatment) {
        _ if !call.within_group.is_empty() => Err(()),
        ([], None) => Ok(None),
        ([], Some(treatment))
        | (&[FunctionArgumentClause::IgnoreOrRespectNulls(treatment)], None) => {
            Ok(Some(treatment == NullTreatment::RespectNulls))
        }
        ([FunctionArgumentClause::JsonNullClause(clause)], None) => {
            Ok(Some(*clause == JsonNullClause::NullOnNull))
        }
        _ => Err(()),
    }
}

impl Binder<'_> {
    pub fn is_aggregate(&self, call: &ast::Function) -> bool {
        let name = name_of(call);
        match signature::find(&self.functions, &name) {
            Some((_, own)) => own.role == Role::SqlAggregate,
            None => AGGREGATES.iter().any(|(known, _)| *known == name),
        }
    }

    /// `compute` gives the expression that will have an aggregate's result. `scope` is that of the rows.
    pub fn aggregated(
        &self,
        call: &ast::Function,
        scope: Scope,
        compute: &dyn Fn(Aggregate) -> Expr,
    ) -> Outcome<Expr> {
        let name = name_of(call);
        let guest = signature::find(&self.functions, &name);
        let clause = null_clause(call).ok().filter(|clause| clause.is_none() || guest.is_none());
        let Some(keeps_nulls) = clause else {
            return self.fault(
                call,
                format!("`{name}` takes no such clause"),
                "give it only its arguments; rows count in the order of their arrival",
            );
        };
        let is_distinct = matches!(&call.args, FunctionArguments::List(list) if list.duplicate_treatment == Some(DuplicateTreatment::Distinct));
        let mut arguments = match arguments_of(call) {
            [] | [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]
                if name == "COUNT" && !is_distinct =>
            {
                vec![Expr::boolean(true)]
            }
            _ => self
                .unnamed(call)?
                .into_iter()
                .map(|each| self.scalar(each, scope))
                .collect::<Outcome<_>>()?,
        };
        if let ("JSON_ARRAYAGG", [value]) | ("JSON_OBJECTAGG", [_, value]) =
            (&*name, &mut arguments[..])
        {
            *value = value.clone().json_string();
            if keeps_nulls.unwrap_or(name == "JSON_OBJECTAGG") {
                *value =
                    self.typed(call, Expr::coalesce(vec![value.clone(), Expr::text("null")]))?;
            }
        }
        let mut counts = Expr::boolean(true);
        if let Some(filter) = &call.filter {
            let filter = self.condition(filter, scope)?;
            // What a row that is left out would fail on is not worked out.
            let values = arguments
                .iter_mut()
                .enumerate()
                .filter(|(index, each)| *index == 0 || each.as_literal().is_none());
            for each in values.map(|(_, each)| each).chain([&mut counts]) {
                *each =
                    self.typed(call, Expr::case(vec![(filter.clone(), each.clone())], Expr::NULL))?;
            }
        }
        let used =
            Use { counts, is_distinct, count_type: self.integer_type(Type::BIGINT), compute };
        if let Some((index, Signature { name, returns, .. })) = guest {
            let types = arguments.iter().map(|each| each.ty.clone()).collect();
            let function =
                Function::Guest(GuestFunction { index, name: name.clone(), types }.into());
            return Ok(used.of_rows(function, &Vec::from_iter(&arguments), returns.clone()));
        }
        if let Some(result) = self.of_bitmaps(call, &arguments, is_distinct, compute)? {
            return Ok(result);
        }
        match self.of_numbers(call, &used, &arguments)? {
            Some(result) => Ok(result),
            None => self.of_any_values(call, &used, &arguments, keeps_nulls),
        }
    }

    fn of_numbers(
        &self,
        call: &ast::Function,
        used: &Use,
        arguments: &[Expr],
    ) -> Outcome<Option<Expr>> {
        let Some((value, rest)) =
            arguments.split_first().filter(|(value, _)| value.ty.is_number() || value.ty.is_open())
        else {
            return Ok(None);
        };
        let name = name_of(call);
        Ok(Some(match (&*name, rest) {
            ("SUM", []) => used.sum(value),
            ("SUM0" | "$SUM0", []) => {
                let sum = used.sum(value);
                let zero = Expr::integer(0, Type::INT).converted(&sum.ty);
                self.or_if_empty(call, (used, value), sum, zero)?
            }
            ("AVG", []) => used.average(value),
            ("VAR_POP" | "VAR_SAMP" | "VARIANCE", []) => self
                .variance(call, used, value, name != "VAR_POP")?
                .converted(&type_of_average(&value.ty)),
            ("STDDEV_POP" | "STDDEV_SAMP" | "STDDEV", []) => {
                let variance = self.variance(call, used, value, name != "STDDEV_POP")?;
                self.builtin("SQRT", vec![variance], call)?.converted(&type_of_average(&value.ty))
            }
            ("PERCENTILE", [wanted, weight @ ..])
                if weight.len() < 2 && weight.iter().all(|each| each.ty.is_integer()) =>
            {
                let ty =
                    if wanted.ty.is_nested() { Type::array(Type::Double) } else { Type::Double };
                let value = value.clone().converted(&Type::Double);
                let arguments: Vec<_> = [&value].into_iter().chain(weight).collect();
                used.of_values(Function::Percentiles(self.fractions(call, wanted)?), &arguments, ty)
            }
            _ => return Ok(None),
        }))
    }

    /// `result`, or `if_empty` if no row has a `value`. Only a count can tell, as an aggregate that an edit has added is null too.
    fn or_if_empty(
        &self,
        call: &ast::Function,
        (used, value): (&Use, &Expr),
        result: Expr,
        if_empty: Expr,
    ) -> Outcome<Expr> {
        let count = Aggregate::of_values(Function::Count, vec![value.clone()], Type::BIGINT);
        let operands = vec![(used.compute)(count), Expr::integer(0, Type::BIGINT)];
        let is_empty = Expr::call(Op::Compare(Comparison::Equal), operands, Type::Boolean);
        self.typed(call, Expr::case(vec![(is_empty, if_empty)], result))
    }

    /// As a `DOUBLE`. That of a sample needs two values.
    fn variance(
        &self,
        call: &ast::Function,
        used: &Use,
        value: &Expr,
        is_of_sample: bool,
    ) -> Outcome<Expr> {
        let compute =
            |op, left, right| Expr::call(Op::Arithmetic(op), vec![left, right], Type::Double);
        let (double, lost) = (
            value.clone().converted(&Type::Double),
            Expr::integer(is_of_sample.into(), Type::BIGINT),
        );
        let (mut squares, count) = (
            used.of_values(Function::SquaredDeviations, &[&double], Type::Double),
            used.count(&double),
        );
        if matches!(value.ty, Type::Integer(_)) && call.over.is_some() {
            // Here Flink divides integers, which rounds the squares up. Times the count they are whole, but for a float's error.
            let whole = self.builtin(
                "ROUND",
                vec![compute(Arithmetic::Multiply, squares, count.clone())],
                call,
            )?;
            squares = self.builtin(
                "CEIL",
                vec![compute(Arithmetic::Divide, whole, count.clone())],
                call,
            )?;
        }
        let has_enough = Expr::call(
            Op::Compare(Comparison::Greater),
            vec![count.clone(), lost.clone()],
            Type::Boolean,
        );
        let divisor =
            Expr::call(Op::Arithmetic(Arithmetic::Subtract), vec![count, lost], Type::BIGINT);
        let branches = vec![
            has_enough,
            compute(Arithmetic::Divide, squares, divisor),
            Expr::NULL.converted(&Type::Double),
        ];
        Ok(Expr::call(Op::Case, branches, Type::Double))
    }

    fn fractions(&self, call: &ast::Function, wanted: &Expr) -> Outcome<Vec<f64>> {
        let constant = wanted.as_literal().cloned().unwrap_or(Datum::Null);
        let each = if wanted.ty.is_nested() {
            constant.elements(&wanted.ty).ok()
        } else {
            Some(vec![constant.borrowed()])
        };
        let fractions = each.map(|each| each.iter().map(Datum::double).collect::<Vec<_>>());
        match fractions
            .filter(|all| !constant.is_null() && all.iter().all(|each| (0.0..=1.0).contains(each)))
        {
            Some(fractions) => Ok(fractions),
            None => self.fault(
                call,
                "a percentile is a constant from 0 to 1",
                "write it as `0.95`, or as `ARRAY[0.5, 0.95]`",
            ),
        }
    }

    fn of_any_values(
        &self,
        call: &ast::Function,
        used: &Use,
        arguments: &[Expr],
        keeps_nulls: Option<bool>,
    ) -> Outcome<Expr> {
        let name = name_of(call);
        let is_text = |each: &Expr| each.ty == Type::Text || each.ty.is_open();
        let text = |each: &Expr| each.clone().converted(&Type::Text);
        let of_kept = |function, value: &Expr, ty, usually| match keeps_nulls.unwrap_or(usually) {
            true => used.of_rows(function, &[value], ty),
            false => used.of_values(function, &[value], ty),
        };
        let enclosed = |open: &str, (value, list): (&Expr, Expr), close: &str| {
            let list = self.or_if_empty(call, (used, value), list, Expr::text(""))?;
            self.builtin("CONCAT", vec![Expr::text(open), list, Expr::text(close)], call)
        };
        Ok(match (&*name, arguments) {
            ("COUNT", [value]) => used.count(value),
            ("COUNT", [_, _, ..]) if used.is_distinct => {
                let nulls = Expr::call(
                    Op::Or,
                    arguments.iter().cloned().map(Expr::is_null).collect(),
                    Type::Boolean,
                );
                let counts =
                    self.typed(call, Expr::case(vec![(nulls, Expr::NULL)], Expr::boolean(true)))?;
                let (used, all): (_, Vec<_>) = (
                    Use { counts, count_type: used.count_type.clone(), ..*used },
                    arguments.iter().collect(),
                );
                used.of_rows(Function::Count, &all, used.count_type.clone())
            }
            ("APPROX_COUNT_DISTINCT", [value]) => Use {
                is_distinct: true,
                counts: used.counts.clone(),
                count_type: used.count_type.clone(),
                ..*used
            }
            .count(value),
            ("MIN" | "MAX", [value]) if !value.ty.is_nested() => {
                let function = if name == "MIN" { Function::Min } else { Function::Max };
                (used.compute)(Aggregate::of_values(
                    function,
                    vec![value.clone().loosened()],
                    value.ty.clone(),
                ))
            }
            ("FIRST_VALUE", [value]) => {
                of_kept(Function::FirstValue, value, value.ty.clone(), false)
            }
            ("LAST_VALUE", [value]) => of_kept(Function::LastValue, value, value.ty.clone(), false),
            ("SINGLE_VALUE", [value]) => {
                let operands = vec![
                    used.of_rows(Function::Count, &[], Type::BIGINT),
                    Expr::integer(1, Type::BIGINT),
                ];
                let is_several =
                    Expr::call(Op::Compare(Comparison::Greater), operands, Type::Boolean);
                let last = used.of_rows(Function::LastValue, &[value], value.ty.clone());
                last.unless(is_several, "`SINGLE_VALUE` has been given several rows".into())
            }
            ("FIRST" | "LAST", [value]) => {
                let function =
                    if name == "FIRST" { Function::FirstValue } else { Function::LastValue };
                (used.compute)(Aggregate {
                    by_timestamp: true,
                    ..Aggregate::of_values(function, vec![value.clone()], value.ty.clone())
                })
            }
            ("LISTAGG", [value, between @ ..])
                if between.len() < 2 && arguments.iter().all(is_text) =>
            {
                used.of_values(
                    Function::List,
                    &[&text(value), &between.first().map_or(Expr::text(","), text)],
                    Type::Text,
                )
            }
            ("ARRAY_AGG", [value]) => {
                of_kept(Function::Array, value, Type::array(value.ty.clone()), true)
            }
            ("COLLECT", [value]) => used.of_values(
                Function::Multiset,
                &[value],
                Type::Multiset(value.ty.clone().into()),
            ),
            ("JSON_ARRAYAGG", [json]) => enclosed(
                "[",
                (json, used.of_values(Function::List, &[json, &Expr::text(",")], Type::Text)),
                "]",
            )?,
            ("JSON_OBJECTAGG", [key, json]) if is_text(key) => {
                let key = self.typed(
                    call,
                    Expr::case(vec![(json.clone().is_null(), Expr::NULL)], text(key)),
                )?;
                let member = self.builtin(
                    "CONCAT",
                    vec![key.clone().json_string(), Expr::text(":"), json.clone()],
                    call,
                )?;
                let distinct = Aggregate {
                    is_distinct: true,
                    ..Aggregate::of_values(Function::Count, vec![key.clone()], Type::BIGINT)
                };
                let counts = vec![used.count(&key), (used.compute)(distinct)];
                let has_repeats =
                    Expr::call(Op::Compare(Comparison::NotEqual), counts, Type::Boolean);
                let object = enclosed(
                    "{",
                    (&key, used.of_values(Function::SortedList, &[&key, &member], Type::Text)),
                    "}",
                )?;
                object.unless(has_repeats, "`JSON_OBJECTAGG` has been given one key twice".into())
            }
            _ => {
                let usage = AGGREGATES
                    .iter()
                    .find(|(known, _)| *known == name)
                    .map_or("", |(_, usage)| usage);
                let given: Vec<_> = arguments.iter().map(|each| each.ty.to_string()).collect();
                let given = if given.is_empty() { "no arguments".into() } else { given.join(", ") };
                return self.fault(
                    call,
                    format!("`{name}` cannot take {given}"),
                    format!("write `{name}({usage})`, with a `CAST` if need be"),
                );
            }
        })
    }
}
