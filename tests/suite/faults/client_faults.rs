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
    crate::isolated(|w| {
        w.ok("thread new s");
        let token = w.ok("pause --thread s");
        w.write("state/paused", "");
        let suspended = suspend_daemon(&w);
        let mut hook = tool_call(&w, "");
        assert!(hook.is_waiting());
        drop(suspended);
        assert!(hook.is_waiting());
        w.ok(&format!("resume {token}"));
        assert_eq!(hook.code(), 0);
    });
}

#[test]
fn a_stuck_daemon_denies_a_tool_call_only_while_a_pause_is_in_force() {
    crate::isolated(|w| {
        w.ok("thread new s");
        let _suspended = suspend_daemon(&w);
        assert_eq!(tool_call(&w, "").code(), 0);
        w.write("state/paused", "");
        assert_eq!(tool_call(&w, "--deny-after 1s").code(), 2);
        assert!(w.read("said").contains("the daemon does not respond"), "{}", w.read("said"));
    });
}

#[test]
fn a_daemon_that_cannot_start_lets_a_tool_call_go_once_no_pause_is_in_force() {
    crate::isolated(|w| {
        w.write("state/config.toml", "grace = [");
        w.write("state/paused", "");
        assert_eq!(tool_call(&w, "--deny-after 100ms").code(), 2);
        assert!(w.read("said").contains("config.toml"), "{}", w.read("said"));
        let mut hook = tool_call(&w, "");
        assert!(hook.is_waiting());
        std::fs::remove_file(w.dir.join("state/paused")).unwrap();
        assert_eq!(hook.code(), 0);
    });
}

#[test]
fn another_threads_pause_delays_no_tool_call_even_if_the_daemon_must_be_started() {
    crate::isolated(|w| {
        w.ok("thread new other");
        w.ok("pause --thread other");
        w.write("state/paused", "");
        w.crash();
        assert_eq!(tool_call(&w, "").code(), 0);
    });
}

/// The JSON files that `integrate` edits, by agent.
const AGENT_FILES: [(&str, &str); 3] =
    [("claude", ".claude/settings.json"), ("claude", ".claude.json"), ("codex", ".codex/hooks.json")];

#[test]
fn integrate_keeps_every_byte_that_is_not_termds() {
    let clean = r#"{
    "numbers": [0.1234567890123456789, 123456789012345678901234567890, 1e3, -0.0, 1E400],
    "text": "caf\u00e9 \/ \ud83d\ude00",
    "mcpServers": {
        "other": {"timeout": 1.50}
    },
    "hooks": {
        "Stop": [
            {"hooks": [{"type": "command", "command": "mine", "timeout": 6e1}]}
        ]
    }
}
"#;
    let commented = format!("// mine\n{}", clean.replace("    \"text\"", "    /* why */ // and how\n    \"text\""));
    let variants = [
        clean.into(),
        format!("\u{feff}{clean}"),
        commented.replace('\n', "\r\n"),
        commented,
        clean.replace("    ", "\t"),
        clean.replace("}\n ", "},\n ").replace("]\n", "],\n").replace("}\n}", "},\n}"),
        clean.trim_end().into(),
    ];
    for (original, (agent, file)) in variants.iter().flat_map(|text| AGENT_FILES.map(|file| (text, file))) {
        let w = World::new();
        w.write(file, original);
        w.ok(&format!("integrate {agent}"));
        let edited = w.read(file);
        assert!(edited.contains("termctl"), "{edited}");
        assert!(original.lines().all(|line| edited.contains(line)), "{edited}");
        assert_eq!(edited.replace("\r\n", "").contains('\n'), !original.contains('\r'), "{edited:?}");
        assert_eq!(w.json(&format!("integrate {agent}"))["changed_files"], json!([]));
        w.ok(&format!("integrate {agent} --remove"));
        assert_eq!(&w.read(file), original);
    }
}

#[test]
fn integrate_updates_its_hook_in_place_under_the_key_that_the_agent_reads() {
    let w = World::new();
    let (mine, old) = (json!({"command": "mine"}), json!({"type": "command", "command": "/old/termctl hook codex"}));
    let hooks = json!({"Stop": [{"hooks": [old, mine]}, {"matcher": "", "hooks": [old]}]});
    w.write(".codex/hooks.json", format!(r#"{{"hooks": {{}}, "hooks": {hooks}}}"#));
    let hooks = || serde_json::from_str::<Value>(&w.read(".codex/hooks.json")).unwrap()["hooks"].take();
    w.ok("integrate codex");
    let groups = each(&hooks()["Stop"], "hooks");
    assert!(groups.len() == 1 && text(&groups[0][0]["command"]).contains(TERMCTL) && groups[0][1] == mine);
    w.ok("integrate codex --remove");
    assert_eq!(hooks(), json!({"Stop": [{"hooks": [mine]}]}));
}

#[test]
fn integrate_keeps_a_text_that_claude_code_cut_in_the_middle_of_an_emoji() {
    let w = World::new();
    let old = concat!("{\n", r#"  "history": ["hi \ud83d", "\ud83d\ude00", "C:\\udev"]"#, "\n}\n");
    w.write(".claude.json", old);
    w.ok("integrate claude");
    assert!(w.read(".claude.json").contains("mcpServers"));
    w.ok("integrate claude --remove");
    assert_eq!(w.read(".claude.json"), old);
}

#[test]
fn a_quiet_attach_still_tells_of_a_timeout() {
    let w = World::new();
    let done = finish(&mut w.command("run --attach --quiet --timeout 100ms -- $D/nap 600"));
    assert!(done.code == 124 && done.err.contains("timed out"), "{}", done.err);
}

#[test]
fn flags_that_contradict_each_other_are_refused() {
    let w = World::new();
    w.fails(2, "run --auto-port --env PORT=1234 -- true");
    w.fails(2, "logs --all --since 1m --until 2m");
}

#[test]
fn integrate_keeps_the_hooks_and_the_server_on_one_instance() {
    let w = World::new();
    for (agent, file) in [("claude", ".claude.json"), ("codex", ".codex/config.toml")] {
        let integrate = |command: &mut std::process::Command| assert!(command.output().unwrap().status.success());
        integrate(w.command(&format!("integrate {agent}")).env("TERMD_SOCKET", w.dir.join("other.sock")));
        assert!(w.read(file).contains("other.sock"));
        integrate(&mut w.command(&format!("integrate {agent}")));
        assert!(!w.read(file).contains("other.sock"));
    }
}

#[test]
fn integrate_names_what_is_wrong_with_a_file_and_changes_nothing() {
    let w = World::new();
    let faults: [(&[u8], _); 5] = [
        (br#"{"a": "\ud83d"}"#, "unpaired high surrogate"),
        (b"{\n\"a\": 1\n\"b\": 2}", "line 2"),
        (b"[]", "not a JSON object"),
        (br#"{"hooks": {"Stop": 1}}"#, "hooks.Stop is not a list"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
    ];
    for (content, cause) in faults {
        w.write(".claude/settings.json", content);
        let error = w.fails(1, "integrate claude");
        assert!(error.contains(cause) && !w.has(".claude.json"), "{error}");
    }
}

#[test]
fn a_client_of_another_user_is_told_so_and_starts_no_daemon() {
    if !crate::is_linux() {
        return;
    }
    let mut w = World::new();
    // The other user may not use the cgroup of the tests.
    w.env.insert("TERMD_CONTAINMENT", "subreaper".into());
    if !nix::unistd::geteuid().is_root() {
        return crate::skip("a test that needs root");
    }
    w.shell(&format!("mkdir $D/bin $D/state; cd $(dirname {TERMCTL}); cp termd termd-keeper termctl $D/bin"));
    w.shell("chmod -R a+rX $D; chown 60001 $D/state");
    let as_user =
        |uid, line| w.shell(&format!("setpriv --reuid {uid} --regid {uid} --clear-groups $D/bin/termctl {line}"));
    let names_the_owner = |error: String| assert!(error.contains("belongs to another user, uid 60001"), "{error}");

    names_the_owner(w.fails(1, "ls"));
    assert_eq!(as_user(60001, "daemon start").code, 0);
    for line in ["ls", "run -- true", "rm web", "events", "daemon status", "daemon stop"] {
        names_the_owner(w.fails(7, line));
    }
    let denied = as_user(60002, "ls").err;
    assert!(denied.contains("Permission denied"), "{denied}");
    names_the_owner(denied);
    assert_eq!(as_user(60001, "daemon stop").code, 0);
}

#[test]
fn an_attached_run_says_why_it_was_stopped() {
    let w = World::new();
    let timed_out = w.exits(124, "run --attach --timeout 200ms -- $D/nap 600");
    assert!(timed_out.err.contains("timed out") && timed_out.out.is_empty(), "{timed_out:?}");
    assert_eq!(w.exits(143, "run --attach -- sh -c 'kill $$'").err, "");

    let said_after = |flags: &str, stop: &mut dyn FnMut()| {
        let mut command = w.command(&format!("run --attach {flags} -- $D/nap 600"));
        let mut run = Background(command.stderr(std::process::Stdio::piped()).spawn().unwrap());
        w.until_naps(1);
        stop();
        assert_eq!(run.code(), 143);
        std::io::read_to_string(run.0.stderr.take().unwrap()).unwrap()
    };
    assert!(said_after("--name web", &mut || drop(w.ok("stop web"))).contains("web was stopped on request"));
    let mut owner = Some(w.bystander());
    let flags = format!("--owner-pid {}", owner.as_ref().unwrap().0.id());
    assert!(said_after(&flags, &mut || drop(owner.take())).contains("its owner ended"));
    w.ok("thread new t");
    w.ok("turn begin --thread t go");
    assert!(said_after("--thread t", &mut || drop(w.ok("turn interrupt --thread t"))).contains("interrupted"));
}

#[test]
fn a_stop_is_explained_even_if_a_child_outlasts_the_command() {
    let w = World::with_config("grace = \"500ms\"");
    let script = quote("(trap '' TERM HUP; exec $D/nap 600) & wait");
    let done = w.exits(124, &format!("run --attach --timeout 500ms -- sh -c {script}"));
    assert!(done.err.contains("timed out"), "{done:?}");
}

#[test]
fn a_reader_that_leaves_ends_any_command_with_141_in_silence() {
    let w = World::new();
    let piped = w.shell("{ termctl run --attach -- seq 100000; echo $? >&2; } | head -1");
    assert_eq!((piped.out.trim(), piped.err.trim()), ("1", "141"));

    w.sh("--name web --thread t --ready-text up", "echo up; $D/nap 600");
    let lines =
        ["attach web", "logs web", "logs -f web", "ls", "--json ls", "events", "screen web", "completions bash"];
    for line in lines {
        let (_, closed) = std::io::pipe().unwrap();
        let done = finish(w.command(line).stdout(closed));
        assert_eq!((done.code, &*done.err), (141, ""), "{line}");
    }
}

#[test]
fn a_remedy_works_as_typed_whatever_the_path() {
    let mut w = World::new();
    w.env.insert("TERMD_HOME", w.dir.join("it's my $state").into());
    w.ok("daemon start");
    w.shell("chmod 755 \"$TERMD_HOME\"");
    let remedy = || {
        let report: Value = serde_json::from_str(&finish(&mut w.command("--json doctor")).out).unwrap();
        report["checks"].as_array().unwrap().iter().find(|check| check["name"] == "home").unwrap()["remedy"].clone()
    };
    assert_eq!(w.shell(&text(&remedy())).code, 0);
    assert_eq!(remedy(), Value::Null);
}

#[test]
fn the_hint_for_text_that_begins_with_a_dash_works() {
    let w = World::new();
    w.ok("thread new t");
    assert!(w.fails(2, "turn begin --thread t '- fix it'").contains("put -- before it"));
    w.ok("turn begin --thread t -- '- fix it'");
}
