//! Commands that report what runs, who owns it and what has happened.

pub mod audit;
pub mod events;
pub mod ls;
pub mod show;
pub mod strays;
pub mod tabs;
pub mod top;
pub mod who;
