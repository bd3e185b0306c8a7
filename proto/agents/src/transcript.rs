//! Reading the end of a turn from an agent's own record of its chat.

use serde_json::Value;

use crate::{LineRule, Match, Transcript, at};

#[derive(Debug, PartialEq)]
pub enum Ending {
    Interrupted,
    Failed(String),
    /// Something has gone wrong, which may or may not end the turn.
    Trouble(String),
}

impl Transcript {
    /// What the first line that tells of an end says, or else the last that tells of trouble. Lines that are no JSON are passed over.
    pub fn ending_in(&self, lines: &[u8]) -> Option<Ending> {
        let records = lines.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        let mut trouble = None;
        for ending in records.filter_map(|record: Value| self.lines.iter().find_map(|rule| rule.read(&record))) {
            match ending {
                Ending::Trouble(_) => trouble = Some(ending),
                _ => return Some(ending),
            }
        }
        trouble
    }
}

impl LineRule {
    fn read(&self, record: &Value) -> Option<Ending> {
        let has = |field: &Match| at(record, &field.name).as_str().is_some_and(|value| field.accepts(value));
        let fits = self.when.iter().all(has) && self.unless.as_ref().is_none_or(|path| at(record, path).is_null());
        let reason = |path| at(record, path).as_str().unwrap_or_default().into();
        fits.then(|| match &self.failure {
            Some(path) if self.only_explains => Ending::Trouble(reason(path)),
            Some(path) => Ending::Failed(reason(path)),
            None => Ending::Interrupted,
        })
    }
}
