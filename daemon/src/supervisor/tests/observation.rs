use termd_core::adoption::ShellCall;
use termd_proto::v1::{Observation, ThreadStatus};

use super::*;
use crate::supervisor::HolderName;
use crate::supervisor::naming::Access;
use crate::supervisor::threads::{Observed, Verdict};

impl World {
    /// Reports an event of the thread `chat` from a hook that the agent runs through a shell. Returns whether it must wait.
    async fn hook(&self, agent: i32, observation: Observation, command: Option<&str>) -> bool {
        let shell = self.processes.spawn(agent, "sh", "HOME=/");
        let caller = Caller { pid: self.processes.spawn(shell, "termctl", "HOME=/"), ..self.caller() };
        let event = Observed {
            thread: thread("chat"),
            observation,
            holder: Some(HolderName::Pid(shell)),
            call: command.map(|command| ShellCall { id: command.into(), command: command.into() }),
            ..Observed::default()
        };
        let must_wait = self.rooms.agents.observe(&caller, event, false).await.unwrap().0 == Verdict::Wait;
        [caller.pid, shell].into_iter().for_each(|pid| self.processes.exit(pid, 0));
        must_wait
    }

    fn status(&self) -> ThreadStatus {
        let state = self.rooms.state.read();
        state.thread_viewer()(state.thread(&thread("chat")).unwrap()).unwrap().status()
    }
}

#[tokio::test]
async fn each_event_puts_the_thread_right_whatever_was_missed() {
    use Observation::*;
    let w = World::new().await;
    let agent = w.processes.spawn(1, "agent", "HOME=/");
    for (observation, status) in [
        (ToolStarting, ThreadStatus::Working),
        (PermissionRequested, ThreadStatus::Waiting),
        (ToolFinished, ThreadStatus::Working),
        (PermissionRequested, ThreadStatus::Waiting),
        (Interrupted, ThreadStatus::Idle),
    ] {
        w.hook(agent, observation, None).await;
        assert_eq!(w.status(), status, "after {observation:?}");
    }
}

#[tokio::test]
async fn a_turn_ends_with_its_agent_and_not_with_the_hooks_shell() {
    let w = World::new().await;
    let agent = w.processes.spawn(1, "agent", "HOME=/");
    w.hook(agent, Observation::Prompted, None).await;
    w.rooms.naming.scope(&w.caller(), &ScopeName::All, Access::Read).await.unwrap();
    assert_eq!(w.status(), ThreadStatus::Working);
    w.processes.exit(agent, 1);
    until(|| w.status() == ThreadStatus::Idle).await;
}

#[tokio::test]
async fn a_hook_below_systemd_begins_nothing_for_an_exited_agent_until_the_chat_is_resumed() {
    use Observation::*;
    let w = World::new().await;
    let systemd = w.processes.spawn(1, "systemd", "HOME=/");
    let agent = w.processes.spawn(systemd, "agent", "HOME=/");
    let report = async |parent_pid, observation, id: &str| {
        let event = Observed {
            profile: Some("claude".into()),
            thread: thread(id),
            parent: (id != "chat").then(|| thread("chat")),
            observation,
            holder: Some(HolderName::Pid(parent_pid)),
            ..Observed::default()
        };
        w.rooms.agents.observe(&w.caller(), event, false).await.unwrap();
    };
    report(agent, Prompted, "chat").await;
    w.processes.exit(agent, 1);
    until(|| w.status() == ThreadStatus::Idle).await;

    report(systemd, Prompted, "chat").await;
    report(systemd, Prompted, "subagent").await;
    assert!(w.rooms.state.read().store().open_turns().unwrap().is_empty());
    report(systemd, SessionStarted, "chat").await;
    report(systemd, Prompted, "chat").await;
    assert_eq!(w.status(), ThreadStatus::Working);
}

#[tokio::test]
async fn late_news_of_an_interrupt_leaves_the_next_turn_alone() {
    use Observation::*;
    let w = World::new().await;
    let agent = w.processes.spawn(1, "agent", "HOME=/");
    for (observation, turn, status) in [
        (Prompted, "first", ThreadStatus::Working),
        (Prompted, "second", ThreadStatus::Working),
        (Interrupted, "first", ThreadStatus::Working),
        (Interrupted, "second", ThreadStatus::Idle),
        (Prompted, "third", ThreadStatus::Working),
        (Interrupted, "one whose prompt was missed", ThreadStatus::Idle),
    ] {
        let event = Observed {
            profile: Some("codex".into()),
            thread: thread("chat"),
            observation,
            turn_key: Some(turn.into()),
            holder: Some(HolderName::Pid(agent)),
            ..Observed::default()
        };
        w.rooms.agents.observe(&w.caller(), event, false).await.unwrap();
        assert_eq!(w.status(), status, "after {observation:?} in {turn}");
    }
}

#[tokio::test]
async fn a_pause_finds_an_agents_new_command_and_shuts_its_gate() {
    let w = World::new().await;
    let agent = w.processes.spawn(1, "agent", "HOME=/");
    assert!(!w.hook(agent, Observation::ToolStarting, Some("serve")).await);
    let server = w.processes.spawn(agent, "serve", "HOME=/ CODEX_THREAD_ID=chat CODEX_TOOL_CALL_ID=serve");
    w.pause(pause_of(tree("chat"))).await;
    assert_eq!([server, agent].map(|pid| w.processes.run_of(pid)), [Run::Stopped, Run::Running]);
    assert!(w.hook(agent, Observation::ToolStarting, None).await);
}
