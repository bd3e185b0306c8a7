//! Where terminals come from. termd starts a *kept* one under a keeper, and finds an *adopted* one that an agent started.
//!
//! An origin gives a terminal its [parts](super::state::Parts) and sees it end. No other room tells the two apart.

pub mod adopted;
mod end;
pub mod kept;

pub use end::forget;
