//! What only a gRPC client can do.

use termd_proto::v1::*;
use termd_proto::{Connection, Error};

use crate::harness::*;

async fn connect(w: &World) -> Connection {
    w.ok("daemon start");
    Connection::open(&w.dir.join("state/termd.sock")).await.unwrap()
}

fn start(w: &World, command: &str) -> StartRequest {
    let (cwd, command) = (w.dir.display().to_string(), vec!["/bin/sh".into(), "-c".into(), command.into()]);
    StartRequest { cwd, command, process_scope: ProcessScope::Workspace.into(), ..Default::default() }
}

fn explain<T: std::fmt::Debug>(result: Result<T, tonic::Status>) -> Error {
    Error::from_status(&result.unwrap_err()).unwrap()
}

#[tokio::test]
async fn unsafe_defaults_are_errors_with_a_reason_and_a_hint() {
    let w = World::new();
    let (mut terminals, _) = (connect(&w).await.terminals(), w.idle(""));
    let unowned = explain(terminals.start(StartRequest { process_scope: 0, ..start(&w, "true") }).await);
    assert!(
        unowned.reason == ErrorReason::Invalid
            && ["HoldLease", "WORKSPACE"].iter().all(|choice| unowned.hint.as_ref().unwrap().contains(choice))
    );
    assert_eq!(explain(terminals.stop(StopRequest::default()).await).reason, ErrorReason::Invalid);
    assert!(terminals.start(start(&w, &"x".repeat(5 << 20))).await.is_err());
    assert_eq!(w.live().len(), 1);
}

#[tokio::test]
async fn a_repeated_request_does_its_work_once_even_after_a_crash() {
    let w = World::new();
    let mut seen = Vec::new();
    for _ in 0..2 {
        let api = connect(&w).await;
        let terminal =
            api.terminals().start(StartRequest { request_id: "once".into(), ..start(&w, "sleep 600") }).await.unwrap();
        let pause = PauseRequest {
            scope: Some(Scope { all: true, ..Default::default() }),
            request_id: "once".into(),
            ..Default::default()
        };
        seen.push((
            terminal.into_inner().terminal.unwrap().id,
            api.pauses().pause(pause).await.unwrap().into_inner().token,
        ));
        w.crash();
    }
    assert!(seen[0] == seen[1] && w.live().len() == 1);
}

#[tokio::test]
async fn after_a_restart_a_lease_is_reclaimed_or_ends() {
    let w = World::new();
    let (api, mut held) = (connect(&w).await, Vec::new());
    for _ in 0..2 {
        let mut stream = api.daemon().hold_lease(HoldLeaseRequest::default()).await.unwrap().into_inner();
        let lease_id = Some(stream.message().await.unwrap().unwrap().lease_id);
        let request = StartRequest {
            process_scope: 0,
            holder: Some(Holder { lease_id: lease_id.clone(), pid: None }),
            ..start(&w, "sleep 600")
        };
        held.push((api.terminals().start(request).await.unwrap().into_inner().terminal.unwrap().id, lease_id, stream));
    }
    w.ok("daemon restart");
    let _reclaimed =
        connect(&w).await.daemon().hold_lease(HoldLeaseRequest { lease_id: held[0].1.clone() }).await.unwrap();
    assert_eq!(w.live().len(), 2);
    w.reaches(&held[1].0, "stopped");
    assert_eq!(w.state(&held[0].0), "running");
}

#[tokio::test]
async fn a_stream_that_nobody_reads_stalls_no_call_and_is_told_of_its_gap() {
    let w = World::with_config("log_limit = \"1MiB\"");
    let mut terminals = connect(&w).await.terminals();
    let terminal = w.sh("", "read go; yes xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx | head -c 9000000; touch $D/done");
    let follow = ReadLogRequest { terminal: terminal.clone(), raw: true, follow: true, ..Default::default() };
    let mut stalled = terminals.read_log(follow).await.unwrap().into_inner();
    w.ok(&format!("send {terminal} '' --enter"));
    while !w.has("done") {
        tokio::time::timeout(DEADLINE, terminals.list(ListRequest::default())).await.unwrap().unwrap();
    }
    let (mut dropped, mut covered, mut end) = (0, 0, 0);
    while let Some(piece) = stalled.message().await.unwrap() {
        (dropped, covered, end) =
            (dropped + piece.dropped_bytes, covered + piece.dropped_bytes + piece.data.len() as u64, piece.next_offset);
    }
    assert!(dropped > 0 && covered == end && end > 9_000_000);
}

#[tokio::test]
async fn events_resume_in_order_or_say_that_they_cannot() {
    let w = World::new();
    let earlier = w.idle("");
    let watch = async |from_sequence| {
        connect(&w)
            .await
            .daemon()
            .watch_events(WatchEventsRequest { from_sequence, ..Default::default() })
            .await
            .unwrap()
            .into_inner()
    };
    let snapshot = watch(None).await.message().await.unwrap().unwrap();
    assert_eq!((snapshot.kind(), &snapshot.terminals[0].id), (EventKind::Snapshot, &earlier));

    let id = w.idle("");
    w.ok(&format!("resume {}", w.ok(&format!("pause {id}"))));
    w.ok(&format!("stop {id}"));
    let (mut events, mut states, mut sequence) = (watch(Some(snapshot.sequence)).await, Vec::new(), snapshot.sequence);
    while states.last() != Some(&TerminalState::Stopped) {
        let event = events.message().await.unwrap().unwrap();
        sequence += 1;
        assert_eq!(event.sequence, sequence);
        states.extend(event.terminal.map(|terminal| terminal.state()));
    }
    states.dedup();
    use TerminalState::*;
    assert_eq!(states, [Running, Paused, Running, Stopping, Stopped]);

    w.crash();
    let mut events = watch(Some(sequence)).await;
    for kind in [EventKind::Resync, EventKind::Snapshot] {
        assert!(events.message().await.unwrap().is_some_and(|event| event.kind() == kind && event.sequence > sequence));
    }
}

#[tokio::test]
async fn long_lists_come_in_pages() {
    let w = World::new();
    let mut threads = connect(&w).await.threads();
    for index in 0..1100 {
        let request =
            PutThreadRequest { thread_id: Some(index.to_string()), workspace: Some("/".into()), ..Default::default() };
        threads.put_thread(request).await.unwrap();
    }
    let first = threads.list_threads(ListThreadsRequest::default()).await.unwrap().into_inner();
    assert!(first.threads.len() == 1000 && first.next_page_token.is_some());
    assert_eq!(
        each(&w.json("thread ls")["threads"], "id"),
        (0..1100).map(|index| index.to_string()).collect::<Vec<_>>()
    );
}

#[tokio::test]
async fn a_follower_of_lines_is_told_that_a_terminal_is_finished_after_its_last_line() {
    let w = World::new();
    let id = w.sh("", "read _; printf last");
    let scope = Some(Scope { all: true, ..Default::default() });
    let request = ReadLinesRequest { scope, follow: true, ..Default::default() };
    let mut batches = connect(&w).await.terminals().read_lines(request).await.unwrap().into_inner();
    w.ok(&format!("send {id} --enter go"));
    w.ok(&format!("wait {id}"));
    w.sh("", "echo next");
    let (mut lines, mut finished) = (Vec::new(), Vec::new());
    while !finished.contains(&id) {
        let batch = tokio::time::timeout(DEADLINE, batches.message()).await.unwrap().unwrap().unwrap();
        lines.extend(batch.lines.into_iter().filter(|line| line.terminal_id == id).map(|line| line.text));
        finished.extend(batch.progress.unwrap_or_default().finished);
    }
    assert_eq!(lines, ["go", "last"]);
}
