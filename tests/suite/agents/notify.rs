//! The `notify` setting.

use serde_json::Value;

use crate::harness::*;

fn notifying(script: &str) -> World {
    let w = World::new();
    let script = script.replace("$D", w.dir.to_str().unwrap());
    w.write("state/config.toml", format!("notify = [\"sh\", \"-c\", {script:?}]"));
    w.ok("thread new t");
    w
}

fn notices(w: &World) -> Vec<Value> {
    w.read("notices").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_question_and_a_failure_that_nobody_saw_arrive_as_data() {
    let w = notifying("cat >> $D/notices");
    w.exits(1, "run --attach -- false");
    w.fails(1, "run --ready-text up -- false");
    w.ok("run -- true");
    w.ok(&format!("stop {}", w.idle("")));
    let failed = w.sh("", "echo oops; exit 3");
    until("the failure", || notices(&w).len() == 1);
    let _asker = w.background("ask --thread t 'Ship $(touch pwned)?'");
    until("the question", || notices(&w).len() == 2);
    let [failure, question] = &notices(&w)[..] else { unreachable!() };
    assert_eq!((text(&failure["terminal"]["id"]), text(&failure["terminal"]["preview"])), (failed, "oops".into()));
    assert_eq!(question["question"]["text"], "Ship $(touch pwned)?");
}

#[test]
fn a_burst_is_bounded_and_a_program_that_hangs_is_killed() {
    let w = notifying("cat >> $D/notices; $D/nap 600; true");
    (0..12).for_each(|_| drop(w.ok("run -- false")));
    let _asker = w.background("ask --thread t Still?");
    until("the question", || w.read("notices").contains("Still?"));
    assert_eq!((w.until_naps(6).len(), notices(&w).len()), (6, 6));
    w.until_naps(0);
}
