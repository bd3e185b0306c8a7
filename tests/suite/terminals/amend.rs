//! `set`.

use serde_json::json;

use crate::harness::*;

#[test]
fn set_renames_relabels_hands_over_and_keeps_and_is_audited() {
    let w = World::new();
    let owner = w.bystander();
    let id = w.idle(&format!("--name old --label a=1 --label b=2 --thread first --owner-pid {}", owner.0.id()));
    w.ok("thread new second");
    w.ok("set old --name web --label b=3 --unlabel a --thread second --keep");
    drop(owner);
    w.crash();
    w.ok("stop --thread first");
    let terminal = w.terminal("web");
    assert_eq!((text(&terminal["id"]), &terminal["labels"], w.naps().len()), (id, &json!({"b": "3"}), 1));
    assert_eq!(w.json("audit web")["entries"][0]["action"], "set");
    w.ok("stop --thread second");
    assert_eq!(w.naps(), []);
}

#[test]
fn a_handover_joins_the_new_threads_pause_and_cannot_leave_one() {
    let w = World::new();
    w.idle("--name web --thread free");
    w.ok("thread new held");
    w.ok("pause --thread held");
    w.ok("set web --thread held");
    assert!(procs::is_frozen(w.pid("web")));
    w.fails(6, "set web --thread free --name escaped");
    assert_eq!(w.terminal("web")["thread_id"], "held");
}

#[test]
fn a_set_that_cannot_be_done_changes_nothing() {
    let w = World::new();
    let (id, _) = (w.idle("--name web"), w.idle("--name api"));
    for (code, flags) in
        [(2, ""), (2, "--name 7up"), (6, "--name api"), (3, "--name new --thread nobody"), (2, "--label x")]
    {
        w.fails(code, &format!("set web {flags}"));
    }
    assert_eq!(w.terminal(&id)["name"], "web");
    w.ok("stop web");
    w.fails(6, "set web --keep");
}
