//! A log as lines of plain text: for `logs`, for waits and for previews.

pub mod merge;
pub mod pattern;
pub mod plain;
pub mod reader;
pub mod recent;
mod rows;
mod sieve;
pub mod transcript;

#[cfg(test)]
mod transcript_tests;
