//! A source's columns, and the files that hold its records.

use super::Setting;
use super::types::{Column, Family, Type};
use super::values::{Habits, Values};

const NAMES: &[&str] = &[
    "a",
    "b",
    "amount",
    "price",
    "userId",
    "Region",
    "größe",
    "two words",
    "geo.lat",
    "meta",
    "tags",
    "a_rather_long_name_that_a_framework_made_up",
    "seen",
    "x",
];

pub struct Source {
    pub name: String,
    pub is_csv: bool,
    /// Whether `ts` is mostly in milliseconds, and not text.
    pub has_millis: bool,
    /// Starts with `ts`, and with the other fields that the guests read.
    pub columns: Vec<Column>,
    /// The longest that a record usually lags, in milliseconds.
    pub disorder: i64,
    pub files: Vec<(String, Vec<u8>)>,
}

impl Source {
    pub fn draw(setting: &Setting, name: String) -> Self {
        let dice = &setting.dice;
        let is_csv = dice.chance(0.15);
        let form = if setting.has_guests { 0 } else { dice.pick(&[0, 0, 1, 1, 2, 3]) };
        let mut columns = vec![
            Column::new("ts", if form == 0 { Type::BIGINT } else { Type::TIMESTAMP }),
            Column::new("id", Type::INT),
            Column::key("k", Type::Text),
            Column::key("g", Family::Integer.member(dice)),
            Column::new("v", Type::BIGINT),
            Column::new("w", Family::Number.member(dice)),
            Column::new("name", Type::Text),
        ];
        for name in dice.some(1..=7, NAMES) {
            let ty = Type::draw(dice, if is_csv { 0 } else { 2 });
            columns.push(Column { is_key: dice.chance(0.3), ..Column::new(name, ty) });
        }
        let disorder = setting.pace * dice.pick(&[0, 2, 8, 30]);
        let mut source =
            Self { name, is_csv, has_millis: form == 0, columns, disorder, files: Vec::new() };
        let habits = Habits::draw(dice, setting.faults);
        let values = Values { dice, habits, keys: dice.pick(&[2, 3, 5, 12, 12, 60]) };
        let files = dice.pick(&[1, 1, 1, 2, 3]);
        for file in 0..files {
            let contents = source.file(setting, &values, setting.records / files, form);
            source.files.push((source.glob().replace('*', &file.to_string()), contents));
        }
        source
    }

    pub fn glob(&self) -> String {
        format!("{}-*.{}", self.name, if self.is_csv { "csv" } else { "jsonl" })
    }

    fn file(&self, setting: &Setting, values: &Values, records: i64, form: usize) -> Vec<u8> {
        let (dice, pace) = (&setting.dice, setting.pace);
        let ending = if dice.chance(0.1) { "\r\n" } else { "\n" };
        let (mut contents, mut now) = (Vec::new(), setting.start);
        for id in 0..records {
            now += dice.within(0..=2 * pace) * if dice.chance(0.02) { 20 } else { 1 };
            let lag =
                dice.within(0..=self.disorder) + if dice.chance(0.03) { 50 * pace } else { 0 };
            let time = now - lag;
            let mut members = vec![("ts".to_owned(), values.time(time, form))];
            // The rule for a partition's first timestamps depends on how many one read brings.
            if id > 20 && dice.chance(values.habits.mistyped) {
                members[0].1 = values.value(&Type::TIMESTAMP, false);
            }
            if setting.is_replay {
                members.push(("at".into(), now.to_string()));
            }
            let needed = members.len();
            members.push(("id".into(), id.to_string()));
            let others = self.columns[2..].iter();
            members.extend(others.map(|each| (each.dotted(), values.value(&each.ty, each.is_key))));
            if setting.has_guests && !self.is_csv {
                members.extend(orders_for_guests(setting, time));
            }
            if self.is_csv && id == 0 {
                let names: Vec<_> = members.iter().map(|(name, _)| &**name).collect();
                contents.extend((names.join(",") + ending).bytes());
            }
            let line = match self.is_csv {
                true => members.iter().map(|(_, json)| cell(json)).collect::<Vec<_>>().join(","),
                false => values.object(members, needed),
            };
            let is_broken = id > 2 && dice.chance(values.habits.broken);
            contents.extend(if is_broken { self.broken(setting, line) } else { line.into() });
            if id + 1 < records || dice.chance(0.8) {
                contents.extend(ending.bytes());
            }
        }
        contents
    }

    fn broken(&self, setting: &Setting, line: String) -> Vec<u8> {
        let dice = &setting.dice;
        let (mut bytes, place) = (line.clone().into_bytes(), dice.below(line.len()));
        match dice.below(if self.is_csv { 3 } else { 9 }) {
            0 => bytes.clear(),
            1 => bytes.extend(dice.word(",|,x| x|}|{}").bytes()),
            2 => bytes.insert(place, dice.pick(&[0xff, 0xc3, b',', b'\t', 1])),
            3 | 4 => bytes.truncate(place),
            5 => _ = bytes.remove(place),
            6 => bytes[place] = dice.pick(b"\"\\{}[]:,0-e. x"),
            7 => bytes = dice.word("[1,2]|7|null|\"text\"|{}|   |not json").into(),
            _ => {
                let depth = dice.pick(&[5, 126, 127, 128, 200]);
                let deep = format!("{}{}", "[".repeat(depth), "]".repeat(depth));
                let wrong = dice.pick(&[
                    &*deep,
                    "01",
                    "1.",
                    "+1",
                    "tru",
                    "NaN",
                    "\"\\x\"",
                    "\"\\u12\"",
                    "[1,]",
                ]);
                bytes = line.replacen('{', &format!("{{\"unread\":{wrong},"), 1).into();
            }
        }
        bytes
    }
}

/// The fields that tell the guests in `tests/guests` what to do.
fn orders_for_guests(setting: &Setting, time: i64) -> Vec<(String, String)> {
    let (dice, pace) = (&setting.dice, setting.pace);
    let soon = || (time / pace / 5 + dice.within(-1..=4)) * 5 * pace;
    let orders = [
        (0.3, "set", format!("[{}]", soon())),
        (0.05, "del", format!("[{},{}]", soon(), soon())),
        (0.2, "wm", (time - 3 * pace).to_string()),
        (0.05, "side", "true".into()),
        (0.05, "clear", "true".into()),
        (0.05, "copies", dice.word("0|2|3").into()),
        (0.1, "own_key", dice.word("1|\"a\"|[1.0, 2]").into()),
        (0.02 * setting.faults, "fail", dice.word("\"map\"|\"process\"|\"add\"").into()),
    ];
    let given = orders.into_iter().filter(|(probability, ..)| dice.chance(*probability));
    given.map(|(_, name, json)| (name.into(), json)).collect()
}

fn cell(json: &str) -> String {
    let text = serde_json::from_str(json).unwrap_or_else(|_| json.replace("null", ""));
    match text.contains([',', '"', '\n', '\r']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text,
    }
}
