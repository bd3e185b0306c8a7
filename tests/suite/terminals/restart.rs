//! `restart`: what it keeps, whose environment it has, and that a failure stops nothing.

use nix::sys::signal::Signal;

use crate::harness::*;

const SHOW: &str = r#"echo "[$A $B $PIN]"; exec $D/nap 600"#;

/// Runs termctl from a shell with these further variables.
fn with_env(w: &World, variables: &[(&str, &str)], line: &str) -> Done {
    finish(w.command(line).envs(variables.iter().copied()))
}

fn start(w: &World, name: &str) -> String {
    let line = format!("run --name {name} --env PIN=s3cr3t --ready-text ] -- sh -c {}", quote(SHOW));
    with_env(w, &[("A", "old"), ("B", "old")], &line).out.trim().into()
}

#[track_caller]
fn restarted(w: &World, flags: &str) -> String {
    let done = with_env(w, &[("B", "new"), ("PIN", "new")], &format!("restart {flags}"));
    assert_eq!(done.code, 0, "{}", done.err);
    w.ok(&format!("logs {}", done.out.trim()))
}

/// As a reboot does.
fn lose_everything(w: &World) {
    w.crash();
    until("all to be gone", || {
        let mut left = w.processes();
        left.sort_by_key(|process| process.name != "termd-keeper");
        left.iter().for_each(|process| procs::signal(process.pid, Signal::SIGKILL));
        left.is_empty()
    });
    until("all to be lost", || w.live().is_empty());
}

#[test]
fn the_environment_is_the_original_then_the_callers_then_the_old_variables_then_the_new() {
    let w = World::new();
    start(&w, "web");
    assert_eq!(restarted(&w, "web --same-env"), "[old old s3cr3t]");
    assert_eq!(restarted(&w, "--workspace ."), "[old old s3cr3t]");
    w.crash();
    assert_eq!(restarted(&w, "web --update-env"), "[old new s3cr3t]");
    assert_eq!(restarted(&w, "web --env B=set"), "[old set s3cr3t]");
    w.ok("stop web");
    assert_eq!(restarted(&w, "web"), "[old set s3cr3t]");
    assert_eq!(restarted(&w, "web --fresh-env"), "[ new new]");
}

#[test]
fn a_terminal_that_ends_under_a_later_daemon_keeps_its_environment() {
    let w = World::new();
    start(&w, "web");
    w.ok("daemon restart");
    nothing_happens();
    w.ok("stop web");
    assert_eq!(restarted(&w, "web --same-env"), "[old old s3cr3t]");
}

#[test]
fn everything_else_that_the_start_was_given_is_kept() {
    let w = World::new();
    w.write("shop/sub/file", "");
    let flags = "--name web --label a=b --thread t --cwd sub --size 90x20 --timeout 1h --stop-signal INT --grace 9s \
        --restart always --max-restarts 3 --memory-limit 1GiB --ready-cmd 'test -e up' --ready-timeout 1h";
    let script = quote("umask; ulimit -n; $D/nap .3; touch up; exec $D/nap 600");
    assert_eq!(w.shell(&format!("umask 077; ulimit -n 99; termctl run {flags} -- sh -c {script}")).code, 0);
    let old = w.terminal("web");
    std::fs::remove_file(w.dir.join("shop/sub/up")).unwrap();
    let reply = w.json("restart web");
    assert!(w.has("shop/sub/up"), "it did not wait for the same readiness");
    assert_eq!(reply["terminals"][0], reply["terminal"]);
    for key in ["name", "labels", "thread_id", "cwd", "workspace", "size", "command", "options"] {
        assert_eq!(reply["terminal"][key], old[key], "{key}");
    }
    assert_ne!(reply["terminal"]["id"], old["id"]);
    assert_eq!(w.ok("logs web"), "0077\n99");
}

#[test]
fn a_scope_is_restarted_whole_or_not_at_all() {
    let w = World::new();
    w.write("shop/sub/file", "");
    let old = [w.idle("--name a"), w.idle("--name b --cwd sub")];
    let elsewhere = w.idle(&format!("--cwd {}", w.workspace("blog").display()));
    std::fs::remove_dir_all(w.dir.join("shop/sub")).unwrap();
    let naps = w.naps();
    assert!(w.fails(2, "restart --workspace .").contains("--cwd"));
    w.fails(3, "restart a nothing");
    w.fails(2, "restart a --env oops");
    w.fails(2, "restart a --ready-text '('");
    w.fails(2, "restart");
    assert_eq!(w.naps(), naps);

    let new = w.ok("restart --workspace . --cwd .");
    assert_eq!(w.live(), new.lines().map(String::from).chain([elsewhere]).collect());
    assert_eq!((new.lines().count(), old.map(|id| w.state(&id))), (2, ["stopped", "stopped"].map(String::from)));
}

#[test]
fn a_scope_is_restarted_once_though_the_daemon_dies_in_the_middle() {
    let w = World::new();
    w.idle("--name quick");
    let slow = w.sh("--name slow --grace 3s --ready-text ready", crate::COUNTER);
    let mut restart = w.background("restart --all");
    w.reaches(&slow, "stopping");
    w.crash();
    assert_eq!(restart.code(), 0);
    assert_eq!(restart.output().lines().map(String::from).collect::<std::collections::BTreeSet<_>>(), w.live());
    assert_eq!((w.live().len(), w.ok("ls -a -q").lines().count()), (2, 4));
}

#[test]
fn after_a_reboot_lost_names_start_again_once_the_caller_supplies_what_no_disk_holds() {
    let w = World::new();
    let owner = w.bystander();
    for flags in [
        "--name web --env PIN=s3cr3t",
        "--name db",
        "",
        "--name done",
        &format!("--name owned --owner-pid {}", owner.0.id()),
    ] {
        w.idle(flags);
    }
    w.idle(&format!("--name other --cwd {}", w.workspace("blog").display()));
    w.ok("stop done");
    lose_everything(&w);

    assert!(w.fails(6, "restart --lost").contains("--env PIN=VALUE"));
    assert_eq!(each(&w.json("ls")["terminals"], "name"), ["db"]);
    let done = with_env(&w, &[("PIN", "s3cr3t")], "restart --lost");
    assert!(done.code == 0 && done.err.contains("its owner has ended"), "{}", done.err);
    assert_eq!(each(&w.json("ls")["terminals"], "name"), ["db", "web"]);
    assert_eq!(w.ok("restart --lost"), "");
    assert_eq!(w.json("restart --lost --all")["terminal"]["name"], "other");
    assert_eq!(w.shell("grep -rl s3cr3t $TERMD_HOME").out, "");
}

/// It ends only when `$D/go` exists, however it is asked to.
const SLOW: &str = r#"trap "until [ -e $D/go ]; do sleep .02; done; exit" TERM; echo up; while :; do sleep .05; done"#;

/// Begins a restart of a quick and a slow terminal, and returns when the first has ended.
fn restart_halfway(w: &World, slow_flags: &str) -> Background {
    let quick = w.idle("--name quick");
    w.sh(&format!("--name slow --grace 10m --ready-text up {slow_flags}"), SLOW);
    let restart = w.background("restart --all");
    w.reaches(&quick, "stopped");
    restart
}

#[test]
fn a_stop_of_the_scope_calls_off_the_restart_of_a_terminal_that_has_already_ended() {
    let w = World::new();
    let mut restart = restart_halfway(&w, "");
    w.ok("stop --all --no-wait");
    w.write("go", "");
    assert_eq!((restart.code(), w.live().len()), (6, 0));
}

#[test]
fn neither_a_prune_nor_the_old_timeout_calls_off_a_restart_and_a_set_is_not_lost_in_it() {
    let w = World::new();
    let mut restart = restart_halfway(&w, "--timeout 4s");
    w.ok("prune");
    assert!(w.fails(6, "set slow --label a=b").contains("being restarted"));
    until("the timeout", || w.ok("audit").contains("its timeout ran out"));
    w.write("go", "");
    assert_eq!((restart.code(), w.live().len()), (0, 2));
}

#[test]
fn what_a_stop_spared_is_neither_restarted_nor_reused() {
    let w = World::new();
    w.write("state/config.toml", r#"spare = ["tail"]"#);
    let start = || w.sh("--name web --reuse", "tail -f $D/state/config.toml & exec $D/nap 600");
    let has_tails = |count| until("a tail", || w.workload().iter().filter(|it| it.name == "tail").count() == count);
    let first = start();
    w.printed(&first, "spare");
    w.ok("restart --all");
    has_tails(2);
    assert_eq!(w.ok("logs web --previous"), w.ok(&format!("logs {first}")));
    let third = w.ok("restart --all");
    has_tails(3);
    until("one server", || w.naps().len() == 1);
    w.ok("stop web");
    assert_ne!(start(), third);
    until("one server", || w.naps().len() == 1);
}

#[test]
fn a_lost_terminal_whose_name_has_been_taken_keeps_no_other_down() {
    let w = World::new();
    let older = w.idle("");
    for name in ["web", "db"] {
        let id = w.idle(&format!("--name {name}"));
        let command = procs::look(w.pid(&id)).unwrap();
        procs::signal(command.parent, Signal::SIGKILL);
        until("the keeper to die", || procs::is_gone(command.parent));
        procs::signal(command.pid, Signal::SIGKILL);
        w.reaches(&id, "lost");
    }
    w.ok(&format!("set {older} --name web"));
    assert_eq!(w.terminal(&w.ok("restart --lost"))["name"], "db");
}
