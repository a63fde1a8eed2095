//! What the names in an expression can refer to: the input's columns, or the keys and aggregates of a `GROUP BY`.

use std::cell::RefCell;

use plimsoll_batch::{MAX_PRECISION, Type};
use plimsoll_expr::{Arithmetic, Expr, Op};
use plimsoll_operators::window::{BOUND_NAMES, Function};
use plimsoll_time::Domain;
use sqlparser::ast::{self, SelectItem};

use crate::sql::relation::{Attribute, Bound, Column, Distinct, Loss, Spec};
use crate::sql::steps::{own, short_name, timestamp_as};

/// What an expression's names can stand for.
#[derive(Clone, Copy)]
pub(super) struct Scope<'s> {
    pub columns: &'s [Column],
    /// With one, columns may be used only as it has them, and in aggregates.
    pub grouping: Option<&'s Grouping<'s>>,
    pub depth: usize,
}

impl<'s> Scope<'s> {
    pub fn of(columns: &'s [Column]) -> Self {
        Self { columns, grouping: None, depth: 0 }
    }

    pub fn grouped_by(self, grouping: Option<&'s Grouping<'s>>) -> Self {
        Self { grouping, ..self }
    }
}

pub(super) struct Grouping<'q> {
    pub spec: Spec,
    /// Each key as an expression on the input, and as a field of the window's results.
    pub keys: Vec<(Expr, Expr)>,
    pub bounds: [Column; 3],
    /// The function and the arguments of `GROUP BY TUMBLE(...)`.
    pub older_form: Option<(String, Vec<&'q ast::Expr>)>,
    /// `HAVING` may use the names that these are given.
    pub items: &'q [SelectItem],
    /// Each aggregate's name, function and argument, gathered as the query's expressions are read.
    pub aggregates: RefCell<Vec<(String, Function, Option<Expr>)>>,
    pub names: RefCell<Distinct>,
}

impl<'q> Grouping<'q> {
    pub fn new(spec: Spec, items: &'q [SelectItem]) -> Self {
        let mut names = Distinct::default();
        let [start, end] = BOUND_NAMES.map(|name| own(&names.name(name), Type::TIMESTAMP));
        let mut bounds = bounds(start, end, spec.domain);
        bounds[Bound::Time as usize].expr = timestamp_as(&Type::TIMESTAMP);
        Self {
            spec,
            keys: Vec::new(),
            bounds,
            older_form: None,
            items,
            aggregates: RefCell::default(),
            names: names.into(),
        }
    }

    pub fn add_key(&mut self, key: Expr) -> Expr {
        self.key(&key).unwrap_or_else(|| {
            let result =
                own(&self.names.get_mut().name(&short_name(&key.to_string())), key.ty.clone());
            self.keys.push((key, result.clone()));
            result
        })
    }

    pub fn key(&self, expr: &Expr) -> Option<Expr> {
        self.keys.iter().find(|(key, _)| key == expr).map(|(_, result)| result.clone())
    }

    /// A column of the input as the results have it, if they do.
    pub fn column(&self, column: &Column) -> Option<Column> {
        let grouped = match column.bound {
            Some(bound) => self.bounds[bound as usize].clone(),
            None => Column {
                members: column.members.clone(),
                ..Column::new("", self.key(&column.expr)?)
            },
        };
        Some(Column { name: column.name.clone(), ..grouped })
    }

    /// The field of the results that will have it.
    pub fn computed(&self, function: Function, argument: Option<Expr>, ty: Type) -> Expr {
        let mut all = self.aggregates.borrow_mut();
        if let Some((name, ..)) =
            all.iter().find(|(_, known, own)| *known == function && *own == argument)
        {
            return own(name, ty);
        }
        let shown =
            argument.as_ref().map_or("*".into(), |argument| short_name(&argument.to_string()));
        let name = self
            .names
            .borrow_mut()
            .name(&format!("{}({shown})", crate::names::function_name(function).to_uppercase()));
        all.push((name.clone(), function, argument));
        own(&name, ty)
    }

    /// A decimal is added up and compared as its digits.
    pub fn of_digits(&self, function: Function, argument: Expr, ty: Type) -> Expr {
        match ty {
            Type::Decimal { .. } => {
                let digits = self.computed(
                    function,
                    Some(argument),
                    Type::Decimal { precision: MAX_PRECISION, scale: 0 },
                );
                digits.reinterpreted(ty)
            }
            _ => self.computed(function, Some(argument), ty),
        }
    }
}

/// The three columns of a window with these bounds.
pub(super) fn bounds(start: Expr, end: Expr, domain: Domain) -> [Column; 3] {
    let last = Expr::call(
        Op::Arithmetic(Arithmetic::Subtract),
        vec![end.clone(), Expr::integer(1, Type::Interval)],
        Type::TIMESTAMP,
    );
    let exprs = [start, end, last];
    Bound::ALL.map(|(name, bound)| Column {
        bound: Some(bound),
        attribute: if bound == Bound::Time {
            Attribute::Time(domain)
        } else {
            Attribute::Lost(Loss::Windowed)
        },
        ..Column::new(name, exprs[bound as usize].clone())
    })
}
