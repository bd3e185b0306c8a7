//! Where a daemon may be started, and what it takes from whoever starts it.

use crate::harness::{Background, World, each, until};
use crate::{is_linux, isolated};

/// Relays `$D/remote.sock` to the other world's daemon, and notes what is sent in `$D/sent`.
fn forward(w: &mut World, remote: &World) -> Option<Background> {
    remote.ok("daemon start");
    let (listen, connect) =
        (format!("UNIX-LISTEN:{}/remote.sock,fork", w.dir.display()), remote.dir.join("state/termd.sock"));
    let relay =
        w.program("socat").args(["-r", "../sent", &listen, &format!("UNIX-CONNECT:{}", connect.display())]).spawn();
    let Ok(relay) = relay.map(Background) else {
        crate::skip("this test needs socat");
        return None;
    };
    until("the relay listens", || w.has("remote.sock"));
    w.env.insert("TERMD_SOCKET", w.dir.join("remote.sock").into());
    Some(relay)
}

#[test]
fn a_forwarded_socket_gets_no_secret_and_a_dead_one_runs_nothing_here() {
    let (mut w, remote) = (World::new(), World::new());
    let Some(relay) = forward(&mut w, &remote) else { return };
    w.env.insert("SECRET", "hunter2".into());
    let id = w.sh("--env GIVEN=yes --ready-text ]", "echo [$SECRET $GIVEN $TERM $HOME]");
    assert_eq!(remote.ok(&format!("logs {id}")), format!("[ yes xterm-256color {}]", remote.dir.display()));
    w.ok(&format!("restart {id} --update-env"));
    assert_eq!(w.shell("grep -c -a GIVEN $D/sent >/dev/null && ! grep -a hunter2 $D/sent").code, 0);
    w.fails(6, "daemon restart");

    drop(relay);
    w.fails(7, "run -- true");
    w.ok("daemon start");
    w.crash();
    w.ok("run -- true");
}

#[test]
fn the_first_callers_confinement_binds_no_later_terminal() {
    if !is_linux() {
        return;
    }
    let w = World::new();
    let probe = "termctl run --pipe --attach -- sh -c 'ulimit -t; nice; nproc; grep NoNewPrivs /proc/self/status'";
    let free = w.shell(probe).out;
    for confined in ["ulimit -t 20;", "nice", "taskset 1", "setpriv --no-new-privs"] {
        w.ok("daemon stop");
        assert_eq!(w.shell(&format!("{confined} termctl ls")).code, 0);
        assert_eq!(w.shell(probe).out, free, "{confined}");
    }
}

#[test]
fn a_restart_and_a_start_leave_the_namespace_that_the_daemon_was_born_in() {
    let w = World::new();
    if !is_linux() || w.shell("unshare --user --map-current-user --net true").code != 0 {
        return crate::skip("this test needs user namespaces");
    }
    let network = |pid: String| std::fs::read_link(format!("/proc/{pid}/ns/net")).unwrap();
    for command in ["run --name web -- $D/nap 600", "restart web"] {
        w.shell("termctl daemon stop; unshare --user --map-current-user --net termctl daemon start");
        let id = w.ok(command);
        assert_eq!(network(w.terminal(&id)["pid"].to_string()), network("self".into()), "{command}");
    }
}

#[test]
fn the_first_callers_priorities_and_ignored_signals_do_no_harm() {
    if !is_linux() {
        return;
    }
    let w = World::new();
    let first = "ionice -c 3 chrt --batch 0 perl -e '$SIG{CHLD} = q(IGNORE); exec qw(termctl ls)'";
    assert_eq!(w.shell(first).code, 0);
    let said = w.ok("run --pipe --attach -- sh -c 'ionice; chrt -p $$'");
    assert!(!said.contains("idle") && said.contains("SCHED_OTHER"), "{said}");
}

#[test]
fn a_low_limit_on_open_files_is_said() {
    let w = World::new();
    w.shell("ulimit -n 200; termctl ls");
    assert_eq!(w.exits(0, "run --quiet -- true").err.contains("open files"), is_linux());
}

#[test]
fn a_command_that_must_be_more_confined_than_its_caller_is_not_started_in_silence() {
    let mut w = World::new();
    if !is_linux() || w.shell("grep -q 'NoNewPrivs:.1' /proc/self/status").code == 0 {
        return;
    }
    w.shell("setpriv --no-new-privs termctl ls");
    w.env.insert("TERMD_AUTOSTART", "0".into());
    assert!(w.exits(0, "run --quiet -- true").err.contains("no sudo"));
    assert!(each(&w.json("doctor")["checks"], "name").contains(&"confinement".into()));
}

#[test]
fn no_daemon_is_born_in_a_sandbox_or_judges_another_namespaces_processes() {
    isolated(|w| {
        let id = w.idle(&format!("--owner-pid {}", std::process::id()));
        w.ok("daemon stop");
        for variable in ["CODEX_THREAD_ID=chat", ""] {
            let done = w.shell(&format!("{variable} unshare --pid --fork --mount-proc sh -c 'termctl ls; exit'"));
            assert_eq!(done.code, 7, "{done:?}");
        }
        assert_eq!((w.state(&id), w.naps().len()), ("running".into(), 1));
    });
}

#[test]
fn a_terminal_reaches_the_key_agent_of_its_window_once_its_own_has_gone() {
    let mut w = World::new();
    let [own, windows] =
        ["own", "window"].map(|name| std::os::unix::net::UnixListener::bind(w.dir.join(name)).unwrap());
    w.env.insert("SSH_AUTH_SOCK", w.dir.join("own").into());
    let id = w.sh("", "echo up; while read line; do echo $line=$(basename $(readlink $SSH_AUTH_SOCK)); done");
    w.env.insert("SSH_AUTH_SOCK", w.dir.join("window").into());
    let mut window = w.window(&format!("attach {id}"), 80, 24);
    window.shows("up");
    window.press("first\r");
    window.shows("first=own");
    drop(own);
    std::fs::remove_file(w.dir.join("own")).unwrap();
    window.press("second\r");
    window.shows("second=window");
    drop(windows);
}

#[test]
fn a_removed_terminal_leaves_no_line_in_any_file() {
    let w = World::new();
    let id = w.sh("", "echo hunter$((1 + 1))");
    w.reaches(&id, "exited");
    assert_eq!(w.shell("grep -q hunter2 $D/state/termd.db*").code, 0);
    w.ok(&format!("rm {id}"));
    assert_eq!(w.shell("grep -rl -D skip hunter2 $D/state").out, "");
}
