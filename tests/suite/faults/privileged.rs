//! Other users, a full disk and no ptys. These need root, and use only namespaces and cgroups that they make.

use crate::harness::*;
use crate::skip;

const AS_USER: &str = "setpriv --reuid 60001 --regid 60001 --clear-groups";

fn as_root() -> Option<World> {
    let w = World::new();
    if w.shell("[ $(id -u) = 0 ] && unshare -m true").code == 0 {
        return Some(w);
    }
    skip("a test that needs root");
    None
}

/// Starts a daemon whose state folder is a disk of this size, mounted where only it and its terminals see it.
fn on_a_small_disk(mebibytes: u32) -> Option<World> {
    let mut w = as_root()?;
    w.env.insert("TERMD_SOCKET", w.dir.join("socket").into());
    let mount = format!("mount -t tmpfs -o size={mebibytes}m,mode=700 small $D/state");
    w.shell(&format!("mkdir $D/state; unshare -m sh -c '{mount} && termctl daemon start'"));
    Some(w)
}

/// Copies the binaries to where another user can run them.
fn share(w: &World) {
    let done = w.shell(&format!(
        "mkdir $D/bin; cd $(dirname {TERMCTL}); cp termd termd-keeper termctl $D/bin; chmod -R a+rX $D"
    ));
    assert_eq!(done.code, 0, "{done:?}");
}

#[test]
fn another_user_is_refused_even_where_the_files_would_let_them_in() {
    let Some(w) = as_root() else { return };
    share(&w);
    w.ok("daemon start");
    w.shell("chmod 777 $D/state $D/state/termd.sock");
    assert_ne!(w.shell(&format!("{AS_USER} $D/bin/termctl run -- true")).code, 0);
    assert!(w.read("state/termd.log").contains("refused a connection from another user"));
    assert_eq!(w.ok("ls --ended"), "");
}

#[test]
fn a_descendant_of_another_user_is_reported_or_reached_through_the_cgroup() {
    let Some(w) = as_root() else { return };
    share(&w);
    // As sudo would, this copy turns its caller into a third user.
    w.shell("cp $(command -v setpriv) $D/become; chown 60002:60001 $D/become; chmod 4750 $D/become; mkdir $D/state; chown 60001 $D/state");
    let cgroup = w.containment() == "cgroup";
    let delegate = "export TERMD_CGROUP=$TERMD_CGROUP/${D##*/}; mkdir $TERMD_CGROUP; chown -R 60001 $TERMD_CGROUP; echo $$ > $TERMD_CGROUP/cgroup.procs;";
    let ctl = |line: &str| w.shell(&format!("{AS_USER} $D/bin/termctl {line}"));
    w.shell(&format!("{} {AS_USER} $D/bin/termctl daemon start", if cgroup { delegate } else { "" }));
    let id = ctl("run -- sh -c '$D/become --reuid 60002 $D/nap 600 & wait'").out;
    let id = id.trim();
    w.until_naps(1);

    let (paused, stopped) = (ctl(&format!("pause {id}")), ctl(&format!("--json stop {id} --grace 100ms")));
    if cgroup {
        assert_eq!((paused.code, stopped.code, w.naps()), (0, 0, vec![]), "{stopped:?}");
    } else {
        assert!(paused.code == 5 && paused.out.starts_with("p-") && paused.err.contains("another user"), "{paused:?}");
        assert!(
            stopped.code == 5 && stopped.out.contains(r#""fate":"survived","reason":"permission denied"#),
            "{stopped:?}"
        );
        assert!(ctl("ls").out.contains("stopping"));
        procs::signal(w.naps()[0].pid, nix::sys::signal::Signal::SIGKILL);
        until("the terminal to end", || ctl("ls -q").out.is_empty());
    }
    ctl("daemon stop");
}

#[test]
fn on_a_full_disk_programs_go_on_and_stop_and_list_work() {
    let Some(w) = on_a_small_disk(2) else { return };
    let (idle, talker) = (w.idle(""), w.sh("", "echo before; read go; seq 200000; exit 6"));
    w.printed(&talker, "before");
    let filler = w.sh("", "cat /dev/zero > $TERMD_HOME/filler; touch $D/full; read go; rm $TERMD_HOME/filler");
    until("the disk to fill", || w.has("full"));

    assert!(w.fails(1, "run -- true").contains("space"));
    w.ok(&format!("send {talker} '' --enter"));
    w.exits(6, &format!("wait {talker}"));
    let log = w.json(&format!("logs {talker}"));
    assert!(text(&log["text"]).starts_with("before") && log["dropped_bytes"].as_u64().unwrap() > 1_000_000);
    assert_eq!(w.json(&format!("stop {idle}"))["outcomes"][0]["result"], "graceful");
    until("only the filler", || w.live() == [filler.clone()].into());
    assert_eq!((w.state(&idle), w.naps()), ("stopped".into(), vec![]));

    w.ok(&format!("send {filler} '' --enter"));
    w.reaches(&filler, "exited");
    w.idle("");
}

#[test]
fn what_only_releases_works_on_a_full_disk_and_is_stored_once_there_is_room() {
    let Some(w) = on_a_small_disk(4) else { return };
    let pids = ["paused", "asking", "working", "closing"].map(|thread| {
        w.ok(&format!("thread new {thread}"));
        w.ok(&format!("turn begin --thread {thread} go"));
        w.pid(&w.idle(&format!("--thread {thread}")))
    });
    let token = w.ok("pause --thread paused");
    let mut asker = w.background("ask --thread asking --pause 'go on?'");
    let question =
        until_some("the question", || w.json("thread show asking")["questions"][0]["id"].as_str().map(String::from));
    let script = "cat /dev/zero > $TERMD_HOME/filler; touch $D/full; read go; rm $TERMD_HOME/filler; read go
                  termctl daemon restart; touch $D/restarted";
    let filler = w.sh("", script);
    until("the disk to fill", || w.has("full"));

    assert!(w.fails(1, "pause --thread closing").contains("space"));
    for line in [
        &format!("resume {token}"),
        &format!("answer {question} yes"),
        "turn interrupt --thread working",
        "thread close closing",
    ] {
        w.ok(line);
    }
    assert_eq!((asker.code(), asker.output().trim()), (0, "yes"));
    assert!(pids[..2].iter().all(|&pid| !procs::is_frozen(pid)) && pids[2..].iter().all(|&pid| procs::is_gone(pid)));

    // The next daemon is started from inside, where the small disk is mounted.
    w.ok(&format!("send {filler} '\n\n'"));
    until("the next daemon", || w.has("restarted"));
    assert_eq!(w.json("pauses")["pauses"], serde_json::json!([]));
    assert_eq!(w.json("thread show closing")["thread"]["status"], "closed");
}

#[test]
fn a_port_of_a_server_that_may_not_be_inspected_is_explained() {
    let Some(w) = as_root() else { return };
    share(&w);
    // A program that its user may not read is not dumpable, as a setuid one is.
    w.shell("cp $(command -v perl) $D/secret; chmod 711 $D/secret; mkdir $D/state; chown 60001 $D/state");
    let ctl = |line: &str| w.shell(&format!("TERMD_CONTAINMENT=subreaper {AS_USER} $D/bin/termctl {line}"));
    let port = free_port();
    let server = format!(r#"$s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1:{port}"); sleep 600"#);
    let done = ctl(&format!("run --ready-port {port} -- $D/secret -MIO::Socket::INET -e {}", quote(&server)));
    assert!(done.code == 6 && done.err.contains("not dumpable") && done.err.contains("--ready-text"), "{done:?}");
    assert_eq!(ctl("daemon stop --terminals").code, 0);
}

#[test]
fn running_out_of_ptys_is_a_clear_error_that_harms_nobody() {
    let Some(w) = as_root() else { return };
    w.shell("unshare -m sh -c 'mount -t devpts -o newinstance,max=2 few /dev/pts && termctl daemon start'");
    // A terminal with pipes neither holds a pty nor needs one.
    let ids = [w.idle("--pipe"), w.idle(""), w.idle(""), w.idle("--pipe")];
    assert!(w.fails(6, "run -- true").contains("no pty"));
    assert_eq!((w.ok("ls --ended -q"), w.naps().len()), (ids.join("\n"), 4));
}

#[test]
fn a_resume_on_a_full_disk_outlives_the_daemon() {
    let Some(w) = on_a_small_disk(4) else { return };
    let id = w.idle("");
    let (pid, token) = (w.pid(&id), w.ok(&format!("pause {id}")));
    let filler = w.sh(
        "",
        "cat /dev/zero > $TERMD_HOME/filler; touch $D/full; read go; termctl daemon restart; touch $D/restarted",
    );
    until("the disk to fill", || w.has("full"));
    w.ok(&format!("resume {token}"));
    w.ok(&format!("send {filler} '' --enter"));
    until("the next daemon", || w.has("restarted"));
    assert_eq!((w.json("pauses")["pauses"].take(), w.state(&id)), (serde_json::json!([]), "running".into()));
    assert!(!procs::is_frozen(pid));
}

#[test]
fn a_process_that_proc_hides_is_not_taken_for_gone() {
    let Some(w) = as_root() else { return };
    share(&w);
    w.shell("cp $D/nap $D/secret; chmod 711 $D/secret; mkdir $D/state; chown 60001 $D/state");
    let ctl = format!("TERMD_CONTAINMENT=subreaper {AS_USER} $D/bin/termctl");
    let script = format!(
        "mount -t proc -o hidepid=2 proc /proc; {ctl} run --name web -- $D/secret 600 >/dev/null
         {ctl} pause web >/dev/null; echo $?; {ctl} stop web --force >/dev/null; echo $?"
    );
    let done = w.shell(&format!("unshare --mount --pid --fork --kill-child sh -c {}", quote(&script)));
    assert!(done.out == "5\n5\n" && done.err.contains("hides it"), "{done:?}");
}

#[test]
fn without_pidfds_no_daemon_starts() {
    let Some(w) = as_root() else { return };
    // A seccomp filter under which pidfd_open fails with ENOSYS.
    let filter = r#"$code = pack "(SCCL)*", 0x20,0,0,0, 0x15,0,1,434, 6,0,0,0x50026, 6,0,0,0x7fff0000;
        syscall(0 + $ARGV[0], 22, 2, pack("S x6 P", 4, $code)) == 0 or die $!; exec "termctl", "run", "--", "true""#;
    let prctl = if cfg!(target_arch = "x86_64") { 157 } else { 167 };
    let done = w.shell(&format!("perl -e {} {prctl}", quote(filter)));
    assert!(done.code == 1 && done.err.contains("pidfd_open"), "{done:?}");
}
