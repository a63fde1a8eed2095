//! `GROUP BY`, aggregates and `DISTINCT`, all of which need a window.

use plimsoll_batch::{MAX_PRECISION, Type};
use plimsoll_expr::{Ambient, Arithmetic, Expr, Op};
use plimsoll_operators::Inputs;
use plimsoll_operators::window::{Aggregate, BOUND_NAMES, Function};
use plimsoll_time::Domain;
use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr,
    SelectItem,
};

use crate::sql::Outcome;
use crate::sql::binder::{Binder, HasSpan};
use crate::sql::relation::{Attribute, Bound, Column, Relation, Spec, Windowing};
use crate::sql::scope::{Grouping, Scope};
use crate::sql::steps::{INSTANTS, described, short_name};
use crate::sql::syntax::{AGGREGATES, arguments_of, as_path, name_of, unbracketed};
use crate::sql::windows::is_window_function;
use crate::{Computes, Reads, Windows};

fn widest(ty: &Type) -> Type {
    Type::Decimal { precision: MAX_PRECISION, scale: ty.digits().map_or(0, |(_, scale)| scale) }
}

fn mentions_bounds(expr: &Expr) -> bool {
    expr.uses(Ambient::WindowStart) || expr.uses(Ambient::WindowEnd)
}

/// How to write what `columns` are the columns of with a window.
fn windowed_form(columns: &[Column], keys: &str) -> String {
    let time = columns.iter().find(|column| matches!(column.attribute, Attribute::Time(_)));
    let table = time.or(columns.first()).and_then(|column| column.table.as_deref()).unwrap_or("t");
    let group = format!("GROUP BY {keys}window_start, window_end");
    match columns.iter().any(|column| column.bound.is_some()) {
        true => format!("group by both bounds of the window: `{group}`"),
        false => format!(
            "put the rows in windows:\nFROM TABLE(TUMBLE(TABLE {table}, DESCRIPTOR({}), INTERVAL '1' MINUTE))\n{group}",
            time.map_or("ts", |column| &column.name)
        ),
    }
}

impl Binder<'_> {
    /// `None` if the query has no `GROUP BY`. The relation may be changed to suit it.
    pub fn grouping<'q>(
        &mut self,
        select: &'q ast::Select,
        relation: &mut Relation,
    ) -> Outcome<Option<Grouping<'q>>> {
        let written = match (&select.group_by, &select.having) {
            (GroupByExpr::Expressions(written, more), _)
                if more.is_empty() && !written.is_empty() =>
            {
                written
            }
            (GroupByExpr::Expressions(_, more), None) if more.is_empty() => return Ok(None),
            (GroupByExpr::Expressions(..), Some(having)) => {
                return self.fault(having, "`HAVING` needs a `GROUP BY`", "write `WHERE`");
            }
            _ => {
                return self.fault(
                    select,
                    "`GROUP BY` takes a list of expressions",
                    "name each of them",
                );
            }
        };
        let older_form = |each: &'q ast::Expr| {
            if let ast::Expr::Function(call) = each {
                Some(call).filter(|call| is_window_function(&name_of(call)))
            } else {
                None
            }
        };
        let mut older = None;
        if let Some(call) = written.iter().find_map(older_form) {
            let (name, arguments) = (name_of(call), self.unnamed(call)?);
            let windows = self.windows(&name, arguments.get(1..).unwrap_or_default(), call)?;
            *relation =
                self.windowed(std::mem::take(relation), arguments[0], windows, &[], false)?;
            older = Some((name, arguments));
        }
        let keys = written.iter().filter(|each| older_form(each).is_none());
        let keys: Vec<_> = keys
            .map(|key| self.key(key, &select.projection, &relation.columns))
            .collect::<Outcome<_>>()?;
        let has = |bound| keys.iter().any(|key| key.bound == Some(bound));
        let Some(spec) =
            relation.spec().filter(|_| older.is_some() || (has(Bound::Start) && has(Bound::End)))
        else {
            let plain = written
                .iter()
                .zip(&keys)
                .filter(|(_, key)| key.bound.is_none())
                .map(|(each, _)| format!("{each}, "));
            let remedy = windowed_form(&relation.columns, &plain.take(10).collect::<String>());
            return self.fault(
                &select.group_by,
                "a `GROUP BY` with no window would keep its groups for ever, and never finish one",
                remedy,
            );
        };
        let mut grouping =
            Grouping { older_form: older, ..Grouping::new(spec.clone(), &select.projection) };
        keys.into_iter()
            .filter(|key| key.bound.is_none())
            .for_each(|key| _ = grouping.add_key(key.expr));
        if let (Some(_), Windowing::Pending { partition, .. }) =
            (&grouping.older_form, &mut relation.windowing)
        {
            *partition = grouping.keys.iter().map(|(key, _)| key.clone()).collect();
        }
        Ok(Some(grouping))
    }

    /// A name that no column has may be that of something selected.
    fn key(
        &self,
        written: &ast::Expr,
        items: &[SelectItem],
        columns: &[Column],
    ) -> Outcome<Column> {
        if let ast::Expr::Value(_) = written {
            return self.fault(
                written,
                "this is a constant, so it groups nothing",
                "write the column's name",
            );
        }
        let direct = self.item(written, Scope::of(columns));
        let Some(aliased) =
            aliased(written, items).and_then(|aliased| self.item(aliased, Scope::of(columns)).ok())
        else {
            return direct;
        };
        match direct {
            // Of records with no declared columns, any name could be a field.
            Ok(direct)
                if columns.iter().any(|column| column.expr == direct.expr)
                    || aliased.expr.parts().any(|part| *part == direct.expr) =>
            {
                Ok(direct)
            }
            _ => Ok(aliased),
        }
    }

    /// What the results of the window have for an expression, if they have it as a whole.
    pub fn grouped(
        &self,
        written: &ast::Expr,
        grouping: &Grouping,
        scope: Scope,
    ) -> Outcome<Option<Column>> {
        let input = scope.grouped_by(None);
        if let ast::Expr::Function(call) = unbracketed(written) {
            let name = name_of(call);
            if AGGREGATES.contains(&&*name)
                && self.functions.iter().all(|known| known.to_uppercase() != name)
            {
                return Ok(Some(Column::new("", self.aggregated(call, grouping, input)?)));
            }
            if let Some((function, bound)) =
                name.split_once('_').filter(|(function, _)| is_window_function(function))
            {
                return self.older_bound(call, function, bound, grouping).map(Some);
            }
        }
        let column = match (self.item(written, input), as_path(written)) {
            (Ok(column), _) if let Some(grouped) = grouping.column(&column) => {
                return Ok(Some(grouped));
            }
            (_, None) => return Ok(None),
            (column, Some(_)) => column,
        };
        // The alias must not be tried again inside what it stands for.
        let others: Vec<_> = aliased(written, grouping.items)
            .filter(|aliased| HasSpan::span(*aliased).end <= HasSpan::span(written).start)
            .into_iter()
            .collect();
        match others[..] {
            [aliased] => self.item(aliased, scope).map(Some),
            _ => self.ungrouped(written, &column?),
        }
    }

    pub fn ungrouped<T>(&self, at: &dyn HasSpan, column: &Column) -> Outcome<T> {
        let name = &column.name;
        self.fault(
            at,
            format!("`{name}` is neither grouped by nor aggregated"),
            format!("add it to `GROUP BY`, or write `MAX({name})` or `LAST_VALUE({name})`"),
        )
    }

    pub fn misplaced_aggregate<T>(&self, call: &ast::Function, columns: &[Column]) -> Outcome<T> {
        let cause = format!("`{}` needs a window to aggregate over", name_of(call));
        let remedy = format!(
            "{}\nfor a total, choose a window that holds all the data; an aggregate cannot stand in `WHERE` or in another",
            windowed_form(columns, "")
        );
        self.fault(call, cause, remedy)
    }

    /// Such as `TUMBLE_START(ts, INTERVAL '1' MINUTE)`.
    fn older_bound(
        &self,
        call: &ast::Function,
        function: &str,
        bound: &str,
        grouping: &Grouping,
    ) -> Outcome<Column> {
        let arguments = self.unnamed(call)?;
        let is_same = grouping
            .older_form
            .as_ref()
            .is_some_and(|(own, known)| own == function && *known == arguments);
        let bound = match bound {
            "START" if is_same => Bound::Start,
            "END" if is_same => Bound::End,
            "ROWTIME" | "PROCTIME" if is_same => Bound::Time,
            _ => return self.fault(call, "this is no bound of the query's window", format!("write `{function}_START` or `{function}_END`, with the arguments that `{function}` has in `GROUP BY`")),
        };
        Ok(Column { name: String::new(), ..grouping.bounds[bound as usize].clone() })
    }

    fn aggregated(&self, call: &ast::Function, grouping: &Grouping, scope: Scope) -> Outcome<Expr> {
        self.refuse_clauses(call, true)?;
        let name = name_of(call);
        let is_distinct = matches!(&call.args, FunctionArguments::List(list) if list.duplicate_treatment == Some(DuplicateTreatment::Distinct));
        let mut argument = match arguments_of(call) {
            [] | [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]
                if name == "COUNT" && !is_distinct =>
            {
                Expr::boolean(true)
            }
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))] => {
                self.scalar(argument, scope)?
            }
            _ => {
                return self.fault(
                    call,
                    format!("`{name}` takes one argument"),
                    format!("write `{name}(x)`"),
                );
            }
        };
        if let Some(filter) = &call.filter {
            argument = self.typed(
                call,
                Expr::case(vec![(self.condition(filter, scope)?, argument)], Expr::NULL),
            )?;
        }
        let (ty, count) = (argument.ty.clone(), self.integer_type(Type::BIGINT));
        let is_number = ty.is_number() || ty.is_open();
        Ok(match &*name {
            "COUNT" if is_distinct => {
                grouping.computed(Function::CountDistinct, Some(argument), count)
            }
            "COUNT" => grouping.computed(
                Function::Count,
                Some(argument)
                    .filter(|each| each.as_literal().is_none_or(|constant| constant.is_null())),
                count,
            ),
            "SUM" | "AVG" if is_distinct => {
                return self.fault(
                    call,
                    "only `COUNT` takes `DISTINCT`",
                    "`SELECT DISTINCT` with the window's bounds in a subquery, and aggregate that",
                );
            }
            "SUM" if is_number => grouping.of_digits(
                Function::Total,
                argument,
                if let Type::Decimal { .. } = ty { widest(&ty) } else { ty },
            ),
            "AVG" if is_number => {
                let (sum, result) = match ty {
                    Type::Integer(_) => (widest(&ty), ty),
                    Type::Decimal { scale, .. } => (
                        widest(&ty),
                        Type::Decimal { precision: MAX_PRECISION, scale: scale.max(6) },
                    ),
                    Type::Float => (Type::Double, ty),
                    _ => (Type::Double, Type::Double),
                };
                let operands = vec![
                    grouping.of_digits(Function::Total, argument.clone(), sum),
                    grouping.computed(Function::Count, Some(argument), count),
                ];
                Expr::call(Op::Arithmetic(Arithmetic::Divide), operands, result)
            }
            "MIN" | "MAX" if ty.is_number() || ty.is_time() => grouping.of_digits(
                if name == "MIN" { Function::Min } else { Function::Max },
                argument,
                ty,
            ),
            "MIN" | "MAX" if !ty.is_nested() => grouping.computed(
                if name == "MIN" { Function::Least } else { Function::Greatest },
                Some(argument.loosened()),
                ty,
            ),
            "FIRST_VALUE" => grouping.computed(Function::FirstSeen, Some(argument), ty),
            "LAST_VALUE" => grouping.computed(Function::LastSeen, Some(argument), ty),
            "FIRST" => grouping.computed(Function::First, Some(argument), ty),
            "LAST" => grouping.computed(Function::Last, Some(argument), ty),
            _ => {
                return self.fault(
                    call,
                    format!("`{name}` cannot take {ty}"),
                    "convert it with `CAST(... AS DOUBLE)`",
                );
            }
        })
    }

    /// The window's step, and its results with no columns yet.
    pub fn aggregate(&mut self, mut relation: Relation, grouping: Grouping) -> Outcome<Relation> {
        let Grouping { spec, keys, aggregates, .. } = grouping;
        let (key, results): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
        let mut key_names: Vec<_> =
            results.iter().filter_map(|result| result.as_field()?.name.clone()).collect();
        let mut inputs = Inputs { key, ..Inputs::default() };
        let aggregates = aggregates.into_inner().into_iter().map(|(name, function, argument)| {
            let field = argument.as_ref().map(Expr::to_string);
            inputs.aggregated.extend(argument.map(|argument| (function, argument)));
            Aggregate { name, function, field }
        });
        let aggregates: Vec<_> = aggregates.collect();
        let holds = inputs.expressions().map(described).collect();
        let is_direct = match &relation.windowing {
            Windowing::Pending { .. }
                if relation.filter.iter().chain(inputs.expressions()).any(mentions_bounds) =>
            {
                false
            }
            Windowing::Pending {
                spec: Spec { windows: Windows::Sessions { .. }, .. },
                partition,
                filtered,
            } => {
                *filtered == relation.filter.len()
                    && partition.iter().all(|key| inputs.key.contains(key))
                    && inputs.key.iter().all(|key| partition.contains(key))
            }
            _ => relation.is_pending(),
        };
        let mut assigner = self.assigner(if is_direct { &spec.windows } else { &INSTANTS })?;
        if !is_direct {
            let start = relation.columns.iter().find(|column| column.bound == Some(Bound::Start));
            inputs.key.extend(start.map(|start| start.expr.clone()));
            key_names.extend(start.map(|_| BOUND_NAMES[0].into()));
            relation = self.settle_with(relation, &mut inputs)?;
        }
        let follows_the_stream = aggregates
            .iter()
            .any(|each| matches!(each.function, Function::FirstSeen | Function::LastSeen));
        if follows_the_stream {
            assigner = assigner.with_separate_panes();
        }
        inputs.filter = relation.filter;
        let streams = self.portable(relation.inputs, &mut inputs)?;
        let step = self.add_window(
            &streams,
            (assigner, spec.domain),
            key_names,
            Reads { inputs, holds },
            Computes::BuiltIn(aggregates),
        )?;
        Ok(Relation { windowing: Windowing::Attached(spec), ..Relation::of(step, Vec::new()) })
    }

    /// Puts the records in their windows, and changes `inputs` to read those.
    pub fn settle_with(
        &mut self,
        mut relation: Relation,
        inputs: &mut Inputs,
    ) -> Outcome<Relation> {
        if !relation.is_pending() {
            return Ok(relation);
        }
        if relation.spec().is_some_and(|spec| {
            spec.domain == Domain::Processing && matches!(spec.windows, Windows::Grid { .. })
        }) {
            let cause = "in processing time, rows can only be aggregated as they come, with no regard to their window's bounds";
            return crate::sql::fault(
                self.statement.clone(),
                cause,
                "aggregate in a subquery first, and filter or rank its results",
            );
        }
        let own = relation.columns.len();
        relation.columns.extend(
            inputs
                .expressions()
                .map(|expr| Column::new(&short_name(&expr.to_string()), expr.clone())),
        );
        let mut settled = self.settle(relation)?;
        inputs
            .expressions_mut()
            .zip(settled.columns.drain(own..))
            .for_each(|(expr, column)| *expr = column.expr);
        Ok(settled)
    }

    pub fn distinct(&mut self, relation: Relation, at: &dyn HasSpan) -> Outcome<Relation> {
        let has = |bound| relation.columns.iter().any(|column| column.bound == Some(bound));
        let Some(spec) = relation.spec().filter(|_| has(Bound::Start) && has(Bound::End)) else {
            let remedy = "select `window_start` and `window_end` too, from `TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))`";
            return self.fault(
                at,
                "`DISTINCT` with no window would remember every row for ever",
                remedy,
            );
        };
        let mut grouping = Grouping::new(spec.clone(), &[]);
        relation
            .columns
            .iter()
            .filter(|column| column.bound.is_none())
            .for_each(|column| _ = grouping.add_key(column.expr.clone()));
        let columns =
            relation.columns.iter().filter_map(|column| grouping.column(column)).collect();
        Ok(Relation { columns, ..self.aggregate(relation, grouping)? })
    }
}

/// The selected expression whose alias `written` names.
fn aliased<'q>(written: &ast::Expr, items: &'q [SelectItem]) -> Option<&'q ast::Expr> {
    let [name] = as_path(written)? else { return None };
    items.iter().find_map(|item| match item {
        SelectItem::ExprWithAlias { expr, alias } if alias.value == name.value => Some(expr),
        _ => None,
    })
}
