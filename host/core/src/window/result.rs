//! A window's result: the key's fields, the bounds, and then what the window has computed.

use plimsoll_json::{self as json, Value};

use crate::TimeFormat;
use crate::window::Window;

pub const BOUND_NAMES: [&str; 2] = ["window_start", "window_end"];

/// The fields that every result starts with.
#[derive(Clone, Debug)]
pub struct ResultShape {
    /// With several, the key is an array of their values. One called `window_start` stands in for the window's own.
    pub key_names: Vec<String>,
    pub time_format: TimeFormat,
}

pub struct ResultWriter {
    shape: ResultShape,
    key_labels: Vec<Vec<u8>>,
    /// Windows that fire together share their bounds, so these are formatted once.
    bounds: (Option<Window>, Vec<u8>),
    result: Vec<u8>,
}

/// `"name":`
pub(super) fn label(name: &str) -> Vec<u8> {
    let mut label = Vec::new();
    json::write_string(&mut label, name);
    label.push(b':');
    label
}

impl ResultWriter {
    pub fn new(shape: ResultShape) -> Self {
        let key_labels = shape.key_names.iter().map(|name| label(name)).collect();
        Self { shape, key_labels, bounds: (None, Vec::new()), result: Vec::new() }
    }

    /// An object that is still open. Each further member starts with a comma.
    pub(super) fn begin(&mut self, key: &[u8], window: Window) -> &mut Vec<u8> {
        self.result.clear();
        self.result.push(b'{');
        self.write_key(key);
        self.write_bounds(window);
        &mut self.result
    }

    /// The result for what a guest has computed: an object's members, or anything else under
    /// `result`. The error is why there can be none.
    pub fn with_computed(
        &mut self,
        key: &[u8],
        window: Window,
        computed: &[u8],
    ) -> Result<&[u8], String> {
        self.begin(key, window);
        match Value::parse_object(computed) {
            Ok(object) => {
                for (name, value) in object.members() {
                    self.begin_member(&name.text().unwrap_or_default())?;
                    json::write_on_one_line(&mut self.result, value);
                }
            }
            Err(_) => {
                self.begin_member("result")?;
                json::write_embedded(&mut self.result, computed);
            }
        }
        self.result.push(b'}');
        Ok(&self.result)
    }

    fn begin_member(&mut self, name: &str) -> Result<(), String> {
        if BOUND_NAMES.contains(&name) || self.shape.key_names.iter().any(|key| key == name) {
            return Err(format!(
                "the window's result already has a field called `{name}`; leave it out of the guest's, or rename it"
            ));
        }
        self.result.push(b',');
        json::write_string(&mut self.result, name);
        self.result.push(b':');
        Ok(())
    }

    fn write_key(&mut self, key: &[u8]) {
        let mut write = |label: &[u8], value: &[u8]| {
            self.result.extend_from_slice(label);
            self.result.extend_from_slice(value);
            self.result.push(b',');
        };
        match &self.key_labels[..] {
            [label] => write(label, key),
            labels => {
                let parts = Value::parse(key).unwrap_or(Value::NULL).elements();
                labels.iter().zip(parts).for_each(|(label, part)| write(label, part.bytes()));
            }
        }
    }

    fn write_bounds(&mut self, window: Window) {
        let (formatted, text) = &mut self.bounds;
        if formatted.replace(window) != Some(window) {
            text.clear();
            if !self.shape.key_names.iter().any(|name| name == BOUND_NAMES[0]) {
                text.extend_from_slice(b"\"window_start\":");
                self.shape.time_format.write(text, window.start);
                text.push(b',');
            }
            text.extend_from_slice(b"\"window_end\":");
            self.shape.time_format.write(text, window.end);
        }
        self.result.extend_from_slice(text);
    }
}
