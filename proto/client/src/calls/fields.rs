//! Fields that many requests have.

use std::ffi::OsString;
use std::time::Duration;

use termd_proto::v1;

use crate::text_or_bytes;

pub fn terminal_scope(id: &str) -> v1::Scope {
    v1::Scope { terminals: vec![id.into()], ..Default::default() }
}

pub fn thread_scope(id: &str, descendants: bool) -> v1::Scope {
    v1::Scope { thread_id: Some(id.into()), no_descendants: !descendants, ..Default::default() }
}

/// The API's two fields for an optional folder.
pub fn folder(path: &Option<OsString>) -> (Option<String>, Vec<u8>) {
    let (text, bytes) = path.clone().map(text_or_bytes).unzip();
    (text, bytes.unwrap_or_default())
}

pub fn owner(pid: Option<u32>) -> Option<v1::Holder> {
    pid.map(|pid| v1::Holder { lease_id: None, pid: Some(pid) })
}

pub fn duration(duration: Option<Duration>) -> Option<prost_types::Duration> {
    duration?.try_into().ok()
}
