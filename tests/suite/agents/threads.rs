//! Threads, their turns and their questions.

use serde_json::{Value, json};

use crate::harness::*;

fn world() -> World {
    let w = World::new();
    w.ok("thread new t");
    w
}

fn question(w: &World) -> String {
    until_some("a question", || w.json("thread show t")["questions"][0]["id"].as_str().map(String::from))
}

fn thread(w: &World) -> Value {
    w.json("thread show t")["thread"].take()
}

#[test]
fn a_question_holds_its_tree_across_a_crash_and_is_answered_once() {
    let w = world();
    w.ok("thread new child --parent t");
    let id = w.idle("--thread child");
    w.ok("turn begin --thread t go");
    assert_eq!(thread(&w)["status"], "working");
    let mut asker = w.background("ask --thread t --pause 'Deploy?'");
    let asked = question(&w);
    w.reaches(&id, "paused");
    w.crash();
    assert_eq!((&thread(&w)["status"], procs::is_frozen(w.pid(&id))), (&json!("waiting"), true));
    assert!(w.ok("thread ls").contains(&format!("{asked}  Deploy?")));
    w.fails(6, "resume --thread t");
    w.ok(&format!("answer {asked} yes"));
    w.fails(6, &format!("answer {asked} no"));
    w.fails(3, "answer q-nosuch no");
    assert_eq!((asker.code(), asker.output(), w.state(&id)), (0, "yes\n".into(), "running".into()));
}

#[test]
fn a_turn_or_question_whose_holder_died_is_closed() {
    let (w, host) = (world(), World::new());
    let owner = host.bystander();
    w.ok(&format!("turn begin --thread t --owner-pid {} go", owner.0.id()));
    let asker = w.background("ask --thread t --pause Sure?");
    question(&w);
    drop((asker, owner));
    until("the thread to be idle", || thread(&w)["status"] == "idle");
    assert_eq!(
        (w.json("pauses"), &w.json("turn ls --thread t")["turns"][0]["state"]),
        (json!({"pauses": []}), &json!("interrupted"))
    );
}

#[test]
fn an_interrupt_before_any_visible_effect_gives_the_prompt_back() {
    let w = world();
    w.ok("turn begin --thread t --attachment a.png --mode plan 'fix it'");
    w.ok("turn note --thread t --kind reasoning hmm");
    w.ok("turn note --thread t --kind output ' '");
    w.fails(127, "run --thread t -- no-such-program");
    let expected = json!({"restored": {"prompt": "fix it", "attachments": ["a.png"], "mode": "plan"}, "effects": [], "outcomes": [], "confirmed_by": null});
    assert_eq!(
        (w.json("turn interrupt --thread t"), w.json("turn ls --thread t --undone")),
        (expected, json!({"turns": []}))
    );
}

#[test]
fn an_interrupt_after_an_effect_stops_that_turns_terminals_only() {
    let w = world();
    let older = w.idle("--thread t");
    w.ok("turn begin --thread t serve");
    let started = w.idle("--thread t");
    w.ok("turn note --thread t --kind patch src/app.js");
    let reply = w.json("turn interrupt --thread t");
    assert_eq!(
        (&reply["restored"], each(&reply["effects"], "kind")),
        (&Value::Null, vec![json!("terminal"), json!("patch")])
    );
    assert_eq!(
        (w.live(), w.naps().len(), &w.terminal(&started)["end_reason"]),
        ([older].into(), 1, &json!("interrupt"))
    );
    let last = w.json("thread show t")["last_intervention"].take();
    assert_eq!(
        (&last["action"], &last["result"], &last["actor"]["program"]),
        (&json!("interrupt"), &json!("graceful"), &json!("termctl"))
    );
}

#[test]
fn a_note_or_a_start_that_races_with_an_interrupt_lands_on_one_side() {
    let w = world();
    for _ in 0..15 {
        w.ok("turn begin --thread t go");
        let mut racers =
            ["turn note --thread t --kind tool ls", "--json turn interrupt --thread t", "run --thread t -- $D/nap 600"]
                .map(|line| w.background(line));
        let noted = racers[0].code() == 0;
        let reply: Value = serde_json::from_str(&racers[1].output()).unwrap();
        let terminal = w.terminal(&racers[2].output());
        let in_turn = !terminal["turn_id"].is_null();
        assert_eq!(each(&reply["effects"], "kind").len(), usize::from(noted) + usize::from(in_turn));
        assert_eq!((reply["restored"].is_null(), terminal["state"] == "stopped"), (noted || in_turn, in_turn));
    }
}

#[test]
fn undo_hides_keeps_and_says_what_it_did_not_undo() {
    let w = world();
    for prompt in ["alpha", "bravo", "charlie"] {
        w.ok(&format!("turn begin --thread t {prompt}"));
        w.ok(&format!("turn note --thread t --kind output 'did {prompt}'"));
        w.idle("--thread t");
        w.ok("turn end --thread t");
    }
    assert!(w.fails(6, "turn undo --thread t 4").contains("only 3 turns"));
    let undo = w.json("turn undo --thread t 2");
    assert_eq!((&undo["context_revision"], each(&undo["effects"], "still_running")), (&json!(1), vec![json!(true); 2]));
    w.crash();
    assert_eq!(each(&w.json("turn ls --thread t")["turns"], "prompt"), ["alpha"]);
    assert_eq!(w.json("turn ls --thread t --search bravo"), json!({"turns": []}));
    assert_eq!(each(&w.json("turn ls --thread t --undone")["turns"], "undone"), [false, true, true]);
    assert_eq!((&thread(&w)["preview"], w.naps().len()), (&json!("did alpha"), 3));
}

#[test]
fn search_takes_the_users_words_as_text() {
    let w = world();
    w.ok("turn begin --thread t 'fix the \"cart\" NOT the café'");
    w.ok("turn note --thread t --kind patch src/app.js");
    for (words, found) in [
        ("cart app.js", 1),
        ("NOT", 1),
        ("\"cart", 1),
        ("CAFÉ", 1),
        ("fix OR nothing", 0),
        ("car*", 0),
        ("text:fix", 0),
        ("-- ' ; (", 0),
    ] {
        assert_eq!(
            each(&w.json(&format!("turn ls --thread t --search {}", quote(words)))["turns"], "id").len(),
            found,
            "{words}"
        );
    }
}

#[test]
fn a_step_out_of_order_or_too_large_changes_nothing() {
    let w = world();
    for line in ["note --kind output x", "end", "interrupt", "undo"] {
        w.fails(6, &format!("turn {line} --thread t"));
    }
    let oversized = w.shell("head -c 3000000 /dev/zero | tr '\\0' x | termctl turn begin --thread t -");
    assert!(oversized.code == 2 && oversized.err.contains("limit is 1048576"), "{oversized:?}");
    w.fails(3, "turn begin --thread nosuch go");
    w.ok("turn begin --thread t first");
    w.fails(6, "turn begin --thread t second");
    w.fails(6, "turn undo --thread t");
    assert_eq!(each(&w.json("turn ls --thread t")["turns"], "prompt"), ["first"]);
}

#[test]
fn closing_ends_the_tree_and_is_audited_for_each_thread() {
    let w = world();
    for it in ["child --parent t --permission network", "fork --forked-from t"] {
        w.ok(&format!("thread new {it}"));
    }
    let [_, fork] = ["child", "fork"].map(|it| w.idle(&format!("--thread {it}")));
    let mut asker = w.background("ask --thread t --pause Sure?");
    question(&w);
    w.ok("thread close t");
    assert_eq!(
        (asker.code(), w.live(), each(&w.json("thread ls")["threads"], "id")),
        (6, [fork].into(), vec![json!("fork")])
    );
    assert_eq!(each(&w.json("audit --thread child")["entries"], "action"), ["pause", "resume", "stop"]);
    assert_eq!(w.json("audit --thread fork"), json!({"entries": []}));
    w.fails(6, "run --thread child -- true");
    let brief = w.json("thread show child");
    assert_eq!(
        (&brief["thread"]["status"], &brief["thread"]["permissions"], &brief["ancestors"][0]["id"]),
        (&json!("closed"), &json!(["network"]), &json!("t"))
    );
}

#[test]
fn a_terminal_started_for_a_subagent_is_an_effect_of_the_callers_turn() {
    let mut w = World::new();
    w.ok("thread new main");
    w.ok("turn begin --thread main delegate");
    w.env.insert("TERMD_THREAD", "main".into());
    let id = w.idle("--thread helper");
    let reply = w.json("turn interrupt");
    assert_eq!((&reply["restored"], each(&reply["effects"], "terminal_id")), (&json!(null), vec![json!(id)]));
    assert_eq!((&reply["effects"][0]["still_running"], w.naps().len()), (&json!(true), 1));
}

#[test]
fn search_finds_words_that_have_no_spaces_or_no_letters() {
    let w = World::new();
    w.ok("thread new t");
    for prompt in ["请修复登录页面的错误", "what is ??? here", "API設計"] {
        w.ok(&format!("turn begin --thread t {}", quote(prompt)));
        w.ok("turn end --thread t");
    }
    let found =
        |words: &str| each(&w.json(&format!("turn ls --thread t --search {}", quote(words)))["turns"], "prompt");
    assert_eq!(found("登录"), ["请修复登录页面的错误"]);
    assert_eq!(found("HERE ???"), ["what is ??? here"]);
    assert_eq!((found("???"), found("api設計")), (vec![json!("what is ??? here")], vec![json!("API設計")]));
    assert_eq!(found("here 登录").len(), 0);
}
