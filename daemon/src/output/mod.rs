//! What a terminal printed: the log, its plain text, its screen, and the questions in it.

pub mod keys;
pub mod log;
pub mod marks;
pub mod modes;
mod paint;
pub mod plain;
pub mod queries;
pub mod replay;
pub mod screen;
pub mod tokens;

#[cfg(any(test, feature = "fuzz"))]
pub mod invariants;
#[cfg(test)]
mod properties;
