//! Which thread makes a tool call, passed from the hook to the MCP server.
//!
//! An agent may name the session to its MCP server once, at the start. After `/clear`, and in a subagent, that is
//! the wrong thread. Only the hook learns the right one, and both learn the call's id: a file by that name joins them.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use termd_proto::Paths;

/// A call that the user refused leaves its file behind. Files are kept this long, since a call may await permission.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 86_400);

fn folder(paths: &Paths) -> PathBuf {
    paths.home.join("calls")
}

fn file(paths: &Paths, call: &str) -> Option<PathBuf> {
    let is_name =
        (1..=200).contains(&call.len()) && call.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
    is_name.then(|| folder(paths).join(call))
}

pub fn announce(paths: &Paths, call: &str, thread: &str) -> io::Result<()> {
    let Some(file) = file(paths, call) else { return Ok(()) };
    match fs::create_dir(folder(paths)) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => fs::write(file, thread)?,
    }
    for entry in fs::read_dir(folder(paths))?.flatten() {
        let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > ABANDONED_AFTER) {
            // Another hook may have been quicker.
            fs::remove_file(entry.path()).ok();
        }
    }
    Ok(())
}

/// The thread that was announced for this call, once.
pub fn claim(paths: &Paths, call: &str) -> Option<String> {
    let file = file(paths, call)?;
    let thread = fs::read_to_string(&file).ok();
    fs::remove_file(file).ok();
    thread
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn instance() -> (tempfile::TempDir, Paths) {
        let home = tempfile::tempdir().unwrap();
        let paths = Paths { home: home.path().into(), socket: PathBuf::new(), config: PathBuf::new() };
        (home, paths)
    }

    #[test]
    fn a_call_id_cannot_name_a_file_outside_the_folder() {
        let (home, paths) = instance();
        fs::write(home.path().join("other"), "kept").unwrap();
        announce(&paths, "toolu_1", "thread").unwrap();
        announce(&paths, "../other", "thread").unwrap();
        assert_eq!(claim(&paths, "../other"), None);
        assert_eq!(fs::read_to_string(home.path().join("other")).unwrap(), "kept");
    }

    #[test]
    fn claimed_and_abandoned_calls_leave_no_file() {
        let (_home, paths) = instance();
        announce(&paths, "refused", "a").unwrap();
        let refused = fs::File::open(folder(&paths).join("refused")).unwrap();
        refused.set_modified(SystemTime::now() - 2 * ABANDONED_AFTER).unwrap();
        announce(&paths, "made", "b").unwrap();
        assert_eq!(claim(&paths, "made").as_deref(), Some("b"));
        assert_eq!(fs::read_dir(folder(&paths)).unwrap().count(), 0);
    }
}
