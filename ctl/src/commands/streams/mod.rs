//! Commands for a terminal's input, output and screen.

pub mod attach;
pub mod editor_shell;
pub mod logs;
pub mod resize;
mod resolve;
pub mod screen;
pub mod send;
pub mod wait;
