//! A `.sql` job, whose tables declare their columns.

use super::Setting;
use super::expressions::Scope;
use super::input::Source;
use super::queries::{Queries, Relation, interval};
use super::types::{Column, Family, Type};

pub fn draw(setting: &Setting, sources: &[Source]) -> String {
    let dice = &setting.dice;
    let mut statements = Vec::new();
    if setting.skips {
        statements.push("SET 'on_error' = 'skip'".into());
    }
    if setting.has_functions {
        statements.push("CREATE FUNCTION band AS 'GUESTS/band.wasm' LANGUAGE WASM".into());
        statements.push(
            "CREATE FUNCTION probe AS 'GUESTS/sampler.wasm' LANGUAGE WASM WITH ('prefix' = '>')"
                .into(),
        );
    }
    let (declarations, tables): (Vec<_>, _) =
        sources.iter().map(|each| table(setting, each)).unzip();
    statements.extend(declarations);
    let mut queries = Queries::new(setting, tables);
    let printed = queries.query();
    let inserted: Vec<_> = (0..dice.pick(&[0, 0, 1, 2])).map(|_| queries.query()).collect();
    for (name, query) in &queries.views {
        statements.push(format!("CREATE VIEW {name} AS {}", &query[1..query.len() - 1]));
    }
    statements.extend(inserted.iter().flat_map(|query| insertion(setting, query)));
    statements.push(printed.query().into());
    statements.join(";\n\n") + ";\n"
}

fn table(setting: &Setting, source: &Source) -> (String, Relation) {
    let dice = &setting.dice;
    let mut columns = source.columns.clone();
    if !source.has_millis {
        columns[0].ty = setting.rowtime.clone();
    }
    let mut elements: Vec<_> =
        columns.iter().map(|each| format!("{} {}", each.sql(), each.ty)).collect();
    if dice.chance(0.05 * setting.faults) {
        elements[2] += " NOT NULL";
    }
    if dice.chance(0.25) {
        let family = Family::draw(dice);
        elements.push(format!("computed AS {}", Scope::new(setting, &columns).expression(family)));
        columns.push(Column::new("computed", family.widest()));
    }
    let rowtime = if source.has_millis { "rt" } else { "ts" };
    if source.has_millis {
        elements.push("rt AS TO_TIMESTAMP_LTZ(ts, 3)".into());
        columns.push(Column::new("rt", Type::TIMESTAMP));
    }
    let is_timed = dice.chance(0.9);
    if is_timed {
        let delay = interval(source.disorder / dice.pick(&[1, 1, 2]));
        elements.push(format!("WATERMARK FOR {rowtime} AS {rowtime} - {delay}"));
    }
    let format = if source.is_csv { "csv" } else { "json" };
    let declaration = format!(
        "CREATE TABLE {} (\n  {}\n) WITH ('connector' = 'filesystem', 'path' = '{}', 'format' = '{format}'{}{})",
        source.name,
        elements.join(",\n  "),
        source.glob(),
        dice.maybe(0.2, format!(", '{format}.ignore-parse-errors' = 'true'")),
        if setting.is_replay { ", 'arrival' = 'at'" } else { "" },
    );
    let rowtime = is_timed.then(|| rowtime.into());
    (declaration, Relation { sql: source.name.clone(), columns, rowtime, is_multiplied: false })
}

/// A table to write, and the statement that fills it.
fn insertion(setting: &Setting, query: &Relation) -> [String; 2] {
    let (dice, name) = (&setting.dice, setting.name("out"));
    let (mut elements, mut values) = (Vec::new(), Vec::new());
    for column in &query.columns {
        let ty = column.ty.family().map_or(column.ty.clone(), |family| family.member(dice));
        elements.push(format!("{} {ty}", column.sql()));
        values.push(format!("TRY_CAST({} AS {ty})", column.sql()));
    }
    let (extension, format) = dice.pick(&[("jsonl", "json"), ("csv", "csv")]);
    [
        format!(
            "CREATE TABLE {name} ({})\nWITH ('connector' = 'filesystem', 'path' = '{name}.{extension}', 'format' = '{format}')",
            elements.join(", ")
        ),
        format!("INSERT INTO {name} SELECT {}\nFROM {}", values.join(", "), query.sql),
    ]
}
