//! The real binaries against real processes. `TERMD_CONTAINMENT` and `TERMD_CGROUP` choose the containment.
#![cfg(unix)]

#[path = "../harness/mod.rs"]
#[allow(dead_code, reason = "the benchmark uses the rest")]
mod harness;

mod agents;
mod faults;
mod setup;
mod streams;
mod terminals;

/// A server that needs 300 ms after SIGTERM to write `$D/clean`, and dies of SIGHUP.
const SLOW_SERVER: &str = r#"perl -e '$|=1; $SIG{TERM} = sub { select undef, undef, undef, .3; open F, ">$ENV{D}/clean"; exit }; print "ready\n"; sleep 1 while 1'"#;

/// A server that only appends to `$D/terms` at each SIGTERM.
const COUNTER: &str = r#"exec perl -e '$|=1; $SIG{TERM} = sub { open F, ">>$ENV{D}/terms"; print F "x"; close F }; print "ready\n"; sleep 1 while 1'"#;

/// A server on a free loopback port, which it prints.
const LISTENER: &str = r#"perl -MIO::Socket::INET -e '$|=1; $s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1"); print "port ", $s->sockport, "\n"; sleep 600'"#;

/// A process that forks a successor in a new session and exits, as fast as it can, appending to `$D/hops`.
const HOPPER: &str = r#"perl -MPOSIX -e '$SIG{TERM} = $SIG{HUP} = "IGNORE"; open F, ">>$ENV{D}/hops"; $end = time + 90; while (time < $end) { _exit 0 if fork; setsid; syswrite F, "x" }'"#;

/// Starts the hopper. A scan is best effort, so there it hops slowly and stays in its session.
fn hopper(w: &harness::World) -> String {
    let hop = if w.containment() == "scan" { "select undef, undef, undef, .5;" } else { "setsid;" };
    w.sh("", &HOPPER.replace("setsid;", hop))
}

/// Runs the calling test again in a pid namespace of its own, where termd sees no process that the test did not start.
fn isolated(test: impl FnOnce(harness::World)) {
    const INSIDE: &str = "TERMD_TEST_ISOLATED";
    if std::env::var_os(INSIDE).is_some() {
        return test(harness::World::new());
    }
    let unshare = || {
        let mut command = std::process::Command::new("unshare");
        command.args((!nix::unistd::geteuid().is_root()).then_some("--map-root-user"));
        command.args(["--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", r#""$@"; exit"#, "sh"]);
        let kept = [
            "PATH",
            "TERMD_CONTAINMENT",
            "TERMD_CGROUP",
            "TERMD_CRASH_KILLS",
            "TERMD_CRASH_SEED",
            "TERMD_BIN_PREVIOUS",
        ]
        .map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(kept.into_iter().flatten()).env(INSIDE, "1");
        command
    };
    if !unshare().arg("true").output().is_ok_and(|output| output.status.success()) {
        return skip("this user may not create a pid namespace");
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let done = harness::finish(unshare().arg(std::env::current_exe().unwrap()).args(["--exact", &name]));
    assert!(done.code == 0 && done.out.contains(" 1 passed"), "{}{}", done.out, done.err);
}

/// Says whether the test can run, for one that needs /proc or a tool of Linux.
fn is_linux() -> bool {
    if !cfg!(target_os = "linux") {
        say_skipped("a test that needs Linux");
    }
    cfg!(target_os = "linux")
}

/// Says that a test cannot run here. `TERMD_TEST_ALL` makes that a failure.
fn skip(why: &str) {
    assert!(std::env::var_os("TERMD_TEST_ALL").is_none(), "{why}");
    say_skipped(why);
}

fn say_skipped(why: &str) {
    // Written past the test runner's capture, so that it is seen.
    std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: {why}\n").as_bytes()).unwrap();
}
