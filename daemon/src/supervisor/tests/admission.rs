use super::*;

#[tokio::test]
async fn parallel_starts_of_one_name_make_one_terminal_and_leave_one_folder() {
    let w = World::new().await;
    let start = || w.start(named("web", NameConflict::Reuse));
    let (first, second, third) = tokio::join!(start(), start(), start());
    assert_eq!([&second, &third], [&first; 2]);
    assert_eq!(std::fs::read_dir(w.home.path().join("terminals")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_name_is_replaced_only_by_its_own_thread() {
    let w = World::new().await;
    let old = w.start(named("web", NameConflict::Unspecified)).await;
    let foreign = StartOrder { thread: Some(thread("other")), ..named("web", NameConflict::Replace) };
    assert_eq!(reason(w.try_start(named("web", NameConflict::Unspecified)).await), ErrorReason::NameInUse);
    assert_eq!((reason(w.try_start(foreign).await), w.run_of(&old)), (ErrorReason::NameInUse, Run::Running));

    let new = w.start(named("web", NameConflict::Replace)).await;
    assert_eq!((w.run_of(&old), w.run_of(&new)), (Run::Dead, Run::Running));
}

#[tokio::test]
async fn a_repeated_request_gets_the_same_terminal_even_after_its_end() {
    let w = World::new().await;
    let request = || StartOrder { request_id: Some("r".into()), ..shell() };
    let first = w.start(request()).await;
    w.stop(&first).await;
    assert_eq!(w.start(request()).await, first);
}

#[tokio::test]
async fn at_the_limit_a_terminal_can_still_be_replaced() {
    let w = World::with(Config { max_terminals: 1, ..Config::default() }).await;
    w.start(named("web", NameConflict::Unspecified)).await;
    assert_eq!(reason(w.try_start(shell()).await), ErrorReason::LimitReached);
    assert_eq!(w.try_start(named("web", NameConflict::Replace)).await.unwrap().state, TerminalState::Running);
}

#[tokio::test]
async fn a_start_in_a_paused_scope_is_held_or_refused() {
    let w = World::new().await;
    let token = w.pause(pause_of(ScopeName::All)).await;
    assert_eq!(reason(w.try_start(StartOrder { no_queue: true, ..shell() }).await), ErrorReason::Paused);
    let held = w.start(shell()).await;
    assert_eq!((w.view(&held).state, w.view(&held).record.started()), (TerminalState::Held, None));
    w.resume(token).await;
    assert_eq!(w.run_of(&held), Run::Running);
}
