//! What a terminal printed: the log, its plain text, its screen, and the queries in it.

mod grids;
pub mod keys;
pub mod log;
pub mod marks;
pub mod mirror;
pub mod modes;
mod paint;
pub mod plain;
pub mod queries;
pub mod replay;
pub mod screen;
pub mod screens;
pub mod tokens;
mod work;

#[cfg(test)]
mod floods;
#[cfg(any(test, feature = "fuzz"))]
pub mod invariants;
#[cfg(test)]
mod properties;
