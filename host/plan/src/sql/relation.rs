//! What a table or a query stands for.

use std::sync::Arc;

use plimsoll_batch::Type;
use plimsoll_expr::{Ambient, Expr, Field};
use plimsoll_time::{Domain, Duration};

use crate::Windows;
use crate::sql::Stream;

#[derive(Clone, Default)]
pub(super) struct Relation {
    /// Several are a union, whose records are alike.
    pub inputs: Vec<Stream>,
    /// These two have not been worked out yet.
    pub filter: Vec<Expr>,
    pub columns: Vec<Column>,
    pub windowing: Windowing,
    /// How far a time attribute that is not the records' timestamp can be behind the watermark.
    pub lag: Duration,
}

#[derive(Clone)]
pub(super) struct Column {
    pub table: Option<String>,
    pub name: String,
    pub expr: Expr,
    pub attribute: Attribute,
    pub bound: Option<Bound>,
    /// If it stands for all fields of records with no declared columns: the names that those are
    /// known to have, or none if they may have any.
    pub members: Option<Arc<[String]>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attribute {
    None,
    Time(Domain),
    /// It is made from one, and this says how.
    Lost(Loss),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loss {
    Computed,
    Windowed,
    United,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bound {
    Start,
    End,
    Time,
}

#[derive(Clone, PartialEq)]
pub(super) struct Spec {
    pub windows: Windows,
    pub domain: Domain,
}

#[derive(Clone, Default)]
pub(super) enum Windowing {
    #[default]
    None,
    /// A window function has been applied, but no step has put the records in windows yet.
    Pending {
        spec: Spec,
        /// These two are for sessions: their key, and how much of the filter comes before them.
        partition: Vec<Expr>,
        filtered: usize,
    },
    /// Each record is of one window, and in event time has that window's last instant as its timestamp.
    Attached(Spec),
}

impl Bound {
    pub const ALL: [(&str, Self); 3] =
        [("window_start", Self::Start), ("window_end", Self::End), ("window_time", Self::Time)];
}

impl Column {
    pub fn new(name: &str, expr: Expr) -> Self {
        Self {
            table: None,
            name: name.into(),
            expr,
            attribute: Attribute::None,
            bound: None,
            members: None,
        }
    }

    pub fn whole_record(known: &[String]) -> Self {
        Self {
            members: Some(known.into()),
            ..Self::new("*", Expr::field(Field::default(), Type::Any))
        }
    }

    pub fn time(name: &str, domain: Domain) -> Self {
        let ambient = if domain == Domain::Event { Ambient::Timestamp } else { Ambient::Clock };
        Self { attribute: Attribute::Time(domain), ..Self::new(name, Expr::ambient(ambient)) }
    }

    /// Whether it is the record's timestamp, as a time or as its milliseconds.
    pub fn is_timestamp(&self) -> bool {
        self.as_time() == Expr::ambient(Ambient::Timestamp)
    }

    /// For a time attribute, which may be a `BIGINT`.
    pub fn as_time(&self) -> Expr {
        match self.expr.ty.is_integer() {
            true => self.expr.clone().reinterpreted(Type::TIMESTAMP),
            false => Expr { ty: Type::TIMESTAMP, ..self.expr.clone() },
        }
    }

    pub fn lose_attribute(&mut self, loss: Loss) {
        if let Attribute::Time(_) = self.attribute {
            self.attribute = Attribute::Lost(loss);
        }
    }
}

impl Relation {
    pub fn of(input: Stream, columns: Vec<Column>) -> Self {
        Self { inputs: vec![input], columns, ..Self::default() }
    }

    pub fn spec(&self) -> Option<&Spec> {
        match &self.windowing {
            Windowing::None => None,
            Windowing::Pending { spec, .. } | Windowing::Attached(spec) => Some(spec),
        }
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.windowing, Windowing::Pending { .. })
    }

    pub fn forget_windows(&mut self) {
        self.windowing = Windowing::None;
        self.columns.iter_mut().for_each(|column| column.bound = None);
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.filter.iter().chain(self.columns.iter().map(|column| &column.expr))
    }

    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.filter.iter_mut().chain(self.columns.iter_mut().map(|column| &mut column.expr))
    }
}

/// Gives out names that differ, as Flink does: `id`, `id0`, `id1`.
#[derive(Default)]
pub(super) struct Distinct(std::collections::HashSet<String>);

impl Distinct {
    pub fn name(&mut self, wanted: &str) -> String {
        let mut names =
            [wanted.to_owned()].into_iter().chain((0..).map(|number| format!("{wanted}{number}")));
        names.find(|name| self.0.insert(name.clone())).unwrap_or_default()
    }
}
