//! Commands that hold work still and release it.

pub mod gate;
pub mod pause;
pub mod pauses;
pub mod resume;
