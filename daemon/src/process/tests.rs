//! The system calls, against children of the test itself.

use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use termd_core::OsText;
use termd_proto::v1::ErrorReason;

use super::freeze::{self, Attempt};
use super::members::Members;
use super::*;

/// A shell with two children, all killed when this is dropped.
struct Tree(Child, Arc<Mutex<Members>>);

impl Tree {
    fn start() -> Self {
        let shell =
            Command::new("sh").args(["-c", "sleep 600 & sleep 600 & wait"]).stdin(Stdio::null()).spawn().unwrap();
        let search =
            members::Tree { seen: [inspect(shell.id() as i32).unwrap().id].into(), ..members::Tree::default() };
        let tree = Self(shell, Arc::new(Mutex::new(Members::new(&Kernel).with(search))));
        until(|| tree.members().iter().filter(|member| member.name == "sleep").count() == 2);
        tree
    }

    fn members(&self) -> Vec<Process> {
        self.1.lock().list().members
    }

    fn stopped(&self) -> Vec<bool> {
        self.members().iter().map(|member| member.run == Run::Stopped).collect()
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.members().iter().for_each(|member| drop(signal(member.id, libc::SIGKILL)));
        let _ = self.0.wait();
    }
}

fn until(fact: impl Fn() -> bool) {
    let began = Instant::now();
    while !fact() {
        assert!(began.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn a_listing_has_parents_first_and_keeps_orphans_that_it_has_seen() {
    let tree = Tree::start();
    let members = tree.members();
    assert_eq!(members[0].pid(), tree.0.id() as i32);
    signal(members[0].id, libc::SIGKILL).unwrap();
    until(|| tree.members().iter().map(Process::pid).eq(members[1..].iter().map(Process::pid)));
}

#[test]
fn a_process_with_the_same_pid_and_another_start_is_never_signalled() {
    let tree = Tree::start();
    let id = tree.members()[1].id;
    for other in [Identity { start: id.start + 1, ..id }, Identity { boot: id.boot ^ 1, ..id }] {
        assert_eq!(signal(other, libc::SIGKILL).unwrap_err().raw_os_error(), Some(libc::ESRCH));
    }
    assert!(current(id).is_some());
}

#[test]
fn a_thaw_leaves_stopped_what_the_freeze_found_stopped() {
    let tree = Tree::start();
    let job = tree.members()[2].id;
    signal(job, libc::SIGSTOP).unwrap();
    until(|| tree.stopped() == [false, false, true]);

    let (mut attempt, mut suspended) = (Attempt::begin(tree.1.clone(), Duration::from_secs(60)), Vec::new());
    while !attempt.is_over() {
        freeze::advance(std::slice::from_mut(&mut attempt), |_, found| suspended.extend(found));
    }
    assert!(attempt.finish().running.is_empty());
    assert_eq!((tree.stopped(), &suspended[..]), (vec![true; 3], &[job][..]));
    freeze::thaw(&tree.1, &suspended);
    until(|| tree.stopped() == [false, false, true]);
}

#[test]
fn a_signal_is_read_by_name_or_number() {
    for text in ["TERM", "sigterm", " 15 "] {
        assert_eq!(signals::parse(text), Ok(libc::SIGTERM));
    }
    for text in ["", "0", "-9", "TERMINATE", "999"] {
        assert!(signals::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_program_is_found_as_a_shell_would_find_it() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    for (name, text, mode) in [("bare", "echo hi\n", 0o755), ("crlf", "#!/bin/sh\r\n", 0o755), ("plain", "", 0o644)] {
        std::fs::write(folder.path().join(name), text).unwrap();
        std::fs::set_permissions(folder.path().join(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    let resolve = |name: &str| program::resolve(&[name.into()], folder.path(), Some(&OsText::from("/nowhere:.")));
    assert_eq!(resolve("bare").unwrap().path, b"/bin/sh");
    assert!(resolve("crlf").unwrap_err().hint.unwrap().contains("Windows line ends"));
    assert_eq!(resolve("plain").unwrap_err().reason, ErrorReason::CannotExecute);
    assert_eq!(resolve("missing").unwrap_err().reason, ErrorReason::ProgramNotFound);
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_that_has_begun_to_exit_is_not_taken_for_one_with_no_environment() {
    let mut child = Command::new("/bin/cat").env_clear().stdin(Stdio::piped()).spawn().unwrap();
    let pid = child.id() as i32;
    until(|| system::environment(pid) == Some(Vec::new()));
    drop(child.stdin.take());
    until(|| inspect(pid).unwrap().run == Run::Dead);
    assert_eq!(system::environment(pid), None);
    child.wait().unwrap();
}
