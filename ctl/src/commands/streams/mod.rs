//! Commands for a terminal's input, output and screen.

pub mod attach;
pub mod logs;
pub mod resize;
pub mod screen;
pub mod send;
pub mod wait;
