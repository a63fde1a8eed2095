//! Trees of SQL's operators, casts and functions, whose operands have types that fit.
//!
//! Each family has a list of forms. In a form, `$` and a letter stand for an operand:
//! see `Scope::operand`.

use super::Setting;
use super::types::{Column, Family, Type};

const BOOLEANS: &[&str] = &[
    "($n $< $n)",
    "($n $< $N)",
    "($i $< $I)",
    "($i $< $i)",
    "($s $< $s)",
    "($s $< $S)",
    "($t $< $t)",
    "($d $< $d)",
    "($t $< $d)",
    "($t $< '2001-09-09 01:46')",
    "($b = $b)",
    "($b AND $b)",
    "($b AND $b)",
    "($b OR $b)",
    "($b OR $b)",
    "($b AND $b OR $b)",
    "(NOT $b)",
    "($a IS $!NULL)",
    "($c IS $!NULL)",
    "($b IS $!TRUE)",
    "($b IS $!FALSE)",
    "($n IS $!DISTINCT FROM $n)",
    "($s IS $!DISTINCT FROM $s)",
    "($n $!BETWEEN $N AND $n)",
    "($s $!BETWEEN 'a' AND $s)",
    "($t $!BETWEEN $t AND $t)",
    "($i $!IN (0, 1, 2, $I))",
    "($n $!IN ($N, $n, NULL))",
    "($s $!IN ('a', 'north', $S, $s))",
    "($s $!LIKE $L)",
    "($s $!LIKE $s)",
    "($s LIKE '%!%!_%' ESCAPE '!')",
    "REGEXP($s, $R)",
    "STARTSWITH($s, $s)",
    "ENDSWITH($s, $S)",
    "TRY_CAST($s AS BOOLEAN)",
    "CAST($i AS BOOLEAN)",
    // The second operand would fail on just those rows that the first one settles.
    "($x <> 0 AND 100 / $x > $I)",
    "($x = 0 OR MOD(7, $x) = 1)",
];
const INTEGERS: &[&str] = &[
    "($i + $i)",
    "($i - $i)",
    "($i * $I)",
    "($i * $i)",
    "CAST($i / $P AS BIGINT)",
    "($i % $P)",
    "MOD($i, $P)",
    "CAST($i / NULLIF($i, 0) AS INT)",
    "(- $i)",
    "ABS($i)",
    "SIGN($i)",
    "FLOOR($i)",
    "ROUND($i, -1)",
    "TRUNCATE($i, -1)",
    "CAST($i AS BIGINT)",
    "TRY_CAST($n AS $T)",
    "TRY_CAST($s AS $T)",
    "CAST($n AS BIGINT)",
    "CAST($b AS $T)",
    "CHAR_LENGTH($s)",
    "CHARACTER_LENGTH($s)",
    "LENGTH($s)",
    "POSITION($S IN $s)",
    "LOCATE($s, $s)",
    "LOCATE('a', $s, $i)",
    "INSTR($s, $S)",
    "$#",
    "EXTRACT($E FROM $t)",
    "EXTRACT($E FROM $t)",
    "EXTRACT(DOY FROM $d)",
    "$F($t)",
    "$F($t)",
    "YEAR($d)",
    "TIMESTAMPDIFF($U, $t, $t)",
    "TIMESTAMPDIFF(DAY, $d, $d)",
    "UNIX_TIMESTAMP($w)",
    "UNIX_TIMESTAMP($w, $D)",
    "CASE WHEN $x = 0 THEN $I ELSE 1000 % $x END",
];
const NUMBERS: &[&str] = &[
    "($n + $n)",
    "($n - $n)",
    "($n * $n)",
    "($n * $N)",
    "($n + $i)",
    "($n / $P)",
    "($n / 0.7)",
    "($i / $P)",
    "($n / NULLIF($n, 0))",
    "($n % $P)",
    "MOD($n, 2.5)",
    "(- $n)",
    "ABS($n)",
    "SIGN($n)",
    "FLOOR($n)",
    "CEIL($n)",
    "CEILING($n)",
    "ROUND($n)",
    "ROUND($n, $I)",
    "ROUND($n, 1)",
    "TRUNCATE($n)",
    "TRUNCATE($n, 1)",
    "POWER($n, 2)",
    "POW(1.5, $i % 9)",
    "SQRT(ABS($n))",
    "EXP($n / 1e5)",
    "LN(ABS($n) + 1)",
    "LOG10(ABS($n) + 1)",
    "LOG2(ABS($n) + 0.5)",
    "CAST($n AS $T)",
    "CAST($i AS $T)",
    "TRY_CAST($n AS $T)",
    "TRY_CAST($s AS $T)",
    "TRY_CAST(CAST($n AS STRING) AS $T)",
];
const TEXTS: &[&str] = &[
    "($s || $s)",
    "CONCAT($s, $S, $s)",
    "CONCAT_WS($S, $s, $s, $s)",
    "UPPER($s)",
    "LOWER($s)",
    "INITCAP($s)",
    "REVERSE($s)",
    "TRIM($s)",
    "TRIM(LEADING 'a' FROM $s)",
    "TRIM(TRAILING $S FROM $s)",
    "TRIM(BOTH 'ab' FROM $s)",
    "BTRIM($s)",
    "BTRIM($s, $s)",
    "LTRIM($s)",
    "LTRIM($s, 'no')",
    "RTRIM($s)",
    "RTRIM($s, $S)",
    "SUBSTRING($s, $I)",
    "SUBSTRING($s FROM $i FOR $P)",
    "SUBSTR($s, $I, $i)",
    "LEFT($s, $i)",
    "RIGHT($s, $I)",
    "REPLACE($s, $S, $s)",
    "REPEAT($s, $i % 4)",
    "LPAD($s, $P, $S)",
    "RPAD($s, $i % 20, $s)",
    "SPLIT_INDEX($s, ',', $I)",
    "SPLIT_INDEX($s, $S, 0)",
    "REGEXP_EXTRACT($s, $R)",
    "REGEXP_EXTRACT($s, '(\\w)(\\w+)?', 2)",
    "REGEXP_REPLACE($s, $R, $S)",
    "CAST($a AS STRING)",
    "CAST($n AS STRING)",
    "CAST($c AS STRING)",
    "CAST($t AS VARCHAR)",
    "DATE_FORMAT($t, $D)",
    "FROM_UNIXTIME($i)",
    "FROM_UNIXTIME($i * 1000, $D)",
    "CONVERT_TZ($w, $Z, $Z)",
];
const DATES: &[&str] = &[
    "CAST($t AS DATE)",
    "TRY_CAST($w AS DATE)",
    "TO_DATE($w)",
    "TO_DATE($w, $D)",
    "($d + INTERVAL '2' DAY)",
    "($d - INTERVAL '1' MONTH)",
    "TIMESTAMPADD(DAY, $i % 999, $d)",
    "FLOOR($d TO MONTH)",
    "CEIL($d TO YEAR)",
];
const TIMESTAMPS: &[&str] = &[
    "($t + $V)",
    "($t - $V)",
    "($V + $t)",
    "($t + $i % 99 * INTERVAL '1' MINUTE)",
    "TIMESTAMPADD($U, $i % 99, $t)",
    "FLOOR($t TO $U)",
    "CEIL($t TO $U)",
    "CAST($t AS $T)",
    "CAST($d AS $T)",
    "TRY_CAST($w AS $T)",
    "TO_TIMESTAMP($w)",
    "TO_TIMESTAMP($w, $D)",
    "TO_TIMESTAMP_LTZ($i, 3)",
    "TO_TIMESTAMP_LTZ($n, 0)",
];
/// For every family. `$=` is an operand of that family.
const CHOICES: &[&str] = &[
    "CASE WHEN $b THEN $= ELSE $= END",
    "CASE WHEN $b THEN $= WHEN $b THEN $= END",
    "CASE $i WHEN 0 THEN $= WHEN $P THEN NULL ELSE $= END",
    "IF($b, $=, $=)",
    "COALESCE($=, $=)",
    "COALESCE($=, $=, $=)",
    "IFNULL($=, $=)",
    "NULLIF($=, $=)",
    "GREATEST($=, $=)",
    "LEAST($=, $=, $=)",
];

/// Forms that fail on many rows.
fn risky(family: Family) -> &'static str {
    match family {
        Family::Boolean => "CAST(IF($x % 5 = 0, $s, 'yes') AS BOOLEAN)|(10 / $x > 1)",
        Family::Integer => {
            "($i % $i)|CAST($n AS $T)|CAST($s AS INT)|($i * 2000000000)|($i + 9223372036854775800)"
        }
        Family::Number => {
            "($n / $n)|($i / $i)|SQRT($n)|LN($n)|EXP($n)|POWER($n, $n)|CAST($s AS $T)|CAST($n AS DECIMAL(3, 1))"
        }
        Family::Text => "CONVERT_TZ($w, $s, 'UTC')",
        Family::Date => "CAST($w AS DATE)",
        Family::Timestamp => "CAST($w AS $T)|TIMESTAMPADD(YEAR, $i, $t)",
    }
}

/// The columns that an expression can name.
pub struct Scope<'a> {
    setting: &'a Setting,
    columns: Vec<Column>,
    /// Each column and element that is no row, array or map, as SQL.
    leaves: Vec<(String, Family)>,
}

impl<'a> Scope<'a> {
    pub fn new(setting: &'a Setting, columns: &[Column]) -> Self {
        let dice = &setting.dice;
        let columns: Vec<_> = columns.iter().flat_map(Column::with_members).collect();
        let leaf = |column: &Column| {
            let (mut sql, mut ty) = (column.sql(), column.ty.clone());
            loop {
                let (step, inner) = match &ty {
                    Type::Array(element) => {
                        (format!("[{}]", dice.word("1|1|2|3")), (**element).clone())
                    }
                    Type::Map(value) => {
                        (format!("['{}']", dice.word("x|y|é|a.b")), (**value).clone())
                    }
                    Type::Row(members) => {
                        let (name, member) = dice.pick(members);
                        (format!(".`{name}`"), member)
                    }
                    _ => return (sql, ty.family().unwrap()),
                };
                (sql, ty) = (sql + &step, inner);
            }
        };
        Self { setting, leaves: columns.iter().map(leaf).collect(), columns }
    }

    pub fn expression(&self, family: Family) -> String {
        self.tree(family, self.setting.dice.pick(&[0, 1, 1, 1, 2, 2, 3, 4]))
    }

    /// A condition that keeps a fair share of the rows.
    pub fn filter(&self) -> String {
        let form = "$b|$b IS NOT FALSE|$b OR $x % 3 <> 0|$x % 4 <> 1|$n > -50 OR $b|$c IS NOT NULL|$s <> $S";
        self.filled(self.setting.dice.word(form), Family::Boolean, self.setting.dice.below(3))
    }

    fn tree(&self, family: Family, depth: usize) -> String {
        let dice = &self.setting.dice;
        if depth == 0 {
            return self.leaf(family);
        }
        let form = match family {
            _ if dice.chance(0.03 * self.setting.faults) => dice.word(risky(family)),
            _ if dice.chance(0.15) => dice.pick(CHOICES),
            Family::Text if self.setting.has_functions && dice.chance(0.4) => dice.word(
                "band($n)|band($i)|CAST(probe('change', $b, $i, $n, $s, $t, NULL, NULL) AS STRING)|\
                 CAST(probe(IF($b, 'nothing', 'change'), NULL, $x, NULL, $S, NULL, NULL, NULL) AS STRING)",
            ),
            Family::Timestamp if self.setting.is_replay && dice.chance(0.3) => {
                dice.word("NOW()|CURRENT_TIMESTAMP|LOCALTIMESTAMP|CAST(CURRENT_DATE AS TIMESTAMP(3))")
            }
            Family::Boolean => dice.pick(BOOLEANS),
            Family::Integer => dice.pick(INTEGERS),
            Family::Number => dice.pick(NUMBERS),
            Family::Text => dice.pick(TEXTS),
            Family::Date => dice.pick(DATES),
            Family::Timestamp => dice.pick(TIMESTAMPS),
        };
        self.filled(form, family, depth - 1)
    }

    fn filled(&self, form: &str, family: Family, depth: usize) -> String {
        let repeated = self.leaf(Family::Integer);
        let mut parts = form.split('$');
        let mut sql = parts.next().unwrap().to_owned();
        for part in parts {
            let depth = if self.setting.dice.chance(0.6) { depth } else { 0 };
            sql += &match part.as_bytes()[0] {
                b'x' => repeated.clone(),
                letter => self.operand(letter, family, depth),
            };
            sql += &part[1..];
        }
        sql
    }

    /// Small letters are expressions, and capitals are constants.
    fn operand(&self, letter: u8, family: Family, depth: usize) -> String {
        let dice = &self.setting.dice;
        let choices = match letter {
            b'=' => return self.tree(family, depth),
            b'a' => return self.tree(Family::draw(dice), depth),
            b'b' => return self.tree(Family::Boolean, depth),
            b'i' => return self.tree(Family::Integer, depth),
            b'n' if dice.chance(0.2) => return self.tree(Family::Integer, depth),
            b'n' => return self.tree(Family::Number, depth),
            b's' => return self.tree(Family::Text, depth),
            b'd' => return self.tree(Family::Date, depth),
            b't' => return self.tree(Family::Timestamp, depth),
            b'c' => return dice.pick(&self.columns).sql(),
            // Text that is often a time.
            b'w' => {
                return self.filled(
                    dice.word("$s|CAST($t AS STRING)|DATE_FORMAT($t, $D)"),
                    family,
                    depth,
                );
            }
            b'#' => {
                let has_length = |each: &&Column| matches!(each.ty, Type::Array(_) | Type::Map(_));
                return match self.columns.iter().find(has_length) {
                    Some(column) => format!("CARDINALITY({})", column.sql()),
                    None => self.leaf(family),
                };
            }
            b'T' => return family.member(dice).to_string(),
            b'I' => return self.literal(Family::Integer),
            b'N' => return self.literal(Family::Number),
            b'S' => return self.literal(Family::Text),
            b'P' => "1|2|3|7|10",
            b'<' => "=|<>|<|<=|>|>=",
            b'!' => "|NOT ",
            b'L' => "'a%'|'%th'|'%a%'|'_'|'%'|'n_r%h'|'%é%'|'north'|''",
            b'R' => {
                r"'[aeiou]'|'^\w+'|'\d+(\.\d+)?'|'(?i)NOR'|'\s+'|'a*'|'\bb'|'[^\x00-\x7f]'|'.\z'"
            }
            b'D' => {
                "'yyyy-MM-dd HH:mm:ss'|'yyyy-MM-dd HH:mm:ss'|'yyyy-MM-dd'|'dd/MM/yyyy'|'yyyyMMddHHmmssSSS'|'EEE, d MMM yy h:mm a'|'HH:mm'"
            }
            b'Z' => "'UTC'|'Europe/Berlin'|'PST'|'GMT+08:00'|'America/New_York'",
            b'U' => "SECOND|MINUTE|HOUR|DAY|WEEK|MONTH|QUARTER|YEAR",
            b'E' => "YEAR|QUARTER|MONTH|WEEK|DAY|DOY|DOW|HOUR|MINUTE|SECOND|MILLISECOND|EPOCH",
            b'F' => "YEAR|QUARTER|MONTH|WEEK|DAYOFYEAR|DAYOFMONTH|DAYOFWEEK|HOUR|MINUTE|SECOND",
            b'V' => {
                "INTERVAL '90' SECOND|INTERVAL '0.25' SECOND|INTERVAL '-5' HOUR|INTERVAL '1' DAY|INTERVAL '1' MONTH|INTERVAL '2' YEAR|INTERVAL '1 02:03:04' DAY TO SECOND"
            }
            _ => panic!("no operand is called {}", char::from(letter)),
        };
        dice.word(choices).into()
    }

    fn leaf(&self, family: Family) -> String {
        let dice = &self.setting.dice;
        let of = |family| {
            let fitting: Vec<_> = self.leaves.iter().filter(|leaf| leaf.1 == family).collect();
            (!fitting.is_empty()).then(|| dice.pick(&fitting).0.clone())
        };
        if dice.chance(0.01) {
            return format!("CAST(NULL AS {})", family.member(dice));
        }
        let derived = || {
            let integer = of(Family::Integer)?;
            Some(match family {
                Family::Boolean => format!("({integer} > 2)"),
                Family::Integer | Family::Number => integer,
                Family::Text => format!("CAST({integer} AS STRING)"),
                Family::Date => {
                    format!("CAST(TO_TIMESTAMP_LTZ({integer} % 999 * 86400.0, 0) AS DATE)")
                }
                Family::Timestamp => format!("TO_TIMESTAMP_LTZ({integer}, 3)"),
            })
        };
        let column = of(family).or_else(derived).filter(|_| dice.chance(0.92));
        column.unwrap_or_else(|| self.literal(family))
    }

    fn literal(&self, family: Family) -> String {
        let choices = match family {
            Family::Boolean => "TRUE|FALSE",
            Family::Integer => "0|1|2|3|5|(-1)|(-2)|10",
            Family::Number => "0.5|1.50|(-2.25)|100|1e2|2.5E-1|0.001|33.333",
            Family::Text => "'a'|''|' '|'north'|'é'|','|'42'|'it''s'|'\"'",
            Family::Date => "DATE '2024-02-29'|DATE '1969-12-31'",
            Family::Timestamp => {
                "TIMESTAMP '2024-03-10 14:05:00'|TIMESTAMP '1999-12-31 23:59:59.999'"
            }
        };
        self.setting.dice.word(choices).into()
    }

    /// A column as it is, or an expression, with its type.
    pub fn value(&self) -> (String, Type) {
        let dice = &self.setting.dice;
        if dice.chance(0.3) {
            let column = dice.pick(&self.columns);
            return (column.sql(), column.ty);
        }
        let family = Family::draw(dice);
        (self.expression(family), family.widest())
    }

    /// Something to group by, with its type.
    pub fn key(&self) -> (String, Type) {
        let dice = &self.setting.dice;
        let keys: Vec<_> =
            self.columns.iter().filter(|each| each.is_key && each.ty.family().is_some()).collect();
        if !keys.is_empty() && dice.chance(0.75) {
            let column = dice.pick(&keys);
            return (column.sql(), column.ty.clone());
        }
        let (form, family) = dice.pick(&[
            ("($x % 3)", Family::Integer),
            ("($x > $I)", Family::Boolean),
            ("LEFT($s || CAST($x AS STRING), 1)", Family::Text),
            ("FLOOR(($n + $x) / 200)", Family::Number),
        ]);
        (self.filled(form, family, dice.below(2)), family.widest())
    }

    /// A call of an aggregate function, with its type.
    pub fn aggregate(&self) -> (String, Type) {
        let dice = &self.setting.dice;
        let function = dice.word("COUNT(*|COUNT(|COUNT(DISTINCT |SUM(|SUM(|AVG(|MIN(|MAX(|FIRST_VALUE(|LAST_VALUE(|FIRST(|LAST(");
        let family = match function {
            "SUM(" | "AVG(" => dice.pick(&[Family::Integer, Family::Number]),
            _ => Family::draw(dice),
        };
        let argument = match function {
            "COUNT(*" => String::new(),
            _ => self.tree(family, dice.pick(&[0, 0, 0, 1, 2])),
        };
        let filter = dice.maybe(0.15, format!(" FILTER (WHERE {})", self.filter()));
        let ty = if function.starts_with("COUNT") { Type::BIGINT } else { family.widest() };
        (format!("{function}{argument}){filter}"), ty)
    }
}
