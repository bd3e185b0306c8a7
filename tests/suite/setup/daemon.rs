//! The daemon's own start, socket, settings and shutdown.

use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;

use nix::sys::signal::Signal;

use crate::harness::*;

fn daemons(w: &World) -> usize {
    w.processes().iter().filter(|process| process.name == "termd").count()
}

#[test]
fn twenty_clients_on_a_cold_start_or_a_stale_socket_get_one_daemon() {
    let w = World::new();
    for round in 1..=2 {
        let mut racers: Vec<_> = (0..20).map(|_| w.background("run -- $D/nap 600")).collect();
        assert!(racers.iter_mut().all(|racer| racer.code() == 0));
        assert_eq!(w.live().len(), w.until_naps(20 * round).len());
        until("one daemon", || daemons(&w) == 1);
        w.crash();
    }
    w.ok("ls");
}

#[test]
fn a_daemon_that_is_only_slow_keeps_its_socket() {
    let w = World::new();
    w.ok("daemon start");
    let (pid, socket) = (w.daemon(), || w.dir.join("state/termd.sock").metadata().unwrap().ino());
    let before = socket();
    procs::signal(pid, Signal::SIGSTOP);
    let mut client = w.background("ls");
    let (rival, waited) = (w.shell("termd"), client.is_waiting());
    procs::signal(pid, Signal::SIGCONT);
    assert_eq!((rival.code, waited, client.code(), w.daemon(), socket()), (6, true, 0, pid, before));
}

#[test]
fn a_deleted_socket_is_bound_again() {
    let w = World::new();
    let (id, pid) = (w.idle(""), w.daemon());
    std::fs::remove_file(w.dir.join("state/termd.sock")).unwrap();
    assert_eq!((w.live(), w.daemon()), ([id].into(), pid));
}

#[test]
fn stopping_the_daemon_leaves_terminals_unless_asked() {
    let w = World::new();
    assert_eq!(w.shell("TERMD_AUTOSTART=0 termctl ls").code, 7);
    w.fails(7, "daemon status");
    w.idle("");
    assert!(w.ok("daemon stop").contains("1 terminal left running"));
    assert_eq!((w.exits(7, "daemon status").code, w.naps().len()), (7, 1));
    w.ok("doctor");
    until("no daemon", || daemons(&w) == 0);
    w.ok("daemon start");
    w.ok("daemon stop --terminals");
    assert_eq!(w.naps(), []);
}

#[test]
fn an_autostart_lets_go_of_the_callers_pipes() {
    let w = World::new();
    assert_eq!(w.shell("termctl run -- $D/nap 600 5>&1 2>&1 | wc -l").out.trim(), "1");
}

#[test]
fn a_socket_path_that_is_too_long_names_the_limit_and_the_way_out() {
    let mut w = World::new();
    w.env.insert("TERMD_HOME", w.dir.join("x".repeat(120)).into());
    let error = w.fails(2, "ls");
    assert!(error.contains("108") && error.contains("TERMD_SOCKET"));
    w.env.insert("TERMD_SOCKET", w.dir.join("short").into());
    w.ok("daemon start");
    let id = w.sh("", "termctl ls -q; $D/nap 600");
    w.printed(&id, &id);
    w.crash();
    assert_eq!(w.state(&id), "running");
}

#[test]
fn a_file_in_the_sockets_place_is_never_removed() {
    let w = World::new();
    w.write("state/termd.sock", "mine");
    assert!(w.fails(1, "ls").contains("in use by something else"));
    assert_eq!(w.read("state/termd.sock"), "mine");
}

#[test]
fn a_low_soft_limit_on_descriptors_is_raised_and_a_low_hard_one_is_a_clear_error() {
    let w = World::new();
    assert_eq!(w.shell("ulimit -Sn 32; for n in $(seq 40); do termctl run -- $D/nap 600 || exit; done").code, 0);
    w.ok("daemon stop --terminals");
    w.shell("ulimit -n 80; termctl daemon start");
    let ids: Vec<_> = (0..5).map(|_| w.sh("", "echo up; cat")).collect();
    assert!(w.fails(6, "run -- true").contains("descriptors"));
    assert_eq!(each(&w.json("stop --all")["outcomes"], "terminal_id"), ids);
}

#[test]
fn clients_cannot_take_the_descriptors_that_a_pause_or_a_stop_needs() {
    let w = World::new();
    w.shell("ulimit -n 100; termctl daemon start");
    let (id, owner) = (w.idle(""), w.bystander());
    let pid = w.pid(&id);
    let mut waiters = Vec::new();
    until("a clear refusal", || {
        waiters.push(w.background(&format!("wait {id}")));
        finish(&mut w.command(&format!("wait {id} --timeout 0"))).err.contains("limit of 100 descriptors")
    });
    w.ok(&format!("resume {}", w.ok(&format!("pause {id}"))));
    drop(waiters);
    until("room again", || finish(&mut w.command(&format!("pause {id} --owner-pid {}", owner.0.id()))).code == 0);
    assert!(procs::is_frozen(pid));

    let idle: Vec<_> = (0..100).map(|_| UnixStream::connect(w.dir.join("state/termd.sock")).unwrap()).collect();
    until("connections to be refused", || w.read("state/termd.log").contains("want of descriptors"));
    drop(owner);
    until("the pause to end", || !procs::is_frozen(pid));
    drop(idle);
    assert_eq!((&w.json(&format!("stop {id}"))["outcomes"][0]["result"], w.naps()), (&"graceful".into(), vec![]));
}

#[test]
fn no_secret_reaches_a_file_and_the_files_are_private() {
    let w = World::new();
    w.shell("umask 0; RUST_LOG=trace termctl daemon start");
    let id = w.sh("--env A=canary-flag --ready-text password", "stty -echo; echo password; read answer; echo thanks");
    w.ok(&format!("send {id} canary-typed --enter"));
    w.printed(&id, "thanks");
    w.ok("daemon stop");
    assert!(w.read("state/termd.log").contains("accepted"));
    assert_eq!(w.shell("grep -rl canary- $D/state; find $D/state -perm /077").out, "");
}

#[test]
fn the_configuration_is_read_as_people_save_it_and_a_mistake_names_its_line() {
    let w =
        World::with_config("\u{feff}# mine\r\ngrace = \"500 ms\"\r\nmax_terminals = 7\r\nlog_limit = \"1 MiB\"\r\n");
    assert_eq!(w.json("daemon start")["max_terminals"], 7);
    let pid = w.daemon();
    for wrong in [
        "garce = 5",
        "grace = \"soon\"",
        "max_terminals = -1",
        "keep_ended = 7",
        "log_limit = 16",
        "spare = 1",
        "grace = 5s",
    ] {
        w.write("state/config.toml", format!("# mine\r\n\r\n{wrong}\r\n"));
        assert!(w.fails(2, "daemon restart").contains("config.toml, line 3"), "{wrong}");
    }
    assert_eq!(w.daemon(), pid);
    assert!(w.exits(1, "doctor").out.contains("line 3"));
}

#[test]
fn a_newer_or_damaged_database_is_refused_and_left_as_it_is() {
    let w = World::new();
    w.ok("thread new t");
    w.ok("daemon stop");
    let path = w.dir.join("state/termd.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    for (content, problem) in
        [(std::fs::read(&path).unwrap(), "newer termd"), (vec![b'x'; 9000], "cannot use the database")]
    {
        std::fs::write(&path, &content).unwrap();
        assert!(w.fails(1, "ls").contains(problem));
        assert!(std::fs::read(&path).unwrap() == content);
    }
}

#[test]
fn a_second_machine_is_refused_while_the_first_has_terminals() {
    let w = World::new();
    w.idle("");
    w.ok("daemon stop");
    let own = w.read("state/host");
    w.write("state/host", "other-machine\nother-boot\nlaptop\n");
    assert!(w.fails(1, "ls").contains("another machine, laptop"));
    w.write("state/host", own);
    assert_eq!(w.live().len(), 1);
}
