//! Queries: chains of projections, unions, windows, rankings and joins over some tables.

use super::Setting;
use super::expressions::Scope;
use super::types::{Column, Family, Type};

/// A table, or the result of a query.
#[derive(Clone)]
pub struct Relation {
    /// The table's name, or the query in brackets.
    pub sql: String,
    pub columns: Vec<Column>,
    /// The name of its time attribute.
    pub rowtime: Option<String>,
    /// It may have many more rows than the input, so another join would take too long.
    pub is_multiplied: bool,
}

/// What a `SELECT` lists.
#[derive(Default)]
struct Selection {
    items: Vec<String>,
    columns: Vec<Column>,
}

impl Selection {
    fn add(&mut self, sql: &str, column: Column) {
        self.items.push(format!("{sql} AS {}", column.sql()));
        self.columns.push(column);
    }

    fn add_bounds(&mut self) {
        for bound in ["window_start", "window_end"] {
            self.items.push(bound.into());
            self.columns.push(Column::new(bound, Type::TIMESTAMP));
        }
    }

    fn over(self, rest: &str, rowtime: Option<String>, is_multiplied: bool) -> Relation {
        let sql = format!("(SELECT {}\nFROM {rest})", self.items.join(",\n  "));
        Relation { sql, columns: self.columns, rowtime, is_multiplied }
    }
}

pub struct Queries<'a> {
    setting: &'a Setting,
    tables: Vec<Relation>,
    /// Names and their queries in brackets, for `CREATE VIEW` or `WITH`.
    pub views: Vec<(String, String)>,
    /// The views that later queries may read too.
    shared: Vec<Relation>,
}

impl Relation {
    pub fn query(&self) -> &str {
        &self.sql[1..self.sql.len() - 1]
    }
}

impl<'a> Queries<'a> {
    pub fn new(setting: &'a Setting, tables: Vec<Relation>) -> Self {
        Self { setting, tables, views: Vec::new(), shared: Vec::new() }
    }

    pub fn query(&mut self) -> Relation {
        let dice = &self.setting.dice;
        let mut relation = self.table();
        for _ in 0..dice.pick(&[1, 1, 1, 2, 2, 3]) {
            let is_timed = relation.rowtime.is_some();
            relation = match dice.below(12) {
                0 => self.union(&relation),
                1..=6 if is_timed => self.windowed(&relation),
                7 | 8 if is_timed && !relation.is_multiplied => self.interval_join(&relation),
                _ => self.projection(&relation),
            };
            if dice.chance(0.4) {
                relation = self.named(&relation);
                self.shared.push(relation.clone());
            }
        }
        if relation.sql.starts_with('(') {
            return relation;
        }
        Relation { sql: format!("(SELECT * FROM {})", relation.sql), ..relation }
    }

    fn table(&self) -> Relation {
        let dice = &self.setting.dice;
        dice.pick(if !self.shared.is_empty() && dice.chance(0.3) {
            &self.shared
        } else {
            &self.tables
        })
    }

    /// The other side of a join.
    fn partner(&mut self, relation: &Relation) -> Relation {
        let other = self.table();
        let other = if other.rowtime.is_some() && !other.is_multiplied { &other } else { relation };
        if self.setting.dice.chance(0.25) { self.projection(other) } else { other.clone() }
    }

    fn named(&mut self, relation: &Relation) -> Relation {
        if !relation.sql.starts_with('(') {
            return relation.clone();
        }
        let name = self.setting.name("view");
        self.views.push((name.clone(), relation.sql.clone()));
        Relation { sql: name, ..relation.clone() }
    }

    fn scope(&self, relation: &Relation) -> Scope<'a> {
        Scope::new(self.setting, &relation.columns)
    }

    fn maybe_where(&self, probability: f64, scope: &Scope) -> String {
        self.setting.dice.maybe(probability, format!("\nWHERE {}", scope.filter()))
    }

    /// A key, and some other values.
    fn selection(&self, scope: &Scope) -> Selection {
        let mut selection = Selection::default();
        let (key, ty) = scope.key();
        selection.add(&key, Column::key(self.setting.name("c"), ty));
        for (sql, ty) in self.setting.dice.several(1..=6, || scope.value()) {
            selection.add(&sql, Column::new(self.setting.name("c"), ty));
        }
        selection
    }

    fn projection(&self, input: &Relation) -> Relation {
        let (dice, scope) = (&self.setting.dice, self.scope(input));
        let mut selection = self.selection(&scope);
        if dice.chance(0.25) {
            if dice.chance(0.4) {
                selection = Selection::default();
            }
            selection.items.insert(0, "*".into());
            selection.columns.splice(..0, input.columns.clone());
        } else if let Some(rowtime) = &input.rowtime {
            selection.add(rowtime, Column::new(rowtime, Type::TIMESTAMP));
            if dice.chance(0.08) {
                let column = Column::new(self.setting.name("c"), Type::TIMESTAMP);
                selection.add(&format!("CURRENT_WATERMARK({rowtime})"), column);
            }
        }
        let rest = format!("{}{}", input.sql, self.maybe_where(0.5, &scope));
        selection.over(&rest, input.rowtime.clone(), input.is_multiplied)
    }

    fn union(&mut self, first: &Relation) -> Relation {
        let dice = &self.setting.dice;
        let mut inputs = dice.several(1..=2, || self.table());
        inputs.insert(0, first.clone());
        let rowtime =
            inputs.iter().all(|each| each.rowtime.is_some()).then(|| self.setting.name("t"));
        let columns = dice
            .several(1..=4, || Column::new(self.setting.name("c"), Family::draw(dice).widest()));
        let branch = |input: &Relation| {
            let (scope, mut selection) = (self.scope(input), Selection::default());
            selection
                .add(&format!("CAST({} AS STRING)", scope.key().0), Column::key("k", Type::Text));
            for column in &columns {
                selection.add(&scope.expression(column.ty.family().unwrap()), column.clone());
            }
            if let (Some(name), Some(own)) = (&rowtime, &input.rowtime) {
                selection.add(own, Column::new(name, Type::TIMESTAMP));
            }
            let rest = format!("{}{}", input.sql, self.maybe_where(0.3, &scope));
            selection.over(&rest, rowtime.clone(), inputs.iter().any(|each| each.is_multiplied))
        };
        let branches: Vec<_> = inputs.iter().map(branch).collect();
        let queries: Vec<_> = branches.iter().map(Relation::query).collect();
        Relation { sql: format!("({})", queries.join("\nUNION ALL\n")), ..branches[0].clone() }
    }

    /// An interval of about that many records.
    fn interval(&self, records: i64) -> String {
        interval(records * self.setting.pace)
    }

    /// A window function, and its arguments after the time.
    fn window(&self, most_records: i64) -> (&'static str, String) {
        let dice = &self.setting.dice;
        let size = dice.pick(&[4, 12, 40, 200]).min(most_records);
        let offset = dice.maybe(0.2, format!(", {}", self.interval(dice.pick(&[1, 3, -1]))));
        match dice.below(3) {
            0 => {
                let slide = self.interval(dice.pick(&[size / 2, size / 4, size / 3 + 1]));
                ("HOP", format!("{slide}, {}{offset}", self.interval(size)))
            }
            _ => ("TUMBLE", format!("{}{offset}", self.interval(size))),
        }
    }

    fn in_windows(
        &mut self,
        input: &Relation,
        partition: &str,
        window: &(&str, String),
    ) -> Relation {
        let (table, rowtime) = (self.named(input).sql, input.rowtime.as_ref().unwrap());
        let (function, arguments) = window;
        Relation {
            sql: format!(
                "TABLE({function}(TABLE {table}{partition}, DESCRIPTOR({rowtime}), {arguments}))"
            ),
            rowtime: Some("window_time".into()),
            ..input.clone()
        }
    }

    fn windowed(&mut self, input: &Relation) -> Relation {
        let dice = &self.setting.dice;
        // A window function refuses a table that has the columns that it adds.
        let is_bound = |column: &Column| column.path[0].starts_with("window_");
        let input = &match input.columns.iter().any(is_bound) {
            true => self.without_bounds(input),
            false => input.clone(),
        };
        let (window, scope) = (self.window(200), self.scope(input));
        let rows = self.in_windows(input, "", &window);
        match dice.below(16) {
            0..=2 => self.sessions(input),
            3 => self.older_form(input),
            4 => {
                let mut selection = Selection::default();
                for (key, ty) in dice.several(1..=3, || scope.key()) {
                    selection.add(&key, Column::key(self.setting.name("c"), ty));
                }
                selection.items[0].insert_str(0, "DISTINCT ");
                selection.add_bounds();
                selection.over(&rows.sql, None, false)
            }
            5 => self.window_rows(&rows),
            6 | 7 => self.ranking(&self.window_rows(&rows)),
            8 => self.ranking(&self.aggregation(&rows)),
            9 => {
                let inner = self.aggregation(&rows);
                self.aggregation(&Relation { rowtime: None, ..inner })
            }
            10..=12 if !input.is_multiplied => self.window_join(input),
            _ => self.aggregation(&rows),
        }
    }

    fn without_bounds(&self, input: &Relation) -> Relation {
        let (mut selection, rowtime) = (self.selection(&self.scope(input)), self.setting.name("t"));
        selection.add(input.rowtime.as_ref().unwrap(), Column::new(&rowtime, Type::TIMESTAMP));
        selection.over(&input.sql, Some(rowtime), input.is_multiplied)
    }

    fn window_rows(&self, rows: &Relation) -> Relation {
        let scope = self.scope(rows);
        let mut selection = self.selection(&scope);
        selection.add_bounds();
        selection.over(&format!("{}{}", rows.sql, self.maybe_where(0.2, &scope)), None, true)
    }

    fn sessions(&mut self, input: &Relation) -> Relation {
        let dice = &self.setting.dice;
        let is_plain =
            |each: &&Column| each.is_key && each.path.len() == 1 && each.ty.family().is_some();
        let keys = dice.some(0..=2, &input.columns.iter().filter(is_plain).collect::<Vec<_>>());
        let keys: Vec<_> = keys.iter().map(|key| (key.sql(), key.ty.clone())).collect();
        let partition = match &keys[..] {
            [] => String::new(),
            [(only, _)] => format!(" PARTITION BY {only}"),
            [(first, _), (second, _), ..] => format!(" PARTITION BY ({first}, {second})"),
        };
        let gap = self.interval(dice.pick(&[1, 2, 6, 20]));
        let rows = self.in_windows(input, &partition, &("SESSION", gap));
        if dice.chance(0.15) { self.window_rows(&rows) } else { self.grouped(&rows, keys) }
    }

    fn aggregation(&self, rows: &Relation) -> Relation {
        let scope = self.scope(rows);
        self.grouped(rows, self.setting.dice.several(0..=3, || scope.key()))
    }

    fn aggregates(&self, scope: &Scope, keys: &[(String, Type)]) -> Selection {
        let (dice, mut selection) = (&self.setting.dice, Selection::default());
        for (key, ty) in keys {
            selection.add(key, Column::key(self.setting.name("c"), ty.clone()));
        }
        for (mut sql, ty) in dice.several(1..=7, || scope.aggregate()) {
            if ty == Type::Double && dice.chance(0.2) {
                sql = format!("ROUND({sql} / COUNT(*), 2)");
            }
            selection.add(&sql, Column::new(self.setting.name("c"), ty));
        }
        selection
    }

    fn grouped(&self, rows: &Relation, keys: Vec<(String, Type)>) -> Relation {
        let (dice, scope) = (&self.setting.dice, self.scope(rows));
        let mut selection = self.aggregates(&scope, &keys);
        selection.add_bounds();
        let mut groups: Vec<_> = keys.into_iter().map(|key| key.0).collect();
        groups.insert(dice.below(groups.len() + 1), "window_start, window_end".into());
        let rowtime =
            rows.rowtime.as_ref().filter(|_| dice.chance(0.7)).map(|_| self.setting.name("t"));
        if let Some(name) = &rowtime {
            selection.add("window_time", Column::new(name, Type::TIMESTAMP));
            groups.push("window_time".into());
        }
        let having = format!("\nHAVING COUNT(*) > 1 OR {} IS NULL", scope.aggregate().0);
        let (filter, having) = (self.maybe_where(0.25, &scope), dice.maybe(0.15, having));
        let rest = format!("{}{filter}\nGROUP BY {}{having}", rows.sql, groups.join(", "));
        selection.over(&rest, rowtime, false)
    }

    fn older_form(&self, input: &Relation) -> Relation {
        let (dice, scope) = (&self.setting.dice, self.scope(input));
        let (function, time) = (dice.word("TUMBLE|HOP|SESSION"), input.rowtime.as_ref().unwrap());
        let arguments = match function {
            "HOP" => format!("({time}, {}, {})", self.interval(5), self.interval(15)),
            _ => format!("({time}, {})", self.interval(dice.pick(&[3, 20]))),
        };
        let (key, rowtime) = (scope.key(), self.setting.name("t"));
        let mut selection = self.aggregates(&scope, std::slice::from_ref(&key));
        for (part, name) in
            [(dice.word("START|END"), self.setting.name("c")), ("ROWTIME", rowtime.clone())]
        {
            selection
                .add(&format!("{function}_{part}{arguments}"), Column::new(name, Type::TIMESTAMP));
        }
        let rest = format!("{}\nGROUP BY {}, {function}{arguments}", input.sql, key.0);
        selection.over(&rest, Some(rowtime), false)
    }

    fn ranking(&self, rows: &Relation) -> Relation {
        let (dice, place) = (&self.setting.dice, self.setting.name("c"));
        let is_plain =
            |each: &&Column| each.ty.family().is_some() && !each.path[0].starts_with("window_");
        let plain: Vec<_> = rows.columns.iter().filter(is_plain).collect();
        let keys = plain.iter().filter(|each| each.is_key && dice.chance(0.5));
        let keys: String = keys.map(|key| format!(", {}", key.sql())).collect();
        let order: Vec<_> = (dice.some(1..=3, &plain).iter())
            .map(|each| {
                format!(
                    "{}{}{}",
                    each.sql(),
                    dice.word("| ASC| DESC| DESC"),
                    dice.word("||| NULLS FIRST| NULLS LAST")
                )
            })
            .collect();
        let sql = format!(
            "(SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end{keys} ORDER BY {}) AS {place}\nFROM {})\nWHERE {place} {})",
            order.join(", "),
            rows.sql,
            dice.word("= 1|<= 1|<= 2|<= 3|< 6|<= 50|BETWEEN 2 AND 4"),
        );
        let columns = [&rows.columns[..], &[Column::new(place, Type::INT)]].concat();
        Relation { sql, columns, rowtime: None, is_multiplied: false }
    }

    fn window_join(&mut self, left: &Relation) -> Relation {
        let (dice, window) = (&self.setting.dice, self.window(12));
        let right = self.partner(left);
        let right = self.without_bounds(&right);
        let [left, right] = [left, &right].map(|side| {
            let rows = self.in_windows(side, "", &window);
            match dice.below(3) {
                0 => self.grouped(&rows, vec![self.scope(&rows).key()]),
                1 => self.window_rows(&rows),
                _ => Relation { sql: format!("(SELECT * FROM {})", rows.sql), ..rows },
            }
        });
        let bounds = "l.window_start = r.window_start AND l.window_end = r.window_end";
        let (mut selection, rest) = self.join(&left, &right, bounds);
        let opens = Column::new(self.setting.name("c"), Type::TIMESTAMP);
        selection.add("COALESCE(l.window_start, r.window_start)", opens);
        selection.over(&rest, None, true)
    }

    fn interval_join(&mut self, left: &Relation) -> Relation {
        let (dice, right) = (&self.setting.dice, self.partner(left));
        let [first, second] = [left, &right].map(|side| side.rowtime.clone().unwrap());
        let (lower, upper) = dice.pick(&[(-4, 4), (0, 8), (-8, 0), (2, 7), (-9, -1), (-1, 1)]);
        let [lower, upper] = [lower, upper].map(|records: i64| match records {
            0 => format!("l.{first}"),
            ..0 => format!("l.{first} - {}", self.interval(-records)),
            _ => format!("l.{first} + {}", self.interval(records)),
        });
        let bounds = match dice.chance(0.7) {
            true => format!("r.{second} BETWEEN {lower} AND {upper}"),
            false => format!("r.{second} > {lower} AND {upper} >= r.{second}"),
        };
        let (mut selection, rest) = self.join(left, &right, &bounds);
        let (rowtime, is_left) = (self.setting.name("t"), dice.chance(0.5));
        let time = if is_left { format!("l.{first}") } else { format!("r.{second}") };
        selection.add(&time, Column::new(&rowtime, Type::TIMESTAMP));
        selection.over(&rest, Some(rowtime), true)
    }

    fn join(&self, left: &Relation, right: &Relation, bounds: &str) -> (Selection, String) {
        let dice = &self.setting.dice;
        let sides = [("l", left), ("r", right)].map(|(alias, side)| {
            side.columns.iter().map(|column| column.under(alias)).collect::<Vec<_>>()
        });
        let both = Scope::new(self.setting, &sides.concat());
        let [first, second] = sides.map(|columns| Scope::new(self.setting, &columns));
        let equality = || {
            let (key, ty) = first.key();
            match (0..8).map(|_| second.key()).find(|other| other.1.family() == ty.family()) {
                Some((other, _)) => format!("{key} = {other}"),
                None => format!("CAST({key} AS STRING) = CAST({} AS STRING)", second.key().0),
            }
        };
        let mut conditions: Vec<_> =
            (0..dice.pick(&[0, 1, 1, 1, 1, 2])).map(|_| equality()).collect();
        conditions.push(bounds.into());
        if dice.chance(0.4) {
            conditions.push(format!("({})", dice.pick(&[&both, &both, &first, &second]).filter()));
        }
        dice.shuffle(&mut conditions);
        let rest = format!(
            "{} AS l\n{} {} AS r\nON {}{}",
            left.sql,
            dice.word("JOIN|JOIN|LEFT JOIN|RIGHT JOIN|FULL OUTER JOIN"),
            right.sql,
            conditions.join(" AND "),
            self.maybe_where(0.15, &both),
        );
        (self.selection(&both), rest)
    }
}

pub fn interval(millis: i64) -> String {
    let (sign, size) = (if millis < 0 { "-" } else { "" }, millis.abs());
    format!("INTERVAL '{sign}{}.{:03}' SECOND", size / 1000, size % 1000)
}
