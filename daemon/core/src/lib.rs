//! Data and rules, with no I/O and no clock. What derives `Serialize` here is stored, so it gains optional fields only.

pub mod adoption;
pub mod audit;
pub mod chat;
pub mod checkout;
mod columns;
pub mod filter;
pub mod freeze;
pub mod ids;
pub mod jobs;
pub mod kind;
pub mod offset;
pub mod options;
pub mod outcome;
pub mod page;
pub mod pause;
pub mod rerun;
pub mod stop;
pub mod tabs;
pub mod terminal;
pub mod thread;
pub mod time;
pub mod told_output;
pub mod turn;
pub mod usage;
pub mod views;
pub mod window;

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use ids::LeaseId;

pub use termd_proto::{digest, limits};

/// A path or an argument, which need not be UTF-8. Stored as a string where it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(from = "StoredText")]
pub struct OsText(pub Vec<u8>);

#[derive(Deserialize)]
#[serde(untagged)]
enum StoredText {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<StoredText> for OsText {
    fn from(stored: StoredText) -> Self {
        match stored {
            StoredText::Text(text) => Self(text.into_bytes()),
            StoredText::Bytes(bytes) => Self(bytes),
        }
    }
}

impl Serialize for OsText {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(&self.0) {
            Ok(text) => text.serialize(out),
            Err(_) => self.0.serialize(out),
        }
    }
}

impl OsText {
    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    /// As a word of a command in a hint.
    pub fn quoted(&self) -> String {
        termd_proto::text::shell_word(&self.lossy())
    }

    pub fn lossy(&self) -> String {
        // The strict check is several times quicker, and nearly all text passes it.
        str::from_utf8(&self.0).map_or_else(|_| String::from_utf8_lossy(&self.0).into_owned(), str::to_owned)
    }
}

impl From<PathBuf> for OsText {
    fn from(path: PathBuf) -> Self {
        Self(OsString::from(path).into_vec())
    }
}

impl From<&str> for OsText {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for OsText {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&termd_proto::text::fit(&self.lossy(), 300))
    }
}

/// One process and no other, whatever becomes of its pid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// A digest of the boot id.
    pub boot: u64,
    pub pid: i32,
    /// The start time, in the kernel's own unit.
    pub start: u64,
}

impl Identity {
    /// Orders processes by when they started. The pid only breaks ties: pids wrap, so it proves nothing.
    pub fn birth(self) -> (u64, i32) {
        (self.start, self.pid)
    }
}

/// Something whose end also ends the terminals, pauses, turns and questions tied to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Lease(LeaseId),
    Process(Identity),
}
