use super::*;
use crate::supervisor::naming::{Access, RECENT};

#[tokio::test]
async fn a_name_from_another_workspace_can_be_read_but_not_changed() {
    let w = World::new().await;
    let (web, elsewhere) = (w.start(named("web", NameConflict::Unspecified)).await, w.caller_in("blog"));
    assert_eq!(w.rooms.naming.terminal(&elsewhere, "web", Access::Read).await, Ok(web));
    assert_eq!(reason(w.rooms.naming.terminal(&elsewhere, "web", Access::Change).await), ErrorReason::NotFound);
}

#[tokio::test]
async fn a_prefix_stays_ambiguous_for_a_while_after_one_of_its_terminals_ends() {
    let w = World::new().await;
    let mut ids: Vec<TerminalId> = Vec::new();
    let (ended, live) = loop {
        let new = w.start(shell()).await;
        match ids.iter().find(|old| old.0[..1] == new.0[..1]) {
            Some(old) => break (old.clone(), new),
            None => ids.push(new),
        }
    };
    w.stop(&ended).await;
    let (caller, prefix) = (w.caller(), live.0[..1].to_owned());
    assert_eq!(reason(w.rooms.naming.terminal(&caller, &prefix, Access::Read).await), ErrorReason::Ambiguous);
    w.clock.advance(RECENT);
    assert_eq!(w.rooms.naming.terminal(&caller, &prefix, Access::Read).await, Ok(live));
}

#[tokio::test]
async fn a_wide_scope_skips_the_terminal_that_its_caller_runs_in() {
    let w = World::new().await;
    let (own, other) = (w.start(shell()).await, w.start(shell()).await);
    let caller = Caller { pid: w.processes.spawn(w.pid(&own), "termctl", ""), ..w.caller() };
    let resolved = w.rooms.naming.resolve(&caller, &ScopeName::All, Access::Change).await.unwrap();
    assert_eq!((resolved.terminals, resolved.skipped), (vec![other], vec![own]));
}

#[tokio::test]
async fn a_thread_may_change_its_descendants_terminals_and_not_its_parents() {
    let w = World::new().await;
    let as_thread = |id| Caller { thread: Some(thread(id)), only_own: true, ..w.caller() };
    let parents = w.start(in_thread("parent")).await;
    let childs =
        w.rooms.lifecycle.start(as_thread("parent"), in_thread("child")).await.unwrap().terminal.record.id.clone();
    assert!(w.rooms.naming.terminal(&as_thread("parent"), &childs.0, Access::Change).await.is_ok());
    assert_eq!(
        reason(w.rooms.naming.terminal(&as_thread("child"), &parents.0, Access::Change).await),
        ErrorReason::Refused
    );
}
