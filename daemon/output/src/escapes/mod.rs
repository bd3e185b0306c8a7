//! Escape sequences, and all that can be known from them without a screen.

pub mod filter;
pub mod keys;
pub mod modes;
pub mod queries;
pub mod tokens;
