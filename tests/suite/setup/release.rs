//! Today's daemon with the real binaries of the previous release: it takes over what they started, and serves their termctl.
//!
//! `TERMD_BIN_PREVIOUS` names their folder, which `tests/previous-release` makes.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::agent::{Agent, Kind};
use crate::harness::*;
use crate::{LISTENER, isolated, say_skipped};

/// A program that appends a letter to the file that it is given for each SIGTERM, and goes on.
const COUNTS_SIGTERMS: &str =
    r#"perl -e '$|=1; $SIG{TERM} = sub { open F, ">>$ARGV[0]"; syswrite F, "T" }; print "ready\n"; sleep 1 while 1'"#;

#[derive(Clone, Copy)]
enum Handover {
    /// Today's `termctl daemon restart`.
    Restart,
    /// The old daemon is killed.
    Crash,
}

pub fn old_binaries() -> Option<PathBuf> {
    let folder = std::env::var_os("TERMD_BIN_PREVIOUS").filter(|folder| !folder.is_empty());
    if folder.is_none() {
        say_skipped("a test against the previous release, which is slow to build; `tests/run --all` runs it");
    }
    folder.map(PathBuf::from)
}

#[track_caller]
pub fn assert_daemon_is_beside(w: &World, termctl: &Path) {
    let running = std::fs::read_link(format!("/proc/{}/exe", w.daemon())).unwrap();
    assert_eq!(running, termctl.with_file_name("termd").canonicalize().unwrap());
}

/// A world whose client, daemon and keepers are those of the previous release.
pub fn old_world() -> Option<World> {
    let termctl = old_binaries()?.join("termctl");
    let mut w = World::new();
    w.termctl = termctl;
    w.ok("daemon start");
    assert_daemon_is_beside(&w, &w.termctl);
    Some(w)
}

fn upgrade(w: &mut World, handover: Handover) {
    w.termctl = TERMCTL.into();
    match handover {
        Handover::Restart => w.ok("daemon restart"),
        Handover::Crash => {
            w.crash();
            w.ok("daemon start")
        }
    };
    assert_daemon_is_beside(w, &w.termctl);
}

/// A world with today's daemon and the previous release's client, which may not start a daemon of its own.
fn old_client() -> Option<World> {
    old_binaries().map(|old| with_old_client(World::new(), &old))
}

fn with_old_client(mut w: World, old: &Path) -> World {
    w.ok("daemon start");
    w.env.insert("TERMD_AUTOSTART", "0".into());
    w.termctl = old.join("termctl");
    assert_daemon_is_beside(&w, Path::new(TERMCTL));
    w
}

/// Starts a program that greets, and then answers each line.
fn parrot(w: &World, name: &str, flags: &str) -> String {
    w.sh(&format!("--name {name} {flags}"), &format!("echo hello-{name}; while read line; do echo got-$line; done"))
}

#[track_caller]
fn attach_and_type(w: &World, name: &str) {
    let mut window = w.window(&format!("attach {name}"), 80, 24);
    window.shows(&format!("hello-{name}"));
    window.press("typed\r");
    window.shows("got-typed");
    window.press("\x1dd");
    assert_eq!(window.process.code(), 0);
}

fn terminals_in_every_state_are_taken_over(handover: Handover) {
    let Some(mut w) = old_world() else { return };
    let running = parrot(&w, "running", "--ready-text hello");
    let paused = parrot(&w, "paused", "--ready-text hello --thread review");
    let token = w.ok("pause --thread review --reason 'plan review'");
    let held = parrot(&w, "held", "--thread review");
    let ended = w.sh("--name ended", "echo hello-ended; exit 3");
    w.reaches(&ended, "exited");
    let pids = [w.pid(&running), w.pid(&paused)];

    upgrade(&mut w, handover);

    let listed = w.json("ls --ended")["terminals"].take();
    for (id, state) in [(&running, "running"), (&paused, "paused"), (&held, "held"), (&ended, "exited")] {
        let terminal = listed.as_array().unwrap().iter().find(|terminal| terminal["id"] == **id);
        assert_eq!(terminal.expect("it is listed")["state"], state);
    }
    assert_eq!([w.pid(&running), w.pid(&paused)], pids);
    assert_eq!(pids.map(procs::is_frozen), [false, true]);
    assert_eq!(each(&w.json("pauses")["pauses"], "reason"), ["plan review"]);

    for name in ["running", "paused", "ended"] {
        assert_eq!(w.ok(&format!("logs {name}")), format!("hello-{name}"));
        assert_eq!(w.ok(&format!("screen {name}")), format!("hello-{name}"));
        w.window(&format!("attach --read-only {name}"), 80, 24).shows(&format!("hello-{name}"));
    }
    assert_eq!(w.ok("logs held"), "");
    w.exits(3, "wait ended");

    w.ok(&format!("resume {token}"));
    for name in ["running", "paused", "held"] {
        w.reaches(name, "running");
        attach_and_type(&w, name);
    }

    w.ok("pause running");
    assert!(procs::is_frozen(pids[0]));
    let outcomes = w.json("stop --all")["outcomes"].take();
    assert_eq!(each(&outcomes, "result"), ["graceful"; 3]);
    assert_eq!(each(&outcomes, "verified"), [w.containment() != "scan"; 3]);
    assert_eq!(w.workload(), vec![]);
}

#[test]
fn old_terminals_are_taken_over_at_a_restart() {
    terminals_in_every_state_are_taken_over(Handover::Restart);
}

#[test]
fn old_terminals_are_taken_over_after_a_crash() {
    terminals_in_every_state_are_taken_over(Handover::Crash);
}

#[test]
fn a_paused_and_a_held_old_terminal_can_be_stopped_without_a_resume() {
    let Some(mut w) = old_world() else { return };
    let paused = w.idle("");
    w.ok("pause --all");
    let held = w.sh("", "touch $D/started");
    upgrade(&mut w, Handover::Restart);
    w.ok("stop --all");
    assert_eq!([w.state(&paused), w.state(&held)], ["stopped"; 2]);
    assert_eq!((w.has("started"), w.workload()), (false, vec![]));
}

#[test]
fn old_timeouts_and_ttls_run_out_neither_early_nor_never() {
    let Some(mut w) = old_world() else { return };
    let (long_timeout, long_pause, short_pause) = (w.idle("--timeout 1h"), w.idle(""), w.idle(""));
    w.ok(&format!("pause {long_pause} --ttl 1h"));
    w.ok(&format!("pause {short_pause} --ttl 3s"));
    let short_timeout = w.idle("--timeout 3s");

    upgrade(&mut w, Handover::Restart);

    w.reaches(&short_timeout, "stopped");
    assert_eq!(w.terminal(&short_timeout)["end_reason"], "timeout");
    w.reaches(&short_pause, "running");
    until("the thaw", || !procs::is_frozen(w.pid(&short_pause)));
    assert_eq!([w.state(&long_timeout), w.state(&long_pause)], ["running", "paused"]);
    assert!(procs::is_frozen(w.pid(&long_pause)));
}

#[test]
fn a_stop_that_the_old_daemon_began_goes_on_with_no_second_signal() {
    for handover in [Handover::Restart, Handover::Crash] {
        let Some(mut w) = old_world() else { return };
        for (name, grace) in [("long", "1h"), ("short", "3s")] {
            w.ok(&format!("run --name {name} --ready-text ready -- {COUNTS_SIGTERMS} $D/{name}"));
            w.ok(&format!("stop {name} --grace {grace} --no-wait"));
            until("the signal", || w.read(name) == "T");
        }

        upgrade(&mut w, handover);

        w.reaches("short", "stopped");
        assert_eq!(w.terminal("short")["exit_signal"], "SIGKILL");
        assert_eq!(w.state("long"), "stopping");
        assert_eq!(w.json("stop long --force")["outcomes"][0]["result"], "forced");
        assert_eq!([w.read("long"), w.read("short")], ["T", "T"]);
        assert_eq!(w.workload(), vec![]);
    }
}

#[test]
fn the_old_termctl_starts_reads_and_stops_terminals() {
    let Some(w) = old_client() else { return };
    let first = parrot(&w, "web", "--ready-text hello --label role=front");
    assert_eq!(w.ok("ls -q --label role=front"), first);
    assert!(w.ok("ls --long").contains("MiB") && w.ok("show web").contains("running"));
    assert_eq!(w.json(&format!("who --pid {}", w.pid("web")))["terminal"]["id"], first);
    w.ok("send web sent --enter");
    w.ok("wait web --text got-sent");
    assert_eq!(w.ok("logs web --tail 1"), "got-sent");
    w.ok("resize web 50x7");
    assert_eq!(w.json("screen web")["lines"].as_array().unwrap().len(), 7);

    let second = w.ok("restart web --ready-text hello");
    assert_eq!([w.state(&first), w.state(&second)], ["stopped", "running"]);
    w.ok("signal web TERM");
    w.exits(143, "wait web");

    let server = w.sh("--ready-text 'port \\d+'", LISTENER);
    let port = w.ok(&format!("logs {server}")).replace("port ", "");
    w.ok(&format!("wait {server} --port {port}"));
    assert_eq!(w.json(&format!("who --port {port}"))["terminal"]["id"], server);
    assert_eq!(w.json(&format!("stop {server} --dry-run"))["outcomes"][0]["result"], "planned");
    assert_eq!(w.json(&format!("stop {server}"))["outcomes"][0]["result"], "graceful");
    assert!(each(&w.json("audit")["entries"], "action").contains(&json!("stop")));

    let mut outsider = w.bystander();
    w.ok(&format!("kill-tree {}", outsider.0.id()));
    assert_eq!(outsider.code(), -1);

    assert_eq!(w.ok(&format!("rm {first}")), "removed 1 terminal");
    assert_eq!(w.ok("prune"), "removed 2 terminals");
    w.fails(3, "show web");
    w.fails(127, "run -- no-such-program");
    assert!(w.ok("doctor").contains(&format!("pid {} answers", w.daemon())));
    assert_eq!(w.ok("daemon stop"), "the daemon is stopped");
}

#[test]
fn the_old_termctl_shows_windows_and_events() {
    let Some(w) = old_client() else { return };
    let mut events = w.window("events", 200, 24);
    events.shows("snapshot");
    let id = parrot(&w, "web", "--ready-text hello");
    events.shows(&id);
    assert!(w.ok("tabs").contains("web"));
    attach_and_type(&w, "web");
    w.window("ui", 80, 24).shows("got-typed");
    assert_eq!(w.exits(4, "run --attach -- sh -c 'echo shown; exit 4'").out.trim(), "shown");
}

#[test]
fn the_old_termctl_pauses_and_keeps_threads() {
    let Some(w) = old_client() else { return };
    w.ok("thread new main --title 'Fix checkout'");
    w.ok("thread new helper --parent main");
    assert!(w.ok("thread activate main").contains("Fix checkout") && w.ok("thread ls").contains("helper"));
    let id = w.idle("--thread helper");

    let token = w.ok("pause --thread main");
    assert!(procs::is_frozen(w.pid(&id)) && w.ok("pauses").contains(&token));
    w.fails(124, "gate --thread helper --timeout 50ms");
    assert_eq!(w.ok(&format!("resume {token}")), "resumed 1 terminal");
    w.ok("gate --thread helper");
    w.exits(9, "pause --all -- sh -c 'exit 9'");

    w.ok("turn begin --thread main 'fix the cart'");
    w.ok("turn note --thread main --kind patch cart.js");
    w.ok("turn end --thread main");
    w.ok("turn begin --thread main 'never mind'");
    assert!(w.ok("turn interrupt --thread main").starts_with("rolled back"));
    assert_eq!(each(&w.json("turn ls --thread main")["turns"], "prompt"), ["fix the cart"]);
    assert!(w.ok("turn undo --thread main").starts_with("hid 1 turn"));

    let mut asker = w.background("ask --thread main 'JWT or sessions?'");
    let question = until_some("the question", || w.json("thread show main")["questions"].get(0).cloned());
    w.ok(&format!("answer {} sessions", question["id"]));
    assert_eq!((asker.code(), asker.output()), (0, "sessions\n".into()));

    w.ok("thread close main");
    assert_eq!(w.state(&id), "stopped");
}

#[test]
fn the_old_hook_and_mcp_server_serve_an_agent() {
    let Some(old) = old_binaries() else { return };
    isolated(|w| {
        let mut w = with_old_client(w, &old);
        let mut hook = w.background("hook codex");
        let event = json!({"hook_event_name": "SessionStart", "session_id": "agent"});
        write!(hook.0.stdin.take().unwrap(), "{event}").unwrap();
        assert_eq!(hook.code(), 0);
        assert_eq!(w.json("thread show agent")["thread"]["status"], "idle");

        let users = w.idle("");
        w.env.insert("TERMD_THREAD", "agent".into());
        let mut server = w.background("mcp");
        let mut requests = server.0.stdin.take().unwrap();
        let (sender, replies) = std::sync::mpsc::channel();
        let lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let next_result =
            || serde_json::from_str::<Value>(&replies.recv_timeout(DEADLINE).unwrap()).unwrap()["result"].take();

        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        writeln!(requests, "{}", json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello})).unwrap();
        assert_eq!(next_result()["serverInfo"]["name"], "termd");
        writeln!(requests, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).unwrap();
        let mut call = |tool: &str, arguments: Value| {
            let params = json!({"name": tool, "arguments": arguments});
            writeln!(requests, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}))
                .unwrap();
            text(&next_result()["content"][0]["text"])
        };

        call("start_terminal", json!({"command": "echo up; cat", "name": "own", "ready_text": "up"}));
        assert!(call("list_terminals", json!({})).contains("own"));
        assert!(call("stop_terminal", json!({"terminal": users})).contains("belongs to the user"));
        call("stop_terminal", json!({"terminal": "own"}));
        assert_eq!([w.state("own"), w.state(&users)], ["stopped", "running"]);
    });
}

#[test]
fn installing_over_the_old_programs_upgrades_live_tabs_entries_pauses_and_hooks() {
    let Some(old) = old_binaries() else { return };
    isolated(|mut w| {
        let install = |w: &World, from: &Path| {
            let copy = format!("cp --remove-destination {}/term{{d-keeper,d,ctl}} $D/bin", from.display());
            assert_eq!(w.shell(&format!("mkdir -p $D/bin; bash -c '{copy}'")).code, 0);
        };
        install(&w, &old);
        w.termctl = w.dir.join("bin/termctl");
        let path = format!("{}/bin:{}", w.dir.display(), w.env["PATH"].display());
        w.env.insert("PATH", path.into());
        w.ok("integrate claude");
        let mut tab = w.window("editor-shell -- sh -c 'echo hello; while read line; do echo got-$line; done'", 80, 24);
        tab.shows("hello");
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.background("$D/nap 600; true");
        let (nap, old_daemon) = (w.until_naps(1)[0].pid, w.daemon());
        let entry = until_some("the entry", || Some(w.ok("ls -q --thread chat")).filter(|id| !id.is_empty()));
        let token = w.ok("pause --thread chat");

        install(&w, Path::new(TERMCTL).parent().unwrap());

        // The first to come is the agent, with the hook line that the old release wrote.
        let settings: Value = serde_json::from_str(&w.read(".claude/settings.json")).unwrap();
        let line = text(&settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]);
        let event = json!({"hook_event_name": "PreToolUse", "session_id": "chat", "tool_name": "Read"});
        let hook = w.program("sh").args(["-c", &format!("echo '{event}' | {line}")]).spawn().unwrap();
        let mut hook = Background(hook);
        until("the old daemon's end", || procs::is_gone(old_daemon));
        assert_eq!(w.ok("ls -q --thread chat"), entry);
        assert_eq!(w.json("daemon status")["version"], termd_proto::VERSION);
        assert!(hook.is_waiting() && procs::is_frozen(nap));
        w.ok(&format!("resume {token}"));
        assert_eq!((hook.code(), procs::is_frozen(nap)), (0, false));

        until("the tab to take keys", || {
            tab.press("typed\r");
            tab.read(std::time::Duration::from_millis(200));
            tab.text().contains("got-typed")
        });
        agent.background("$D/nap 601; true");
        w.until_naps(2);
        w.ok(&format!("stop {entry}"));
        assert!(procs::is_gone(nap) && w.naps().len() == 1);
    });
}
