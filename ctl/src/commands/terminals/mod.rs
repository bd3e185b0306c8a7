//! Commands that start, change, end or forget terminals.

pub mod kill_tree;
pub mod prune;
pub mod restart;
pub mod rm;
pub mod run;
pub mod set;
pub mod signal;
pub mod stop;
