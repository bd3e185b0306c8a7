//! JSON objects with blanks in their texts.

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Debug, Default, Deserialize)]
pub struct Template(pub Map<String, Value>);

impl Template {
    /// The object with `text` in place of the blank. It stays a JSON string, whatever it holds.
    pub fn fill(&self, blank: &str, text: &str) -> Map<String, Value> {
        fill_object(&self.0, blank, text)
    }

    /// The text goes in last, so that nothing in it is taken for a blank.
    pub fn reply(&self, event: &str, text: &str) -> Map<String, Value> {
        fill_object(&self.fill("{event}", event), "{text}", text)
    }
}

fn fill_object(object: &Map<String, Value>, blank: &str, text: &str) -> Map<String, Value> {
    object.iter().map(|(key, value)| (key.clone(), fill(value, blank, text))).collect()
}

fn fill(value: &Value, blank: &str, text: &str) -> Value {
    match value {
        Value::String(string) => string.replace(blank, text).into(),
        Value::Array(items) => items.iter().map(|item| fill(item, blank, text)).collect(),
        Value::Object(object) => fill_object(object, blank, text).into(),
        other => other.clone(),
    }
}
