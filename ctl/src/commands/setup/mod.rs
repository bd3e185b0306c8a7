//! Commands that install, run and check termd itself.

pub mod completions;
pub mod daemon;
pub mod doctor;
pub mod integrate;
pub mod manpages;
pub mod service;
