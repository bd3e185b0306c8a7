//! What a terminal printed, and the ways to read it. Imports point one way: text → screen → (escapes, log).

pub mod escapes;
pub mod log;
pub mod screen;
pub mod text;

#[cfg(any(test, feature = "fuzz"))]
pub mod invariants;
#[cfg(test)]
mod properties;
