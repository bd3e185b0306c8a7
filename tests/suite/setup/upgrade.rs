//! Today's termctl meets the daemon of the previous release.

use std::io::Write;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use serde_json::json;

use super::release::{assert_daemon_is_beside, old_binaries, old_world};
use crate::harness::*;
use crate::isolated;

/// A world with an old daemon and today's termctl, and a terminal of that daemon.
fn outdated() -> Option<(World, String)> {
    let mut w = old_world()?;
    let id = w.idle("--label job=7");
    w.termctl = TERMCTL.into();
    Some((w, id))
}

#[track_caller]
fn assert_untouched(w: &World, daemon: i32) {
    assert_eq!((w.daemon(), w.naps().len()), (daemon, 1));
}

#[test]
fn the_first_command_upgrades_the_daemon_says_so_once_and_goes_on() {
    let Some((w, id)) = outdated() else { return };
    let (old, nap) = (w.daemon(), w.until_naps(1));
    let done = w.exits(0, "ls -q");
    assert_eq!((done.out.trim(), done.err.lines().count()), (&*id, 1), "{done:?}");
    assert!(done.err.contains(termd_proto::VERSION), "{done:?}");
    assert_daemon_is_beside(&w, Path::new(TERMCTL));
    assert!(procs::is_gone(old));
    assert_eq!(w.naps()[0].pid, nap[0].pid);
    assert_eq!(w.exits(0, "ls -q").err, "");
}

#[test]
fn many_clients_at_once_upgrade_it_and_each_call_is_made_once() {
    let Some((w, _)) = outdated() else { return };
    let mut clients: Vec<_> = (0..8).map(|_| w.background("run -- true")).collect();
    assert_eq!(clients.iter_mut().map(Background::code).collect::<Vec<_>>(), [0; 8]);
    assert_eq!(w.ok("ls -aq").lines().count(), 1 + 8);
    assert_daemon_is_beside(&w, Path::new(TERMCTL));
}

#[test]
fn status_doctor_completions_and_daemon_stop_restart_nothing() {
    let Some((w, id)) = outdated() else { return };
    let old = w.daemon();
    assert!(w.ok("doctor").contains("termctl daemon restart"));
    let offered = w.shell("TERMCTL_COMPLETE=fish termctl -- termctl logs ''").out;
    assert!(offered.contains(&id), "{offered}");
    assert_untouched(&w, old);
    w.ok("daemon stop");
    w.fails(7, "daemon status");
}

#[test]
fn with_autostart_off_or_a_wrong_setting_the_old_daemon_is_left_alone() {
    let Some((mut w, _)) = outdated() else { return };
    let old = w.daemon();
    w.env.insert("TERMD_AUTOSTART", "0".into());
    assert!(w.fails(6, "stop --all").contains("TERMD_AUTOSTART"));
    w.env.remove("TERMD_AUTOSTART");
    w.write("state/config.toml", "grace = 'soon'");
    assert!(w.fails(2, "stop --all").contains("line 1"));
    w.write("state/config.toml", "");
    assert_untouched(&w, old);
}

#[test]
fn it_is_not_restarted_where_the_program_that_would_start_is_as_old() {
    let Some((mut w, _)) = outdated() else { return };
    let old = w.daemon();
    let programs = old_binaries().unwrap();
    w.shell(&format!("mkdir $D/bin; cp {TERMCTL} $D/bin; ln -s {}/termd* $D/bin", programs.display()));
    w.termctl = w.dir.join("bin/termctl");
    assert!(w.fails(6, "stop --all").contains("bin/termd, which would take its place"));
    w.termctl = TERMCTL.into();
    assert_untouched(&w, old);
}

#[test]
fn a_daemon_behind_a_forwarded_socket_is_left_alone() {
    let Some((mut w, _)) = outdated() else { return };
    let (old, socket) = (w.daemon(), w.dir.join("state/termd.sock"));
    let listener = UnixListener::bind(w.dir.join("forwarded")).unwrap();
    std::thread::spawn(move || {
        for near in listener.incoming().map(Result::unwrap) {
            let far = UnixStream::connect(&socket).unwrap();
            for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(std::net::Shutdown::Both)));
            }
        }
    });
    w.env.insert("TERMD_SOCKET", w.dir.join("forwarded").into());
    assert!(w.fails(6, "stop --all").contains("another machine"));
    w.env.remove("TERMD_SOCKET");
    assert_untouched(&w, old);
}

#[test]
fn a_caller_in_another_pid_namespace_leaves_it_alone() {
    isolated(|_| {
        let Some((w, _)) = outdated() else { return };
        let old = w.daemon();
        assert_eq!(w.shell("unshare --pid --fork --mount-proc termctl stop --all").code, 6);
        assert_untouched(&w, old);
    });
}

#[test]
fn a_hook_that_cannot_upgrade_it_holds_a_call_only_while_a_pause_is_in_force() {
    isolated(|_| {
        let Some(mut w) = old_world() else { return };
        w.ok("thread new chat");
        let pause = w.ok("pause --thread chat");
        let old_termctl = std::mem::replace(&mut w.termctl, TERMCTL.into());
        w.env.insert("TERMD_AUTOSTART", "0".into());
        let call = |w: &World| {
            let mut hook = w.background("hook claude --deny-after 1s");
            let event = json!({"hook_event_name": "PreToolUse", "session_id": "chat", "tool_name": "Read"});
            write!(hook.0.stdin.take().unwrap(), "{event}").unwrap();
            hook.code()
        };
        assert_eq!(call(&w), 2);
        assert_eq!(w.shell(&format!("{} resume {pause}", old_termctl.display())).code, 0);
        assert_eq!(call(&w), 0);
    });
}
