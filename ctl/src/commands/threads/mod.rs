//! Commands for threads, their turns and their questions.

pub mod answer;
pub mod ask;
pub mod thread;
pub mod turn;
