//! From the rooms' answers to the API's messages.

mod board;
mod interventions;
mod streams;
mod terminals;
mod threads;

use std::fmt::Display;

use termd_core::page::Paged;
use termd_core::time::Moment;
use termd_proto::v1;

/// A message, or a field of one, that shows a `T`. `From` cannot say that here, as both types are other crates'.
pub trait Shows<T> {
    fn of(value: T) -> Self;
}

/// What `Into` is to `From`.
pub trait Render<W> {
    fn render(self) -> W;
}

impl<T, W: Shows<T>> Render<W> for T {
    fn render(self) -> W {
        W::of(self)
    }
}

impl<T> Shows<T> for T {
    fn of(value: T) -> Self {
        value
    }
}

impl Shows<u16> for u32 {
    fn of(port: u16) -> Self {
        port.into()
    }
}

impl Shows<Moment> for prost_types::Timestamp {
    fn of(Moment(millis): Moment) -> Self {
        Self { seconds: millis.div_euclid(1000), nanos: millis.rem_euclid(1000) as i32 * 1_000_000 }
    }
}

pub fn all<T, W: Shows<T>>(items: impl IntoIterator<Item = T>) -> Vec<W> {
    items.into_iter().map(W::of).collect()
}

pub fn ids(ids: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    ids.into_iter().map(|id| id.to_string()).collect()
}

/// The items, and the token of the next page.
pub fn page<T, W: Shows<T>>(page: Paged<T>) -> (Vec<W>, Option<String>) {
    (all(page.items), page.next.map(|after| after.to_string()))
}

pub fn pauses(pauses: impl IntoIterator<Item = std::sync::Arc<termd_core::pause::Pause>>) -> Vec<v1::Pause> {
    pauses.into_iter().map(|pause| v1::Pause::of(&*pause)).collect()
}
