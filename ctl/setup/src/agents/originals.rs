//! What taking termd's lines out of a file does not bring back by itself: the file's layout, and what was empty in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use termd_client::Result;

use crate::files::{self, Change};
use crate::jsonc;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Original {
    /// The keys of the objects and lists that were empty, as in `hooks.Stop`.
    pub empty: Vec<String>,
    /// The checksum of the text that taking termd out gives. In that, these bytes are to be `replacement`.
    checksum: u32,
    differing: std::ops::Range<usize>,
    replacement: String,
}

impl Original {
    pub fn with_empties_of(text: &str) -> Self {
        let mut empty = Vec::new();
        find_empty(&jsonc::parse(text).unwrap_or_default(), "", &mut empty);
        Self { empty, ..Self::default() }
    }

    pub fn note_difference(&mut self, stripped: &str, text: &str) {
        let same = |(one, other): (char, char)| (one == other).then_some(one.len_utf8());
        let start: usize = stripped.chars().zip(text.chars()).map_while(same).sum();
        let end: usize = stripped[start..].chars().rev().zip(text[start..].chars().rev()).map_while(same).sum();
        self.checksum = crc32fast::hash(stripped.as_bytes());
        (self.differing, self.replacement) = (start..stripped.len() - end, text[start..text.len() - end].into());
    }

    /// The file as it was, unless somebody else has changed it since.
    pub fn restore(&self, stripped: String) -> String {
        match (stripped.get(..self.differing.start), stripped.get(self.differing.end..)) {
            (Some(start), Some(end)) if crc32fast::hash(stripped.as_bytes()) == self.checksum => {
                format!("{start}{}{end}", self.replacement)
            }
            _ => stripped,
        }
    }
}

fn find_empty(value: &Value, prefix: &str, found: &mut Vec<String>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        if inner.as_object().is_some_and(|it| it.is_empty()) || inner.as_array().is_some_and(Vec::is_empty) {
            found.push(format!("{prefix}{key}"));
        } else if prefix.is_empty() {
            find_empty(inner, &format!("{key}."), found);
        }
    }
}

/// The record of each file that existed before termd was added to it.
#[derive(Default)]
pub struct Originals {
    path: PathBuf,
    stored: BTreeMap<String, Original>,
    pub files: BTreeMap<String, Original>,
}

impl Originals {
    pub fn read(home: &Path, agent: &str) -> Result<Self> {
        let path = home.join("integrated").join(format!("{agent}.json"));
        // It only serves tidiness, so a damaged one stands in nobody's way.
        let stored: BTreeMap<_, _> =
            files::read(&path)?.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        Ok(Self { path, files: stored.clone(), stored })
    }

    pub fn change(self) -> Option<Change> {
        let content = (!self.files.is_empty()).then(|| serde_json::json!(self.files).to_string());
        (self.files != self.stored).then(|| Change { is_own: true, ..Change::new(self.path, content) })
    }
}
