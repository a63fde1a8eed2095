//! How a shadow's results differ from the live job's. These types are stored in the shadow's checkpoints.

use std::collections::BTreeMap;

use plimsoll_batch::RowKind;
use plimsoll_json::{Kind, Value};
use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};

/// Of each kind of difference, for each sink.
const MOST_EXAMPLES: u64 = 5;
const MOST_FIELDS: usize = 100;
const LONGEST_TEXT: usize = 16 << 10;

/// Deeper objects are compared whole.
const DEEPEST_FIELD: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Diff {
    /// The live job's clock in the last round that was compared.
    pub as_of: Option<Timestamp>,
    pub sinks: BTreeMap<String, SinkDiff>,
    /// By output, such as `stats.errors`. It has those that have had records.
    pub set_aside: BTreeMap<String, SetAsideDiff>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SinkDiff {
    pub same: u64,
    pub changed: u64,
    pub only_old: u64,
    pub only_new: u64,
    /// Results of windows that one version has closed, and the other has not yet.
    pub waiting: u64,
    /// In how many of the changed results each field differs.
    pub fields: BTreeMap<String, u64>,
    pub examples: Vec<Example>,
}

/// One of the two results may be missing.
#[derive(Clone, Serialize, Deserialize)]
pub struct Example {
    pub old: Option<String>,
    pub new: Option<String>,
    pub fields: Vec<FieldDifference>,
}

/// The values are JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldDifference {
    /// With dots between the names of nested fields. It is empty for a result that is no object.
    pub field: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SetAsideDiff {
    pub old: u64,
    pub new: u64,
    /// The shadow's first.
    pub example: Option<String>,
}

pub(super) fn shown(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_TEXT)]);
    if bytes.len() > LONGEST_TEXT { format!("{text}…") } else { text.into() }
}

/// A change of a table is shown with its kind.
fn shown_result((kind, bytes): (RowKind, &[u8])) -> String {
    match kind {
        RowKind::Insert => shown(bytes),
        kind => format!(r#"{{"op":"{}","row":{}}}"#, kind.symbol(), shown(bytes)),
    }
}

impl SinkDiff {
    /// Counts two results that have one cause. The order of their fields does not matter.
    pub(super) fn add_pair(&mut self, old: (RowKind, &[u8]), new: (RowKind, &[u8])) {
        let mut fields = differences(old.1, new.1);
        if old.0 != new.0 {
            let [old, new] = [old.0, new.0].map(|kind| Some(format!("\"{}\"", kind.symbol())));
            fields.insert(0, FieldDifference { field: "op".into(), old, new });
        }
        if fields.is_empty() {
            return self.same += 1;
        }
        fields.truncate(MOST_FIELDS);
        for FieldDifference { field, .. } in &fields {
            if self.fields.len() < MOST_FIELDS || self.fields.contains_key(field) {
                *self.fields.entry(field.clone()).or_default() += 1;
            }
        }
        self.changed += 1;
        if self.changed <= MOST_EXAMPLES {
            let [old, new] = [old, new].map(|result| Some(shown_result(result)));
            self.examples.push(Example { old, new, fields });
        }
    }

    pub(super) fn add_unpaired(&mut self, is_new: bool, result: (RowKind, &[u8])) {
        let count = if is_new { &mut self.only_new } else { &mut self.only_old };
        *count += 1;
        if *count <= MOST_EXAMPLES {
            let result = Some(shown_result(result));
            let (old, new) = if is_new { (None, result) } else { (result, None) };
            self.examples.push(Example { old, new, fields: Vec::new() });
        }
    }
}

fn differences(old: &[u8], new: &[u8]) -> Vec<FieldDifference> {
    let mut found = Vec::new();
    match (Value::parse(old), Value::parse(new)) {
        (Ok(old), Ok(new)) => compare(&mut Vec::new(), [Some(old), Some(new)], &mut found),
        _ if old == new => {}
        _ => {
            let [old, new] = [old, new].map(|bytes| Some(shown(bytes)));
            found.push(FieldDifference { field: String::new(), old, new });
        }
    }
    found
}

fn compare(path: &mut Vec<String>, values: [Option<Value>; 2], found: &mut Vec<FieldDifference>) {
    let [old, new] = values.map(|value| value.map(Value::bytes));
    let are_objects =
        values.iter().all(|value| value.is_some_and(|own| own.kind() == Kind::Object));
    if old == new {
        return;
    }
    if !are_objects || path.len() == DEEPEST_FIELD {
        let (old, new) = (old.map(shown), new.map(shown));
        return found.push(FieldDifference { field: shown(path.join(".").as_bytes()), old, new });
    }
    let mut members = BTreeMap::<_, [Option<Value>; 2]>::new();
    for (side, object) in values.into_iter().flatten().enumerate() {
        for (name, value) in object.members() {
            members.entry(name.text().unwrap_or_default()).or_default()[side] = Some(value);
        }
    }
    for (name, values) in members {
        path.push(name.into());
        compare(path, values, found);
        path.pop();
    }
}

#[test]
fn fields_are_compared_by_name_and_at_any_depth() {
    let old = br#"{"a":1,"b":{"c":[1],"d":2},"gone":null}"#;
    let found = differences(old, br#"{"b": {"d":2,"c":[2]}, "a":1, "new":"x"}"#);
    let found: Vec<_> =
        found.iter().map(|each| (&*each.field, each.old.as_deref(), each.new.as_deref())).collect();
    let expected = [
        ("b.c", Some("[1]"), Some("[2]")),
        ("gone", Some("null"), None),
        ("new", None, Some("\"x\"")),
    ];
    assert_eq!(found, expected);
    assert_eq!(differences(br#"{"a":1,"b":2}"#, br#"{"b":2,"a":1}"#), []);
    assert_eq!(differences(b"one", b"two")[0].field, "");
}
