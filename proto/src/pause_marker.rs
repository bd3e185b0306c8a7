//! The file from which a hook learns whether its thread is paused, when the daemon does not answer.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PauseMarker {
    pub pauses: Vec<MarkedPause>,
    /// The live agents' threads when it was written. Any other is judged by its folder.
    pub known_threads: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct MarkedPause {
    /// In milliseconds since 1970.
    pub expires_at: Option<i64>,
    pub owner_pid: Option<i32>,
    pub threads: Vec<String>,
    pub folders: Vec<PathBuf>,
}

/// Who asks.
pub struct Asker<'a> {
    /// The thread and its parent.
    pub threads: &'a [&'a str],
    pub cwd: &'a Path,
}

impl PauseMarker {
    pub fn holds(&self, asker: &Asker<'_>, now: i64, is_alive: impl Fn(i32) -> bool) -> bool {
        let is_among = |threads: &[String]| threads.iter().any(|id| asker.threads.contains(&id.as_str()));
        let is_in_force = |pause: &&MarkedPause| {
            pause.expires_at.is_none_or(|end| now < end) && pause.owner_pid.is_none_or(&is_alive)
        };
        let is_known = is_among(&self.known_threads);
        let covers = |pause: &MarkedPause| {
            is_among(&pause.threads) || !is_known && pause.folders.iter().any(|folder| asker.cwd.starts_with(folder))
        };
        self.pauses.iter().filter(is_in_force).any(covers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pause_in_force_holds_and_only_whom_it_covers() {
        let pause = MarkedPause {
            expires_at: Some(10),
            owner_pid: Some(7),
            threads: vec!["held".into()],
            folders: vec!["/shop".into()],
        };
        let marker = PauseMarker { pauses: vec![pause], known_threads: vec!["held".into(), "free".into()] };
        let holds =
            |threads, cwd, now, is_alive| marker.holds(&Asker { threads, cwd: Path::new(cwd) }, now, |_| is_alive);
        assert!(holds(&["new subagent", "held"], "/blog", 9, true) && holds(&["new"], "/shop/src", 9, true));
        assert!(!holds(&["held"], "/shop", 10, true) && !holds(&["held"], "/shop", 9, false));
        assert!(!holds(&["free"], "/shop/worktree", 9, true) && !holds(&["new"], "/shopping", 9, true));
    }
}
