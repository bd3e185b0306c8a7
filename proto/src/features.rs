//! What `GetStatus` lists: the things that a daemon can do and 0.1 could not. Each name keeps its meaning for good.

/// `TerminalService.Resolve`.
pub const RESOLVE: &str = "resolve";

pub const ALL: [&str; 1] = [RESOLVE];
