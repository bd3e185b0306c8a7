//! What a terminal printed: the log, its plain text, its screen, and the queries in it.

mod corrections;
pub mod filter;
mod grids;
pub mod history;
pub mod keys;
pub mod log;
pub mod marks;
pub mod merge;
pub mod mirror;
pub mod modes;
mod paint;
pub mod plain;
pub mod queries;
pub mod reader;
pub mod recent;
pub mod replay;
mod rows;
pub mod screen;
pub mod screens;
mod sieve;
pub mod times;
pub mod tokens;
pub mod transcript;
mod work;

#[cfg(test)]
mod floods;
#[cfg(any(test, feature = "fuzz"))]
pub mod invariants;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod transcripts;
