//! A terminal's own stop signal, its memory limit, its port and its readiness, and not taking the wrong terminal.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};

use nix::sys::signal::Signal;

use crate::SLOW_SERVER;
use crate::harness::*;

/// Listens on the port of its argument.
const SERVE: &str = r#"perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(Listen => 5, ReuseAddr => 1, LocalAddr => "127.0.0.1:$ARGV[0]") or die; sleep 600'"#;

#[test]
fn a_terminals_own_signal_and_grace_hold_for_every_stop_unless_the_stop_names_others() {
    let w = World::with_config("grace = \"10m\"");
    let script =
        "trap 'printf I >> $D/got' INT; trap 'printf Q >> $D/got' QUIT; echo ready; while :; do $D/nap .02; done";
    let start = |flags: &str| w.sh(&format!("--stop-signal int --grace 2s --ready-text ready {flags}"), script);
    w.ok(&format!("stop {}", start("")));
    w.ok(&format!("stop {} --signal QUIT", start("")));
    w.reaches(&start("--timeout 3s"), "stopped");
    let owner = w.bystander();
    let owned = start(&format!("--owner-pid {}", owner.0.id()));
    drop(owner);
    w.reaches(&owned, "stopped");
    w.ok(&format!("restart {}", start("")));
    assert_eq!(w.read("got"), "IQIII");
}

#[test]
fn bad_values_start_nothing() {
    let w = World::new();
    for flags in [
        "--stop-signal NOPE",
        "--stop-signal STOP",
        "--grace soon",
        "--restart sometimes",
        "--max-restarts 3",
        "--restart always --max-restarts=-1",
        "--memory-limit lots",
        "--memory-limit 512",
        "--ready-cmd ' '",
    ] {
        w.fails(2, &format!("run {flags} -- $D/nap 600"));
    }
    assert_eq!(w.ok("ls -a -q"), "");
}

#[test]
fn the_memory_limit_adds_processes_up_and_counts_shared_pages_once() {
    let w = World::new();
    let hog = |forks: u32| format!(r#"perl -e '$block .= "x" x (1 << 20) for 1..60; fork for 1..{forks}; sleep 600'"#);
    let sharing = w.sh("--memory-limit 100MiB", &hog(2));
    let separate = w.sh("--memory-limit 100MiB", &format!("setsid {} & {}", hog(0), hog(0)));
    w.reaches(&separate, "stopped");
    std::thread::sleep(std::time::Duration::from_millis(1200));
    assert_eq!((text(&w.terminal(&separate)["end_reason"]), w.state(&sharing)), ("memory".into(), "running".into()));
    assert!(w.ok(&format!("audit {separate}")).contains("memory limit"));
}

#[test]
fn a_spared_process_over_the_memory_limit_brings_one_stop() {
    let w = World::new();
    w.write("state/config.toml", r#"spare = ["perl"]"#);
    let id = w.sh("--memory-limit 30MiB", r#"perl -e '$block = "x" x (60 << 20); sleep 600' & exec $D/nap 600"#);
    w.reaches(&id, "lingering");
    std::thread::sleep(std::time::Duration::from_millis(2500));
    assert_eq!(w.ok("audit").matches("memory limit").count(), 1);
}

#[test]
fn ten_worktrees_run_one_command_side_by_side_and_each_keeps_its_port() {
    let w = World::new();
    let line = |tree: usize| format!("--json run --name web --auto-port --cwd $D/tree{tree} -- {SERVE} {{port}}");
    let port = |output: &str| {
        serde_json::from_str::<serde_json::Value>(output).unwrap()["terminal"]["assigned_port"].as_u64().unwrap() as u16
    };
    (0..10).for_each(|tree| drop(w.workspace(&format!("tree{tree}"))));
    let mut starts: Vec<_> = (0..10).map(|tree| w.background(&line(tree))).collect();
    let ports: Vec<_> = starts.iter_mut().map(|start| port(&start.output())).collect();
    assert_eq!(ports.iter().collect::<std::collections::BTreeSet<_>>().len(), 10);
    ports.iter().for_each(|&port| drop(TcpStream::connect(("127.0.0.1", port)).unwrap()));

    assert_eq!(port(&w.ok("--json restart --workspace $D/tree3")), ports[3]);
    w.ok("stop --all");
    assert_eq!(port(&w.ok(&line(4))), ports[4]);
    let _squatter = TcpListener::bind(("127.0.0.1", ports[5])).unwrap();
    assert_ne!(port(&w.ok(&line(5))), ports[5]);
    let id = w.sh("--auto-port", &format!("exec {SERVE} $PORT"));
    assert_eq!(w.terminal(&id)["ports"][0], w.terminal(&id)["assigned_port"]);
}

#[test]
fn a_ready_command_runs_in_the_terminals_place_and_leaves_no_process() {
    let w = World::new();
    w.write("shop/sub/file", "");
    w.sh("--cwd sub --env FLAG=up --ready-cmd 'cat && test -e $FLAG'", "$D/nap .3; touch up; exec sleep 600");
    assert!(w.has("shop/sub/up"));
    w.fails(124, "run --ready-cmd '$D/nap 600; true' --ready-timeout 300ms -- sleep 600");
    w.until_naps(0);
    assert!(w.fails(1, "run --ready-cmd '$D/nap 600; true' -- sh -c 'sleep .2; exit 4'").contains("exited (4)"));
    w.until_naps(0);
}

#[test]
fn a_port_that_another_process_opens_is_named_when_the_wait_for_it_times_out() {
    let w = World::new();
    let engine = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = engine.local_addr().unwrap().port();
    let error = w.fails(124, &format!("run --ready-port {port} --ready-timeout 200ms -- $D/nap 600"));
    assert!(error.contains(&format!("pid {}", std::process::id())) && error.contains("--ready-cmd"), "{error}");
}

#[test]
fn a_worktree_inside_a_checkout_is_its_own_workspace_and_a_submodule_is_not() {
    let mut w = World::new();
    w.write("shop/.worktrees/fix/.git", format!("gitdir: {}/shop/.git/worktrees/fix\r\n", w.dir.display()));
    w.write("shop/lib/.git", "gitdir: ../.git/modules/lib\n");
    w.write("shop/worktrees/odd/.git", "gitdir: ../../.git/modules/worktrees/odd\n");
    w.write("shop/.git/modules/worktrees/odd/config", "");
    for is_inherited in [false, true] {
        w.env.extend(is_inherited.then(|| ("TERMD_WORKSPACE", w.dir.join("shop").into())));
        for (cwd, workspace) in [(".worktrees/fix", "shop/.worktrees/fix"), ("lib", "shop"), ("worktrees/odd", "shop")]
        {
            let found = text(&w.terminal(&w.idle(&format!("--cwd {cwd}")))["workspace"]);
            assert_eq!(found, w.dir.join(workspace).to_str().unwrap());
        }
    }
    w.idle("--name web");
    assert_eq!((w.shell("cd .worktrees/fix && termctl stop web").code, w.state("web")), (3, "running".into()));
}

#[test]
fn reuse_refuses_a_sibling_folder_and_says_what_else_differs() {
    let w = World::new();
    ["a", "b"].iter().for_each(|name| w.write(&format!("shop/packages/{name}/file"), ""));
    let id = w.idle("--name dev --reuse --cwd packages/a --env MODE=one");
    let error = w.fails(6, "run --name dev --reuse --cwd packages/b -- $D/nap 600");
    assert!(error.contains("packages/a") && error.contains("packages/b"), "{error}");
    let reuse = |flags: &str| {
        let done = w.exits(0, &format!("run --name dev --reuse {flags} -- $D/nap 600"));
        assert_eq!(done.out.trim(), id);
        done.err
    };
    assert_eq!(reuse("--cwd packages/a --env MODE=one"), "");
    assert!(reuse("--env MODE=one").contains("packages/a"));
    let note = reuse("--cwd packages/a --env MODE=two");
    assert!(note.contains("MODE") && !note.contains("one"), "{note}");
}

#[test]
fn pause_passes_a_signal_on_to_its_command_and_holds_until_that_has_ended() {
    let w = World::new();
    let id = w.idle("");
    let mut holder = w.background(&format!("pause {id} -- {SLOW_SERVER}"));
    BufReader::new(holder.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    procs::signal(holder.0.id() as i32, Signal::SIGTERM);
    w.reaches(&id, "running");
    assert_eq!((w.has("clean"), holder.code()), (true, 0));
}

#[test]
fn ctrl_c_reaches_the_command_of_a_pause_once() {
    let w = World::new();
    let counter =
        r#"perl -e '$|=1; $SIG{INT} = sub { $n++ }; print "ready\n"; sleep 1 until $n; sleep 1; print "got $n\n"'"#;
    let mut window = w.window(&format!("pause {} -- {counter}", w.idle("")), 80, 24);
    window.shows("ready");
    window.press("\x03");
    window.shows("got 1");
}
