//! JSON values of a given type, spelt in the many ways that real files have.

use super::dice::Dice;
use super::types::Type;

/// How often each kind of untidiness occurs in one source. Most are rare or absent in any one, as
/// a reader that learns a file's shape must also meet the first record that breaks it.
pub struct Habits {
    pub missing: f64,
    pub null: f64,
    pub shuffled: f64,
    pub spaced: f64,
    pub other_case: f64,
    pub repeated: f64,
    pub extra: f64,
    pub escaped: f64,
    /// Right values in unusual spellings, such as `1.50`, `1e3` and `"7"`.
    pub respelt: f64,
    /// Values at and beyond the limits of their type.
    pub extreme: f64,
    pub mistyped: f64,
    pub broken: f64,
}

impl Habits {
    /// `faults` scales the habits that make bad records.
    pub fn draw(dice: &Dice, faults: f64) -> Self {
        let harmless = || dice.pick(&[0.0, 0.0, 0.005, 0.03, 0.3]);
        let harmful = || faults * dice.pick(&[0.0, 0.002, 0.01, 0.04]);
        Self {
            missing: harmless(),
            null: harmless(),
            shuffled: harmless(),
            spaced: harmless(),
            other_case: harmless() / 4.0,
            repeated: harmless(),
            extra: harmless(),
            escaped: harmless(),
            respelt: harmless() * faults.max(0.01),
            extreme: harmful() * 2.0,
            mistyped: harmful(),
            broken: harmful(),
        }
    }
}

const WORDS: &str = "north|south|North|a|ab||été|banana| padded |a,b,c|x y z|42|3.10|-7|true|東京|🙂 ok|ß İ ǆ|\
    say \"hi\"|back\\slash|a/b|tab\there|two\nlines|50%_off|=1+2|null|2024-03-10 14:05:00|2024-02-29|\
    10/03/2024|https://example.com/a/b?c=1&d=2|a sentence that is longer than any short string, and than a vector register too";
const KEYS: &str = "a|b|c|é|A|1|a/b||north by north-west, and a little further|1.0|q\"|東";
const ODD_TEXTS: &str =
    r#""\ud800"|"a\udc00b"|"\ud83d\ude42"|"\u0000"|"\b\f\r"|"\u2028"|"\u007f"|"\ud83dx""#;
const ODD_NUMBERS: &str = "-0|-0.0|0.0|1e3|1E+2|25e-1|1.50|100000000000000000000|-12345678901234567890|\
    18446744073709551615|9223372036854775807|-9223372036854775808|9223372036854775808|9007199254740993|\
    2147483647|-2147483648|2147483648|32767|128|-128|1e308|1e-320|1e400|3.4028236e38|0.1234567890123456789|\
    170141183460469231731687303715884105727|0.30000000000000004|1e21|1e-7|16777217|0.005|99999999.995";
const ODD_TIMES: &str = r#""0001-01-01 00:00:00"|"9999-12-31T23:59:59.999Z"|"1969-12-31T23:59:59.9995Z"|"2023-02-30 00:00:00"|"2016-12-31T23:59:60Z"|"2024-03-10T24:00:00Z"|"2024-3-1 1:02:03"|-1|1.5e12"#;
const ANYTHING: &str = r#"true|false|"word"|""|"12"|" 12 "|"1e2"|"NaN"|"0x1F"|7|2.5|[]|[1, "a" ,null]|{}|{"b":1.0, "a":[{"k":"}"}]}|{"k":"inner","ts":5}|"2024-01-01""#;

pub struct Values<'a> {
    pub dice: &'a Dice,
    pub habits: Habits,
    /// How many different values a key has.
    pub keys: usize,
}

impl Values<'_> {
    pub fn value(&self, ty: &Type, is_key: bool) -> String {
        let (dice, habits) = (self.dice, &self.habits);
        if dice.chance(habits.null) {
            return "null".into();
        }
        if dice.chance(habits.mistyped) {
            return self.anything();
        }
        let is_extreme = dice.chance(habits.extreme);
        let key = dice.below(self.keys) as i64;
        match ty {
            Type::Boolean if dice.chance(habits.respelt) => {
                dice.word(r#""true"|"FALSE"|0|1"#).into()
            }
            Type::Boolean => dice.chance(0.5).to_string(),
            Type::Text if is_extreme => dice.word(ODD_TEXTS).into(),
            Type::Text if is_key => self.text(
                &KEYS.split('|').nth(key as usize).map_or(format!("key-{key}"), String::from),
            ),
            Type::Text => self.text(dice.word(WORDS)),
            Type::Date | Type::Timestamp { .. } if is_extreme => dice.word(ODD_TIMES).into(),
            Type::Date | Type::Timestamp { .. } => {
                let millis = match is_key {
                    true => 1_709_078_400_000 + key * 86_400_000,
                    false => dice.within(-100_000_000_000..=2_000_000_000_000),
                };
                match ty {
                    Type::Date if !dice.chance(habits.respelt) => {
                        format!("\"{}\"", &civil(millis)[..10])
                    }
                    _ => self.time(millis, dice.below(3) + 1),
                }
            }
            Type::Array(element) => {
                let most = if is_key { 1 } else { dice.pick(&[3, 3, 3, 12]) };
                let elements = dice.several(0..=most, || self.value(element, is_key));
                format!("[{}]", elements.join(self.spaced(",", " , ")))
            }
            Type::Map(value) => self.object(
                (dice.some(0..=3, &["x", "y", "é", "a.b"]).into_iter())
                    .map(|name| (name.into(), self.value(value, is_key)))
                    .collect(),
                0,
            ),
            Type::Row(members) => self.object(
                members.iter().map(|(name, ty)| (name.clone(), self.value(ty, is_key))).collect(),
                0,
            ),
            _ if is_extreme => dice.word(ODD_NUMBERS).into(),
            Type::Integer { .. } if is_key => self.respelt((key % 120).to_string()),
            _ if is_key => self.respelt((key as f64 / 2.0).to_string()),
            Type::Integer { bits } => {
                let most = dice.pick(&[5, 11, 11, 100, if *bits > 16 { 40_000 } else { 100 }]);
                self.respelt(dice.within(-most / 3..=most).to_string())
            }
            _ => {
                let number = dice.within(-20_000..=90_000) as f64;
                self.respelt(match dice.below(8) {
                    0 => (number / 700.0).to_string(),
                    1 => (number / 1000.0).round().to_string(),
                    2 => format!("{:.3}", number / 1000.0),
                    _ => format!("{:.2}", number / 100.0),
                })
            }
        }
    }

    pub fn anything(&self) -> String {
        self.dice.word(ANYTHING).into()
    }

    fn respelt(&self, number: String) -> String {
        if !self.dice.chance(self.habits.respelt) {
            return number;
        }
        match self.dice.below(4) {
            0 => format!("\"{number}\""),
            1 => format!("{number}{}", self.dice.word("e0|E+0|e1|e-1")),
            _ if number.contains('.') => format!("{number}0"),
            _ => format!("{number}.0"),
        }
    }

    fn text(&self, text: &str) -> String {
        if !self.dice.chance(self.habits.escaped) {
            return serde_json::to_string(text).unwrap();
        }
        let escaped = text.encode_utf16().map(|unit| match u8::try_from(unit) {
            Ok(b'/') => "\\/".into(),
            Ok(byte) if byte.is_ascii_alphanumeric() && self.dice.chance(0.8) => {
                char::from(byte).to_string()
            }
            _ if self.dice.chance(0.8) => format!("\\u{unit:04x}"),
            _ => format!("\\u{unit:04X}"),
        });
        format!("\"{}\"", escaped.collect::<String>())
    }

    /// Form 0 is milliseconds, and forms 1 to 3 are the usual texts.
    pub fn time(&self, millis: i64, form: usize) -> String {
        let form = if self.dice.chance(self.habits.respelt) { self.dice.below(10) } else { form };
        let utc = civil(millis);
        let text = match form {
            0 => return self.respelt(millis.to_string()),
            1 => format!("{}Z", utc.replace(' ', "T")),
            2 => utc,
            3 => format!("{}+02:00", civil(millis + 7_200_000).replace(' ', "T")),
            4 => format!("{}456789Z", utc.replace(' ', "T")),
            5 => format!("{} UTC", utc.replace('-', "/").replace('.', ",")),
            6 => format!("{}-0430", civil(millis - 16_200_000)),
            7 => utc[..19].replace(' ', "t") + "z",
            8 => utc.trim_end_matches('0').trim_end_matches('.').into(),
            _ => {
                let month = 3 * (utc[5..7].parse::<usize>().unwrap() - 1);
                let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[month..month + 3];
                format!("{}/{month}/{}:{} +0000", &utc[8..10], &utc[..4], &utc[11..19])
            }
        };
        self.text(&text)
    }

    /// The first `needed` members are those without which the record is bad, so they are seldom lost.
    pub fn object(&self, members: Vec<(String, String)>, needed: usize) -> String {
        let (dice, habits) = (self.dice, &self.habits);
        let mut kept = Vec::new();
        for (index, (name, value)) in members.into_iter().enumerate() {
            let seldom = |usual| if index < needed { habits.mistyped / 2.0 } else { usual };
            if dice.chance(seldom(habits.missing)) {
                continue;
            }
            if dice.chance(seldom(habits.repeated / 8.0)) {
                let twin = if dice.chance(0.3) { name.to_uppercase() } else { name.clone() };
                kept.push((twin, dice.word("null|3|\"4\"").into()));
            }
            // A nested field as a flat one, whose name has a dot.
            if value.starts_with('{') && dice.chance(habits.repeated / 4.0) {
                kept.push((format!("{name}.{}", dice.word("x|y|k")), "5".into()));
            }
            let name =
                if dice.chance(seldom(habits.other_case)) { name.to_uppercase() } else { name };
            kept.push((name, value));
        }
        if dice.chance(habits.extra) {
            let name = dice.word("note|t|tss|kk||trace_id|k\"").into();
            kept.insert(dice.below(kept.len() + 1), (name, self.anything()));
        }
        if dice.chance(habits.shuffled) {
            dice.shuffle(&mut kept);
        }
        let (colon, comma) = (self.spaced(":", ": "), self.spaced(",", ", "));
        let members: Vec<_> = (kept.iter())
            .map(|(name, value)| match dice.chance(0.1) {
                true => format!("{}{}{value}", self.text(name), self.spaced(colon, " \t: ")),
                false => format!("{}{colon}{value}", serde_json::to_string(name).unwrap()),
            })
            .collect();
        format!("{}{}{}", self.spaced("{", "{ "), members.join(comma), self.spaced("}", " } "))
    }

    fn spaced<'a>(&self, tight: &'a str, loose: &'a str) -> &'a str {
        if self.dice.chance(self.habits.spaced) { loose } else { tight }
    }
}

/// As `2024-03-10 14:05:00.250`, in UTC.
fn civil(millis: i64) -> String {
    let (mut day, time) = (millis.div_euclid(86_400_000), millis.rem_euclid(86_400_000));
    // Between 1901 and 2099 every fourth year is a leap year, and 1968 began on day -731.
    day += 731;
    let mut year = 1968 + 4 * day.div_euclid(1461);
    day = day.rem_euclid(1461);
    let mut month = 0;
    loop {
        let february = if year % 4 == 0 { 29 } else { 28 };
        let length = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];
        if day < length {
            break;
        }
        day -= length;
        month = (month + 1) % 12;
        year += i64::from(month == 0);
    }
    let (hour, minute, second) = (time / 3_600_000, time / 60_000 % 60, time / 1000 % 60);
    format!(
        "{year}-{:02}-{:02} {hour:02}:{minute:02}:{second:02}.{:03}",
        month + 1,
        day + 1,
        time % 1000
    )
}
