//! termctl when its surroundings misbehave: a stuck daemon, odd files, another user, a reader that leaves.

use std::io::Write;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::*;

/// Starts the hook of a tool call by a new subagent of thread `s`. What it says goes to `$D/said`.
fn tool_call(w: &World, flags: &str) -> Background {
    let event = json!({"hook_event_name": "PreToolUse", "session_id": "s", "agent_id": "a", "tool_name": "Bash"});
    let said = std::fs::File::create(w.dir.join("said")).unwrap();
    let mut command = w.command(&format!("hook claude {flags}"));
    let mut hook = Background(command.stdin(std::process::Stdio::piped()).stderr(said).spawn().unwrap());
    hook.0.stdin.take().unwrap().write_all(event.to_string().as_bytes()).unwrap();
    hook
}

/// A daemon that is suspended until this is dropped.
struct Suspended(i32);

fn suspend_daemon(w: &World) -> Suspended {
    let pid = w.daemon();
    procs::signal(pid, Signal::SIGSTOP);
    until("the daemon to be suspended", || procs::is_frozen(pid));
    Suspended(pid)
}

impl Drop for Suspended {
    fn drop(&mut self) {
        procs::signal(self.0, Signal::SIGCONT);
    }
}

#[test]
fn a_paused_threads_tool_call_waits_out_a_stuck_daemon_and_then_the_pause() {
    let w = World::new();
    w.ok("thread new s");
    let token = w.ok("pause --thread s");
    w.write("state/paused", "");
    let suspended = suspend_daemon(&w);
    let mut hook = tool_call(&w, "");
    std::thread::sleep(std::time::Duration::from_secs(4));
    assert!(hook.is_waiting());
    drop(suspended);
    assert!(hook.is_waiting());
    w.ok(&format!("resume {token}"));
    assert_eq!(hook.code(), 0);
}

#[test]
fn a_stuck_daemon_denies_a_tool_call_only_while_a_pause_is_in_force() {
    let w = World::new();
    w.ok("thread new s");
    let _suspended = suspend_daemon(&w);
    assert_eq!(tool_call(&w, "").code(), 0);
    w.write("state/paused", "");
    assert_eq!(tool_call(&w, "--deny-after 1s").code(), 2);
    assert!(w.read("said").contains("the daemon does not respond"), "{}", w.read("said"));
}

#[test]
fn a_daemon_that_cannot_start_lets_a_tool_call_go_once_no_pause_is_in_force() {
    let w = World::with_config("grace = [");
    w.write("state/paused", "");
    assert_eq!(tool_call(&w, "--deny-after 100ms").code(), 2);
    assert!(w.read("said").contains("config.toml"), "{}", w.read("said"));
    let mut hook = tool_call(&w, "");
    assert!(hook.is_waiting());
    std::fs::remove_file(w.dir.join("state/paused")).unwrap();
    assert_eq!(hook.code(), 0);
}

#[test]
fn another_threads_pause_delays_no_tool_call_even_if_the_daemon_must_be_started() {
    let w = World::new();
    w.ok("thread new other");
    w.ok("pause --thread other");
    w.write("state/paused", "");
    w.crash();
    assert_eq!(tool_call(&w, "").code(), 0);
}
