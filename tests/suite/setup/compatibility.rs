//! What a release stored opens in every later one. The fixtures never change; a new format adds a folder.

use serde_json::json;

use crate::harness::*;
use crate::isolated;

fn restore(w: &World, fixture: &str) {
    w.write("state/config.toml", "keep_ended = \"36500d\"\nkeep_threads = \"36500d\"");
    assert_eq!(w.shell(&format!("cp -R {}/tests/fixtures/{fixture}/. $D/state", env!("CARGO_MANIFEST_DIR"))).code, 0);
}

fn world_of(fixture: &str) -> World {
    let w = World::new();
    restore(&w, fixture);
    w
}

#[test]
fn a_state_folder_of_format_1_opens_whole() {
    let w = world_of("format-1");

    let terminals = w.json("ls --ended")["terminals"].take();
    assert_eq!(each(&terminals, "name"), ["unattended", "build", "web"]);
    assert_eq!(each(&terminals, "state"), ["exited", "exited", "stopped"]);
    // This one ended while no daemon ran, so all that is known of its end is in its keeper's files.
    w.exits(9, "wait unattended");
    assert_eq!((w.ok("logs unattended"), w.ok("logs build")), ("alone".into(), "compiled".into()));
    assert_eq!(w.json("screen web")["lines"].as_array().unwrap().len(), 10);

    let brief = w.json("thread show child");
    assert_eq!(
        (&brief["ancestors"][0]["title"], &brief["pauses"][0]["reason"]),
        (&json!("Fix checkout"), &json!("plan review"))
    );
    assert_eq!(each(&w.json("turn ls --thread root --undone")["turns"], "undone"), [false, true]);
    assert_eq!(each(&w.json("turn ls --thread root --search cart")["turns"], "prompt"), ["fix the cart"]);
    assert_eq!(each(&w.json("audit")["entries"], "action"), ["stop", "undo", "pause"]);
    assert_eq!(w.state(&w.idle("--thread child")), "held");
}

#[test]
fn a_state_folder_of_format_3_opens_whole() {
    let w = world_of("format-3");
    let terminals = w.json("ls --ended")["terminals"].take();
    assert_eq!(each(&terminals, "name"), ["flaky", "piped", "shell"]);
    assert_eq!((&terminals[0]["restarts"], &terminals[0]["options"]["stop_signal"]), (&json!(1), &json!("SIGINT")));
    assert_eq!((&terminals[1]["options"]["pipe"], &terminals[2]["title"]), (&json!(true), &json!("my title")));
    // This one ended while no daemon ran.
    w.exits(9, "wait piped");
    assert_eq!(
        w.shell("TZ=UTC termctl logs piped -t").out,
        "2026-12-27T12:32:30.393+00:00 one\n2026-12-27T12:32:31.894+00:00 two\n"
    );

    let undo: serde_json::Value = serde_json::from_str(&w.read("state/vscode/undo.json")).unwrap();
    w.write("settings.json", text(&undo["/settings.json"]["after"]));
    w.write(
        "state/vscode/undo.json",
        json!({w.dir.join("settings.json").to_str().unwrap(): undo["/settings.json"]}).to_string(),
    );
    w.ok("integrate vscode --remove");
    assert_eq!(w.read("settings.json"), "{\"a\": 1}");
}

#[test]
fn a_state_folder_that_release_0_2_left_at_work_opens_whole() {
    // Its daemon adopts any process that names the stored chat.
    isolated(|w| {
        restore(&w, "release-0.2");
        // It is from another boot, so whatever was live then has ended.
        let listed = w.json("ls --ended")["terminals"].take();
        let by_id = |id: &str| listed.as_array().unwrap().iter().find(|terminal| terminal["id"] == id).unwrap();
        assert_eq!(each(&listed, "ended_at").iter().filter(|at| at.is_string()).count(), 7);
        assert_eq!(by_id("7jyyku")["labels"]["role"], "agent");
        assert_eq!((&by_id("1fjeis")["origin"], &by_id("1fjeis")["end_reason"]), (&json!("adopted"), &json!("stop")));
        assert_eq!((&by_id("2cymgd")["origin"], &by_id("2cymgd")["thread_id"]), (&json!("adopted"), &json!("chat")));
        assert_eq!(by_id("0ookbt")["restarts"], 3, "the run that was due never began");
        assert_eq!(by_id("0ookbt")["options"]["max_restarts"], 1000);
        assert_eq!(by_id("0ookbt")["options"]["memory_limit_bytes"], 1 << 30);
        assert_eq!([w.ok("logs 1fjeis"), w.ok("logs 2cymgd"), w.ok("logs 4vpgoh")], ["one", "two", "up"]);

        let brief = w.json("thread show chat");
        assert_eq!(brief["thread"]["title"], "Start the servers");
        assert_eq!(each(&brief["children"], "id"), ["helper"]);
        assert_eq!(each(&w.json("turn ls --thread chat")["turns"], "prompt"), ["Start the servers"]);
        assert_eq!(each(&w.json("pauses")["pauses"], "reason"), ["plan review", "deploy"]);
    });
}

#[test]
fn a_state_folder_that_release_0_3_left_at_work_opens_whole() {
    isolated(|w| {
        restore(&w, "release-0.3");
        // With no daemon, the pause marker holds the thread that it names and no other.
        let hook = |session| {
            let event = json!({"hook_event_name": "BeforeTool", "session_id": session});
            w.shell(&format!("echo '{event}' | TERMD_AUTOSTART=0 termctl hook gemini --deny-after 100ms")).code
        };
        assert_eq!(["chat", "other"].map(hook), [2, 0]);

        let entry = w.terminal("3akknl");
        assert_eq!((&entry["origin"], &entry["thread_id"]), (&json!("adopted"), &json!("chat")));
        assert_eq!([w.ok("logs 9sjdqz"), w.ok("logs 2obiby")], ["up", "tab"]);
        assert!(w.fails(6, "restart 2obiby").contains("editor"));
        let thread = w.json("thread show chat")["thread"].take();
        assert_eq!((&thread["agent"], &thread["agent_gone"]), (&json!("gemini"), &json!(true)));
        assert_eq!(each(&w.json("turn ls --thread chat")["turns"], "prompt"), ["Start the server", "Make a folder"]);
        assert_eq!(each(&w.json("pauses")["pauses"], "reason"), ["plan review"]);

        w.write(".claude/settings.json", w.read("state/claude-settings.json"));
        let record = w.read("state/integrated/claude.json").replace("/tmp/example", w.dir.to_str().unwrap());
        w.write("state/integrated/claude.json", record);
        w.ok("integrate claude --remove");
        assert_eq!(w.read(".claude/settings.json"), r#"{"hooks": {"Stop": []},"a":1}"#);
    });
}

#[test]
fn a_database_is_copied_before_it_is_migrated() {
    let w = world_of("format-1");
    w.ok("ls");
    let copy = rusqlite::Connection::open(w.dir.join("state/termd.db.format-1")).unwrap();
    let number = |query| copy.query_row(query, [], |row| row.get::<_, i64>(0)).unwrap();
    assert_eq!((number("PRAGMA user_version"), number("SELECT count(*) FROM terminals")), (1, 3));
    w.ok("prune");
    assert_eq!(number("SELECT count(*) FROM terminals"), 0, "what is pruned leaves the copy too");
}
