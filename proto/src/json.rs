//! How enums and times appear in JSON and in listings.

use std::fmt::Debug;

use prost_types::Timestamp;
use serde::{Serialize, Serializer};

/// An enum value in lower case with no prefix: `StopResult::AlreadyEnded` is `already_ended`.
pub fn word(value: impl Debug) -> String {
    let mut word = String::new();
    for letter in format!("{value:?}").chars() {
        if letter.is_ascii_uppercase() && !word.is_empty() {
            word.push('_');
        }
        word.push(letter.to_ascii_lowercase());
    }
    word
}

/// A time in RFC 3339.
pub fn rfc3339(time: &Timestamp) -> Option<String> {
    jiff::Timestamp::new(time.seconds, time.nanos).ok().map(|time| format!("{time:.3}"))
}

pub(crate) fn enumeration<E: TryFrom<i32> + Debug, S: Serializer>(value: &i32, out: S) -> Result<S::Ok, S::Error> {
    // A newer daemon may send a value that this release has no word for.
    (*value != 0).then(|| E::try_from(*value).map_or_else(|_| "unknown".into(), word)).serialize(out)
}

pub(crate) fn timestamp<S: Serializer>(value: &Option<Timestamp>, out: S) -> Result<S::Ok, S::Error> {
    value.as_ref().and_then(rfc3339).serialize(out)
}
