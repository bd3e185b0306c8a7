//! What a release stored opens in every later one. The fixtures never change; a new format adds a folder.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_state_folder_of_format_1_opens_whole() {
    let w = World::with_config("keep_ended = \"36500d\"\nkeep_threads = \"36500d\"");
    assert_eq!(w.shell(&format!("cp -R {}/tests/fixtures/format-1/. $D/state", env!("CARGO_MANIFEST_DIR"))).code, 0);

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
