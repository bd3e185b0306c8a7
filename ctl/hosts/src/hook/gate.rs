//! Recording an event, and waiting while its thread is paused. While the daemon cannot say, the pause marker decides.

use std::io::ErrorKind;
use std::os::unix::process::parent_id;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, test_kill_process};
use termd_client::{Client, Result, TIMED_OUT, call, calls};
use termd_proto::Paths;
use termd_proto::pause_marker::{Asker, PauseMarker};
use termd_proto::text::inert;
use termd_proto::v1::{AwaitInterruptRequest, ObserveRequest, ObserveResponse};
use termd_render::remark;
use tokio::time::{Instant, sleep, sleep_until};

/// How long the daemon gets to record an event. Agents give the end of a session only a second.
const TIMEOUT: Duration = Duration::from_secs(3);
const SESSION_END_TIMEOUT: Duration = Duration::from_millis(700);
/// How often the pause marker is checked, and a failed call is tried again.
const RETRY: Duration = Duration::from_millis(500);

pub enum Verdict {
    Go {
        /// The pause that it has waited for, in words.
        held_by: Option<String>,
        reply: ObserveResponse,
    },
    Interrupt,
    HeldTooLong(String),
}

impl Verdict {
    fn of(reply: ObserveResponse, held_by: Option<String>) -> Self {
        if reply.interrupted { Self::Interrupt } else { Self::Go { held_by, reply } }
    }

    fn go() -> Self {
        Self::of(ObserveResponse::default(), None)
    }
}

async fn observe(client: &Client, request: &ObserveRequest) -> Result<ObserveResponse> {
    call!(client, Repeat, threads.observe(request.clone()))
}

/// Records an event at which the agent is not held.
pub async fn report(client: &Client, request: &ObserveRequest) -> Verdict {
    let limit = if request.ends_session { SESSION_END_TIMEOUT } else { TIMEOUT };
    let reply = tokio::time::timeout(limit, observe(client, request)).await.unwrap_or(Ok(ObserveResponse::default()));
    Verdict::of(reply.inspect_err(|failure| remark!("termd: {}", failure.error)).unwrap_or_default(), None)
}

pub async fn wait_while_paused(client: &Client, request: &ObserveRequest, deny_after: Duration) -> Verdict {
    let (deadline, mut request, mut held_by) = (Instant::now() + deny_after, request.clone(), None);
    loop {
        let observed = tokio::select! {
            biased;
            observed = observe_or_ask(client, &request) => observed,
            verdict = judge_by_marker(&client.paths, &request, deadline) => return verdict,
        };
        let failure = match observed {
            Ok(reply) if reply.interrupted || !reply.paused => return Verdict::of(reply, held_by),
            Ok(_) => {
                request.only_ask = true;
                if held_by.is_none()
                    && let Ok(Some(pause)) = calls::pauses_of(client, &request.thread_id).await
                {
                    remark!("termd: this call is held: {}", held_by.insert(format!("paused by {}", inert(&pause))));
                }
                let (left, can_end_turn) =
                    (deadline.saturating_duration_since(Instant::now()), request.powers.is_some_and(|it| it.ends_turn));
                let gate = tokio::select! {
                    gate = calls::pass_gate(client, Some(request.thread_id.clone()), Some(left), can_end_turn) => gate,
                    // A daemon that is stopped or hung would never say that the pause has ended.
                    () = unmarked(&client.paths, &request) => Ok(()),
                };
                match gate {
                    Ok(()) => continue,
                    Err(failure) if failure.code == TIMED_OUT => {
                        return Verdict::HeldTooLong(format!(
                            "a human has paused this thread ({})",
                            failure.error.message
                        ));
                    }
                    Err(failure) => failure,
                }
            }
            Err(failure) => failure,
        };
        if !is_marked(&client.paths, &request) {
            remark!("termd: {}", failure.error);
            return Verdict::go();
        } else if Instant::now() >= deadline {
            return held_by_marker(&failure.headline());
        }
        sleep_until(deadline.min(Instant::now() + RETRY)).await;
    }
}

/// Whether the thread's turn is to end. This outlasts a restart of the daemon, but not the agent.
pub async fn await_interrupt(client: &Client, thread_id: String) -> Result<bool> {
    let (agent, request) = (parent_id(), AwaitInterruptRequest { thread_id });
    let agent_has_gone = async {
        while parent_id() == agent {
            sleep(TIMEOUT).await;
        }
    };
    tokio::select! {
        reply = async { call!(client, AwaitDaemon, threads.await_interrupt(request.clone())) } => Ok(reply?.interrupted),
        () = agent_has_gone => Ok(false),
    }
}

/// A daemon that cannot record the event, on a full disk say, still knows whether the thread is paused.
async fn observe_or_ask(client: &Client, request: &ObserveRequest) -> Result<ObserveResponse> {
    let unrecorded = match observe(client, request).await {
        Err(failure) if client.paths.is_locked() => failure,
        observed => return observed,
    };
    let Ok(reply) = observe(client, &ObserveRequest { only_ask: true, ..request.clone() }).await else {
        return Err(unrecorded);
    };
    remark!("termd: {}", unrecorded.error);
    Ok(reply)
}

/// The verdict if the daemon stays silent.
async fn judge_by_marker(paths: &Paths, request: &ObserveRequest, deadline: Instant) -> Verdict {
    sleep(TIMEOUT).await;
    while is_marked(paths, request) {
        if Instant::now() >= deadline {
            return held_by_marker("the daemon does not respond");
        }
        sleep_until(deadline.min(Instant::now() + RETRY)).await;
    }
    Verdict::go()
}

async fn unmarked(paths: &Paths, request: &ObserveRequest) {
    sleep(RETRY).await;
    while is_marked(paths, request) {
        sleep(RETRY).await;
    }
}

/// A marker that cannot be understood holds everybody.
fn is_marked(paths: &Paths, request: &ObserveRequest) -> bool {
    let marker = match std::fs::read(paths.pause_marker()) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return false,
        text => serde_json::from_slice::<PauseMarker>(&text.unwrap_or_default()),
    };
    let threads: Vec<_> = request.parent_id.iter().chain([&request.thread_id]).map(String::as_str).collect();
    let cwd = Path::new(request.caller.as_ref().map_or("/", |caller| &caller.cwd));
    let asker = Asker { threads: &threads, cwd: &cwd.canonicalize().unwrap_or(Path::new("/").join(cwd)) };
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    let is_alive = |pid| Pid::from_raw(pid).is_none_or(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH));
    marker.ok().is_none_or(|marker| marker.holds(&asker, now, is_alive))
}

fn held_by_marker(cause: &str) -> Verdict {
    Verdict::HeldTooLong(format!("a human has paused this thread, and termd cannot check on that ({cause})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn with_a_silent_daemon_a_call_waits_for_as_long_as_a_pause_is_in_force() {
        let (home, request) = (tempfile::tempdir().unwrap(), ObserveRequest::default());
        let paths = Paths { home: home.path().into(), socket: <_>::default(), config: <_>::default() };
        std::fs::write(paths.pause_marker(), "").unwrap();
        let mut verdict = std::pin::pin!(judge_by_marker(&paths, &request, Instant::now() + Duration::from_secs(600)));
        assert!(tokio::time::timeout(Duration::from_secs(500), &mut verdict).await.is_err());
        std::fs::remove_file(paths.pause_marker()).unwrap();
        assert!(matches!(verdict.await, Verdict::Go { .. }));
    }
}
