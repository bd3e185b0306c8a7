//! What takes over the user's terminal: the board of `termctl top`, the tab strip of `termctl ui`, and what they share.

pub mod board;
mod dialog;
pub mod keys;
mod operations;
mod strip;
pub mod tty;

pub use strip::Ui;
