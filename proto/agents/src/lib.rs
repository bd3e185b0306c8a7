//! What termd knows of each coding agent. An agent is a [`Profile`], and no other crate knows its name.

mod abridge;
mod catalog;
mod environment;
mod event;
mod profile;
mod programs;
#[cfg(test)]
mod recordings;
mod rules;
mod tag;
mod template;
#[cfg(test)]
mod tests;
mod transcript;
pub mod wrapper;

#[cfg(feature = "fuzz")]
pub use catalog::check_profile;
pub use catalog::{
    Fault, agents_variables, all, faults, last_usable, profile, reload, thread_variables, usable, use_folder,
};
pub use environment::{Marks, value_of};
#[cfg(feature = "fuzz")]
pub use event::check_hook_input;
pub use event::{Event, at};
pub use profile::*;
pub use programs::{Program, SHELLS, SYSTEM, SharedPrograms, never_adopt_by_default};
pub use rules::PLUGIN_COMMAND;
pub use tag::Tag;
pub use template::Template;
pub use transcript::Ending;

/// Whether a text fits a pattern in which `*` stands for any text.
pub fn matches(pattern: &str, text: &str) -> bool {
    wildmatch::WildMatch::new(pattern).matches(text)
}
