//! `SELECT`, `FROM`, `UNION ALL` and `WITH`.

use plimsoll_expr::Expr;
use plimsoll_time::Domain;
use sqlparser::ast::{
    self, Ident, Query, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, SetOperator,
    SetQuantifier, TableAlias, TableFactor,
};

use crate::sql::Outcome;
use crate::sql::binder::{At, Binder, HasSpan};
use crate::sql::names::of_table;
use crate::sql::ranking::as_row_number;
use crate::sql::relation::{Attribute, Column, Distinct, Loss, Relation, Windowing};
use crate::sql::scope::Scope;
use crate::sql::steps::timestamp_as;
use crate::sql::syntax::{arguments_of, joined};
use crate::suggest;

pub(super) const MOST_COLUMNS: usize = 2000;

const TOP_N: &str = "for the first few of each window, select `ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY n DESC) AS place` in a subquery, and keep `place <= 3`";

impl Binder<'_> {
    pub fn query(&mut self, query: &Query) -> Outcome<Relation> {
        if let Some(order) = &query.order_by {
            return self.fault(order, "a stream has no end, so it cannot be sorted", TOP_N);
        }
        if query.limit_clause.is_some() || query.fetch.is_some() {
            let at = query.limit_clause.as_ref().map_or(HasSpan::span(query), HasSpan::span);
            return self.fault(
                &At(at),
                "there is no `LIMIT` on a stream",
                format!("pipe the results to `head`; or {TOP_N}"),
            );
        }
        if query.with.as_ref().is_some_and(|with| with.recursive)
            || !query.locks.is_empty()
            || query.for_clause.is_some()
        {
            return self.fault(
                query,
                "the query has a clause that is not supported",
                "remove `RECURSIVE` or `FOR ...`",
            );
        }
        let known = self.tables.len();
        for ast::Cte { alias, query, .. } in query.with.iter().flat_map(|with| &with.cte_tables) {
            let relation = self.subquery(query, Some(alias))?;
            self.tables.push((alias.name.value.clone(), relation));
        }
        let relation = self.body(&query.body);
        self.tables.truncate(known);
        relation
    }

    pub fn subquery(&mut self, query: &Query, alias: Option<&TableAlias>) -> Outcome<Relation> {
        let mut relation = self.query(query)?;
        relation.columns.iter_mut().for_each(|column| column.table = None);
        let relation = self.aliased(relation, alias)?;
        self.usable(relation)
    }

    pub fn rename<'n>(
        &self,
        relation: &mut Relation,
        names: impl ExactSizeIterator<Item = &'n Ident>,
        at: &Ident,
    ) -> Outcome<()> {
        if names.len() > 0
            && (names.len() != relation.columns.len()
                || relation.columns.iter().any(|column| column.members.is_some()))
        {
            let cause =
                format!("{} names are given for {} columns", names.len(), relation.columns.len());
            return self.fault(
                &At(at.span),
                cause,
                "name each column, and do not select `*` of records with no declared columns",
            );
        }
        relation
            .columns
            .iter_mut()
            .zip(names)
            .for_each(|(column, name)| column.name.clone_from(&name.value));
        Ok(())
    }

    fn aliased(&self, mut relation: Relation, alias: Option<&TableAlias>) -> Outcome<Relation> {
        if let Some(TableAlias { name, columns, .. }) = alias {
            self.rename(&mut relation, columns.iter().map(|column| &column.name), name)?;
            relation.columns.iter_mut().for_each(|column| column.table = Some(name.value.clone()));
        }
        Ok(relation)
    }

    /// Its columns can be written with the last part of its name before them.
    pub fn named_table(&self, name: &Ident) -> Outcome<Relation> {
        let mut relation = self.table(name)?;
        relation
            .columns
            .iter_mut()
            .for_each(|column| column.table = name.value.rsplit('.').next().map(String::from));
        Ok(relation)
    }

    fn body(&mut self, body: &SetExpr) -> Outcome<Relation> {
        let (mut parts, mut pending) = (Vec::new(), vec![body]);
        while let Some(next) = pending.pop() {
            match next {
                SetExpr::Select(select) => parts.push((self.select(select)?, next)),
                SetExpr::Query(query) => parts.push((self.query(query)?, next)),
                SetExpr::SetOperation {
                    left,
                    op: SetOperator::Union,
                    set_quantifier: SetQuantifier::All,
                    right,
                } => pending.extend([&**right, &**left]),
                SetExpr::SetOperation { op, right, .. } => {
                    return self.fault(&**right, format!("`{op}` would have to remember every row for ever"), "write `UNION ALL`; to drop repeats, `SELECT DISTINCT` with `window_start` and `window_end`");
                }
                _ => {
                    return self.fault(
                        next,
                        "only `SELECT` can stand here",
                        "put the rows in a file, and select from that",
                    );
                }
            }
        }
        match parts.len() {
            1 => Ok(parts.swap_remove(0).0),
            _ => self.union(parts),
        }
    }

    /// Each part is written to records of one form.
    fn union(&mut self, parts: Vec<(Relation, &SetExpr)>) -> Outcome<Relation> {
        let parts: Vec<_> = parts
            .into_iter()
            .map(|(part, at)| Ok((self.settle(part)?, at)))
            .collect::<Outcome<_>>()?;
        let mut all = Relation { inputs: Vec::new(), filter: Vec::new(), ..parts[0].0.clone() };
        for (part, at) in &parts[1..] {
            let kinds = |relation: &Relation| {
                relation.columns.iter().map(|column| column.members.is_some()).collect::<Vec<_>>()
            };
            if kinds(part) != kinds(&all) {
                return self.fault(
                    *at,
                    "this part of the union has other columns than the first",
                    format!("select {} columns in each, in the same order", all.columns.len()),
                );
            }
            for (united, column) in all.columns.iter_mut().zip(&part.columns) {
                let Some(ty) = united.expr.ty.common(&column.expr.ty) else {
                    let cause = format!(
                        "`{}` is {} in an earlier part of the union, and {} here",
                        united.name, united.expr.ty, column.expr.ty
                    );
                    return self.fault(*at, cause, "convert one of them with `CAST(... AS TYPE)`");
                };
                united.expr.ty = ty;
                united.bound = united.bound.filter(|bound| column.bound == Some(*bound));
                united.attribute = if united.attribute == column.attribute {
                    column.attribute
                } else {
                    Attribute::Lost(Loss::United)
                };
                united.members = united
                    .members
                    .as_ref()
                    .zip(column.members.as_ref())
                    .map(|(one, other)| [&one[..], other].concat().into());
            }
            all.lag = all.lag.max(part.lag);
            if part.spec() != all.spec() {
                all.forget_windows();
            }
        }
        let mut distinct = Distinct::default();
        let names: Vec<_> = all.columns.iter().map(|column| distinct.name(&column.name)).collect();
        for (index, (united, name)) in all.columns.iter_mut().zip(&names).enumerate() {
            let is_time = united.attribute == Attribute::Time(Domain::Event)
                && parts.iter().all(|(part, _)| part.columns[index].is_timestamp());
            united.expr = if is_time {
                timestamp_as(&united.expr.ty)
            } else {
                crate::sql::steps::own(name, united.expr.ty.clone())
            };
        }
        for (mut part, _) in parts {
            for (column, united) in part.columns.iter_mut().zip(&all.columns) {
                column.expr =
                    std::mem::replace(&mut column.expr, Expr::NULL).converted(&united.expr.ty);
            }
            all.inputs.extend(self.write_as(part, &names, |_| {})?.inputs);
        }
        Ok(all)
    }

    fn select(&mut self, select: &ast::Select) -> Outcome<Relation> {
        self.refuse_unsupported(select)?;
        let mut relation = self.joined_tables(select)?;
        if let Some(condition) = &select.selection {
            relation
                .filter
                .extend(self.condition(condition, Scope::of(&relation.columns))?.conjuncts());
        }
        let grouping = self.grouping(select, &mut relation)?;
        let scope = Scope::of(&relation.columns).grouped_by(grouping.as_ref());
        let (mut columns, mut rank) = (Vec::new(), None);
        for item in &select.projection {
            let (written, alias) = match item {
                SelectItem::UnnamedExpr(expr) => (expr, None),
                SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias.value.clone())),
                _ => {
                    columns.extend(self.expand(item, scope)?);
                    continue;
                }
            };
            let unnamed = format!("EXPR${}", columns.len() + usize::from(rank.is_some()));
            match as_row_number(written) {
                Some(call) if rank.is_none() => {
                    rank = Some(self.row_number(
                        call,
                        scope,
                        alias.unwrap_or(unnamed),
                        columns.len(),
                    )?)
                }
                Some(call) => {
                    return self.fault(
                        call,
                        "a `SELECT` can have one `ROW_NUMBER`",
                        "add the other in an outer query",
                    );
                }
                None => {
                    let column = self.item(written, scope)?;
                    let name = alias
                        .or(Some(column.name.clone()).filter(|name| !name.is_empty()))
                        .unwrap_or(unnamed);
                    columns.push(Column { name, ..column });
                }
            }
        }
        if columns.len() > MOST_COLUMNS {
            return self.fault(
                &At(select.select_token.0.span),
                format!("a query has at most {MOST_COLUMNS} columns"),
                "select fewer",
            );
        }
        let having =
            select.having.as_ref().map(|having| self.condition(having, scope)).transpose()?;
        let mut selected = match grouping {
            Some(grouping) => Relation {
                filter: having.map_or(Vec::new(), Expr::conjuncts),
                columns,
                ..self.aggregate(relation, grouping)?
            },
            None => Relation { columns, ..relation },
        };
        if let Some(rank) = rank {
            selected = self.rank(selected, rank)?;
        }
        if matches!(select.distinct, Some(ast::Distinct::Distinct)) {
            selected = self.distinct(selected, &At(select.select_token.0.span))?;
        }
        Ok(selected)
    }

    fn refuse_unsupported(&self, select: &ast::Select) -> Outcome<()> {
        if let Some(qualify) = &select.qualify {
            return self.fault(qualify, "there is no `QUALIFY`", TOP_N);
        }
        let at = At(select.select_token.0.span);
        let clauses = [
            ("TOP", select.top.is_some()),
            ("INTO", select.into.is_some()),
            ("DISTINCT ON", matches!(select.distinct, Some(ast::Distinct::On(_)))),
            ("LATERAL VIEW", !select.lateral_views.is_empty()),
            ("CONNECT BY", !select.connect_by.is_empty()),
            ("CLUSTER BY", !select.cluster_by.is_empty()),
            ("DISTRIBUTE BY", !select.distribute_by.is_empty()),
            ("SORT BY", !select.sort_by.is_empty()),
            ("WINDOW", !select.named_window.is_empty()),
        ];
        match clauses.into_iter().find(|(_, is_there)| *is_there) {
            Some((clause, _)) => self.fault(
                &at,
                format!("`{clause}` is not supported"),
                "a query has `SELECT`, `FROM`, `WHERE`, `GROUP BY` and `HAVING`",
            ),
            None if select.from.is_empty() => {
                self.fault(&at, "the query has no `FROM`", "name the table that it reads")
            }
            None => Ok(()),
        }
    }

    /// `*` or `t.*`.
    fn expand(&self, item: &SelectItem, scope: Scope) -> Outcome<Vec<Column>> {
        let columns = match item {
            SelectItem::Wildcard(_) => scope.columns.iter().collect(),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) => {
                let name = joined(name.0.last().and_then(|part| part.as_ident()));
                let own = of_table(&name, scope.columns);
                if own.is_empty() {
                    let mut tables: Vec<_> =
                        scope.columns.iter().filter_map(|column| column.table.as_deref()).collect();
                    tables.dedup();
                    return self.fault(
                        item,
                        format!("the query reads no table `{}`", name.value),
                        suggest(&name.value, &tables, "it reads"),
                    );
                }
                own
            }
            _ => {
                return self.fault(
                    item,
                    "this cannot be selected",
                    "write an expression, `*` or `table.*`",
                );
            }
        };
        self.spend(item, columns.iter().map(|column| &column.expr))?;
        let each = |column: &Column| match scope.grouping {
            Some(grouping) => {
                grouping.column(column).map_or_else(|| self.ungrouped(item, column), Ok)
            }
            None => Ok(column.clone()),
        };
        columns.into_iter().map(each).collect()
    }

    pub fn factor(&mut self, factor: &TableFactor, filter: &[&ast::Expr]) -> Outcome<Relation> {
        let (relation, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                version: None,
                sample: None,
                with_ordinality: false,
                with_hints,
                ..
            } if with_hints.is_empty() => {
                let name = joined(name.0.iter().filter_map(|part| part.as_ident()));
                match args {
                    Some(arguments) => (self.window_function(&name, &arguments.args)?, alias),
                    None => (self.named_table(&name)?, alias),
                }
            }
            TableFactor::TableFunction { expr: ast::Expr::Function(call), alias } => {
                let name = joined(call.name.0.iter().filter_map(|part| part.as_ident()));
                (self.window_function(&name, arguments_of(call))?, alias)
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                return self.subquery(subquery, alias.as_ref());
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                (self.joins(table_with_joins, filter)?, alias)
            }
            _ => {
                return self.fault(
                    factor,
                    "this cannot stand in `FROM`",
                    "name a table, a view, a subquery, or a `TUMBLE`, `HOP` or `SESSION`",
                );
            }
        };
        debug_assert!(
            !matches!(relation.windowing, Windowing::Pending { filtered, .. } if filtered > relation.filter.len())
        );
        self.aliased(relation, alias.as_ref())
    }
}
