//! Editing a user's JSON file in place. What is not edited keeps its text: numbers, escapes, comments and line ends.
//!
//! An error is a phrase that says what is wrong with the file.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

/// JSON with comments and trailing commas. Anything looser is a mistake that the file's own program would reject.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// The text after `change` has edited its top-level object. A blank text counts as an empty object.
pub fn edit(text: &str, change: impl FnOnce(&CstObject) -> Result<(), String>) -> Result<String, String> {
    let (mark, body) = crate::files::split_mark(text);
    let document = CstRootNode::parse(body, &SYNTAX).map_err(|error| error.to_string())?;
    let root = document.object_value_or_create().ok_or("it is not a JSON object")?;
    let before = document.to_string();
    change(&root)?;
    let after = document.to_string();
    Ok(if after == before { text.into() } else { format!("{mark}{after}") })
}

/// Where an agent has cut a text in its file, half of a surrogate pair may be left, which the parser would refuse. So
/// while such a file is read, each such escape is one of a noncharacter instead.
pub fn without_surrogates(text: &str) -> String {
    text.replace(r"\ud", r"\uFDD0d")
}

pub fn with_surrogates(text: &str) -> String {
    text.replace(r"\uFDD0d", r"\ud")
}

/// The top-level object, to read.
pub fn parse(text: &str) -> Result<Value, String> {
    let mut value = None;
    edit(text, |root| {
        value = root.to_serde_value();
        Ok(())
    })?;
    Ok(value.unwrap_or_default())
}

/// Of two properties with one name, JSON readers take the last.
pub fn property(object: &CstObject, key: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(key))
}

pub fn value(object: &CstObject, key: &str) -> Option<Value> {
    property(object, key)?.to_serde_value()
}

/// The property, which is added with this value if it is missing.
pub fn property_or(object: &CstObject, key: &str, default: Value) -> CstObjectProp {
    property(object, key).unwrap_or_else(|| object.append(key, input(default)))
}

/// The object under this key, which is added if it is missing.
pub fn object(parent: &CstObject, key: &str) -> Result<CstObject, String> {
    let found = property_or(parent, key, Value::Object(Default::default()));
    found.object_value().ok_or(format!("{} is not an object", path(&found)))
}

/// The list under this key, which is added if it is missing.
pub fn array(parent: &CstObject, key: &str) -> Result<CstArray, String> {
    let found = property_or(parent, key, Value::Array(Vec::new()));
    found.array_value().ok_or(format!("{} is not a list", path(&found)))
}

/// Sets a property, unless it has that value already.
pub fn set(object: &CstObject, key: &str, value: Value) {
    let found = property_or(object, key, value.clone());
    if found.to_serde_value().as_ref() != Some(&value) {
        found.set_value(input(value));
    }
}

pub fn push(array: &CstArray, value: Value) {
    array.append(input(value));
}

/// Removes a list's element or a property, and then each property above it that this leaves with nothing in it.
pub fn remove(node: CstNode) {
    remove_keeping(node, &[]);
}

/// As `remove`, but the properties with these keys, such as `hooks.Stop`, stay.
pub fn remove_keeping(node: CstNode, kept: &[String]) {
    let container = node.parent();
    node.remove();
    if let Some(container) = container
        && container.children_exclude_trivia_and_tokens().is_empty()
        && !container.children().iter().any(CstNode::is_comment)
        && let Some(property) = container.parent().and_then(|parent| CstNode::from(parent).as_object_prop())
    {
        match property.to_serde_value().filter(|_| kept.contains(&path(&property))) {
            Some(empty) => property.set_value(input(empty)),
            None => remove_keeping(property.into(), kept),
        }
    }
}

/// The keys that lead to a property, as in `hooks.Stop`.
fn path(property: &CstObjectProp) -> String {
    let above = property.ancestors().filter_map(|node| node.as_object_prop());
    let mut keys: Vec<_> = [property.clone()].into_iter().chain(above).filter_map(|it| it.decoded_name()).collect();
    keys.reverse();
    keys.join(".")
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(map) => CstInputValue::Object(map.into_iter().map(|(key, item)| (key, input(item))).collect()),
    }
}
