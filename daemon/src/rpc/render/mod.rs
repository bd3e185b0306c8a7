//! From the rooms' answers to the API's messages.

mod interventions;
mod streams;
mod terminals;
mod threads;

use std::fmt::Display;

use termd_proto::v1;

use crate::model::page::Paged;
use crate::model::time::Moment;

impl From<Moment> for prost_types::Timestamp {
    fn from(Moment(millis): Moment) -> Self {
        Self { seconds: millis.div_euclid(1000), nanos: millis.rem_euclid(1000) as i32 * 1_000_000 }
    }
}

pub fn all<T, W: From<T>>(items: impl IntoIterator<Item = T>) -> Vec<W> {
    items.into_iter().map(W::from).collect()
}

pub fn ids(ids: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    ids.into_iter().map(|id| id.to_string()).collect()
}

/// The items, and the token of the next page.
pub fn page<T, W: From<T>>(page: Paged<T>) -> (Vec<W>, Option<String>) {
    (all(page.items), page.next.map(|after| after.to_string()))
}

pub fn pauses(pauses: impl IntoIterator<Item = std::sync::Arc<crate::model::pause::Pause>>) -> Vec<v1::Pause> {
    pauses.into_iter().map(|pause| v1::Pause::from(&*pause)).collect()
}
