//! Starting, choosing, changing, pausing and stopping terminals.

mod amend;
mod filters;
mod hints;
mod pause;
mod pause_model;
mod rerun;
mod restart;
mod selecting;
mod services;
mod start;
mod stop;
mod stop_order;
mod succession;
mod worktrees;
