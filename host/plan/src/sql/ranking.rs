//! `ROW_NUMBER`, which ranks the rows of each window.

use plimsoll_batch::Type;
use plimsoll_expr::Expr;
use plimsoll_operators::window::Ranking;
use plimsoll_operators::{Inputs, SortKey};
use plimsoll_time::Domain;
use sqlparser::ast::{self, OrderBySort, WindowType};

use crate::sql::Outcome;
use crate::sql::binder::Binder;
use crate::sql::relation::{Attribute, Bound, Column, Loss, Relation};
use crate::sql::scope::Scope;
use crate::sql::steps::{INSTANTS, own, short_name, timestamp_as};
use crate::sql::syntax::{name_of, unbracketed};

const FORM: &str = "write `ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY n DESC)`, on a window function or on its aggregates";

pub(super) struct Rank {
    name: String,
    /// The rank's index among the columns.
    index: usize,
    inputs: Inputs,
    /// Whether the order is the latest first, and nothing else.
    is_latest_first: bool,
}

pub(super) fn as_row_number(written: &ast::Expr) -> Option<&ast::Function> {
    match unbracketed(written) {
        ast::Expr::Function(call) if name_of(call) == "ROW_NUMBER" => Some(call),
        _ => None,
    }
}

impl Binder<'_> {
    pub fn row_number(
        &self,
        call: &ast::Function,
        scope: Scope,
        name: String,
        index: usize,
    ) -> Outcome<Rank> {
        let over = match &call.over {
            Some(WindowType::WindowSpec(over))
                if over.window_frame.is_none()
                    && !over.order_by.is_empty()
                    && self.unnamed(call)?.is_empty() =>
            {
                over
            }
            _ => {
                return self.fault(
                    call,
                    "`ROW_NUMBER` needs an `OVER` with an `ORDER BY`, and nothing else",
                    FORM,
                );
            }
        };
        let keys: Vec<_> =
            over.partition_by.iter().map(|key| self.item(key, scope)).collect::<Outcome<_>>()?;
        if ![Bound::Start, Bound::End]
            .iter()
            .all(|bound| keys.iter().any(|key| key.bound == Some(*bound)))
        {
            return self.fault(
                call,
                "a ranking with no window would keep its rows for ever, and never be final",
                FORM,
            );
        }
        let order = over.order_by.iter().map(|key| {
            let (expr, is_descending) =
                (self.scalar(&key.expr, scope)?, key.options.sort == Some(OrderBySort::Desc));
            if expr.ty.is_nested() {
                return self.fault(
                    &key.expr,
                    format!("{} has no order", expr.ty),
                    "order by one of its members",
                );
            }
            // As in Flink, null is the lowest value.
            Ok(SortKey {
                expr: expr.loosened(),
                is_descending,
                nulls_first: key.options.nulls_first.unwrap_or(!is_descending),
            })
        });
        // The end is the step's own time.
        let key = keys
            .into_iter()
            .filter(|key| matches!(key.bound, None | Some(Bound::Start)))
            .map(|key| key.expr)
            .collect();
        let is_rowtime = |key: &ast::OrderByExpr| {
            self.item(&key.expr, scope).is_ok_and(|column| {
                column.attribute == Attribute::Lost(Loss::Windowed) && column.bound.is_none()
            })
        };
        let is_latest_first = matches!(&over.order_by[..], [only] if only.options.sort == Some(OrderBySort::Desc) && is_rowtime(only));
        Ok(Rank {
            name,
            index,
            is_latest_first,
            inputs: Inputs { key, order: order.collect::<Outcome<_>>()?, ..Inputs::default() },
        })
    }

    pub fn rank(
        &mut self,
        relation: Relation,
        Rank { name, index, mut inputs, is_latest_first }: Rank,
    ) -> Outcome<Relation> {
        let mut relation = self.settle_with(relation, &mut inputs)?;
        if !relation.expressions().chain(inputs.expressions()).all(Expr::is_portable) {
            let own = relation.columns.len();
            relation.columns.extend(
                inputs
                    .expressions()
                    .map(|expr| Column::new(&short_name(&expr.to_string()), expr.clone())),
            );
            relation = self.write(relation, Column::is_timestamp, |_| {})?;
            inputs
                .expressions_mut()
                .zip(relation.columns.drain(own..))
                .for_each(|(expr, column)| *expr = column.expr);
        }
        inputs.filter = std::mem::take(&mut relation.filter);
        let domain = relation.spec().map_or(Domain::Event, |spec| spec.domain);
        let mut ranked = self.add_ranking(
            relation,
            (self.assigner(&INSTANTS)?, domain),
            inputs,
            is_latest_first,
        )?;
        let times = ranked
            .columns
            .iter_mut()
            .filter(|column| column.bound == Some(Bound::Time) && domain == Domain::Event);
        times.for_each(|column| column.expr = timestamp_as(&Type::TIMESTAMP));
        ranked
            .columns
            .insert(index, Column::new(&name, own(Ranking::RANK, self.integer_type(Type::BIGINT))));
        Ok(ranked)
    }
}
