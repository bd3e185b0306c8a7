//! What a release stored opens in every later one. The fixtures never change; a new format adds a folder.

use serde_json::json;

use crate::harness::*;

fn world_of(fixture: &str) -> World {
    let w = World::with_config("keep_ended = \"36500d\"\nkeep_threads = \"36500d\"");
    assert_eq!(w.shell(&format!("cp -R {}/tests/fixtures/{fixture}/. $D/state", env!("CARGO_MANIFEST_DIR"))).code, 0);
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
