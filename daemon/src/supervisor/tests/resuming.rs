use termd_core::options::Options;
use termd_core::rerun::Policy;
use termd_core::terminal::{EndReason, Exit, Life};

use super::*;
use crate::supervisor::HolderName;

#[tokio::test]
async fn a_terminal_thaws_only_when_its_last_token_goes() {
    let w = World::new().await;
    let id = w.start(in_thread("chat")).await;
    let (narrow, wide) = (w.pause(pause_of(just(&id))).await, w.pause(pause_of(tree("chat"))).await);
    w.resume(wide).await;
    assert_eq!(w.run_of(&id), Run::Stopped);
    w.resume(narrow).await;
    assert_eq!(w.run_of(&id), Run::Running);
}

#[tokio::test]
async fn a_scope_is_resumed_without_force_only_if_it_has_one_untied_token() {
    let w = World::new().await;
    let id = w.start(shell()).await;
    let resume = |force| w.rooms.pauses.resume_scope(w.caller(), just(&id), force);
    let holder = Some(HolderName::Pid(w.processes.spawn(1, "owner", "")));
    w.pause(PauseOrder { holder, ..pause_of(just(&id)) }).await;
    assert_eq!(reason(resume(false).await), ErrorReason::Refused);
    w.pause(pause_of(just(&id))).await;
    assert_eq!((reason(resume(false).await), w.run_of(&id)), (ErrorReason::Ambiguous, Run::Stopped));
    assert_eq!(resume(true).await.unwrap().terminals, [id]);
}

#[tokio::test]
async fn a_token_goes_with_its_time_or_its_holder() {
    let w = World::new().await;
    let (timed, held, owner) = (w.start(shell()).await, w.start(shell()).await, w.processes.spawn(1, "owner", ""));
    w.pause(PauseOrder { ttl: Some(Duration::from_secs(3600)), ..pause_of(just(&timed)) }).await;
    w.pause(PauseOrder { holder: Some(HolderName::Pid(owner)), ..pause_of(just(&held)) }).await;
    w.clock.advance(Duration::from_secs(3600));
    w.reaches(&timed, TerminalState::Running).await;
    assert_eq!(w.run_of(&held), Run::Stopped);
    w.processes.exit(owner, 0);
    w.reaches(&held, TerminalState::Running).await;
}

#[tokio::test]
async fn a_long_pause_does_not_reset_a_crash_loop() {
    let w = World::new().await;
    let options = Options { rerun: Some(Policy { always: false, most_in_a_row: 1 }), ..Options::default() };
    let id = w.start(StartOrder { options, ..shell() }).await;
    w.processes.exit(w.pid(&id), 1);
    until(|| matches!(w.view(&id).record.life(), Life::Restarting { due: Some(_), .. })).await;
    w.clock.advance(Duration::from_secs(1));
    w.reaches(&id, TerminalState::Running).await;

    let token = w.pause(pause_of(just(&id))).await;
    w.clock.advance(Duration::from_secs(3600));
    w.resume(token).await;
    w.processes.exit(w.pid(&id), 2);
    w.reaches(&id, TerminalState::Exited).await;
    assert!(matches!(
        w.view(&id).record.life(),
        Life::Ended { exit: Some(Exit::Code(2)), reason: EndReason::Exit, .. }
    ));
}
