//! Commands that run termd itself, and that make its completions and man pages.

pub mod completions;
pub mod daemon;
pub mod manpages;
