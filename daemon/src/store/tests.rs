use termd_core::freeze::Freeze;
use termd_core::ids::{TerminalId, ThreadId};
use termd_core::stop::Stop;
use termd_core::terminal::{Spec, Terminal};
use termd_core::thread::Thread;
use termd_core::time::{Countdown, Moment};
use termd_core::turn::{Note, Prompt};
use termd_proto::v1::{NoteKind, TurnState};

use super::*;
use crate::clock::SystemClock;

impl Store {
    /// Runs SQL that termd itself never would.
    pub fn tamper(&self, sql: &str) {
        self.db.execute_batch(sql).unwrap();
    }

    /// While it refuses, every commit fails as on a full disk: after the statements, and with nothing stored.
    pub fn refuse_commits(&mut self, refuse: bool) {
        self.db.commit_hook(refuse.then_some(|| true)).unwrap();
    }
}

fn open(folder: &tempfile::TempDir) -> Store {
    Store::open(&folder.path().join("termd.db"), &SystemClock).unwrap()
}

fn thread(id: &str) -> Thread {
    Thread::new(ThreadId(id.into()), "/shop".into())
}

fn thread_ids(store: &Store) -> Vec<String> {
    store.threads_after(0, None, true, 100).unwrap().into_iter().map(|(_, thread)| thread.id.0).collect()
}

#[test]
fn only_what_was_committed_is_there_after_a_crash() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = open(&folder);
    store.put_thread(&thread("kept")).unwrap();
    store.commit(Storing::Now).unwrap();
    store.put_thread(&thread("rolled back")).unwrap();
    store.roll_back();
    store.put_thread(&thread("under way")).unwrap();
    drop(store);
    assert_eq!(thread_ids(&open(&folder)), ["kept"]);
}

#[test]
fn a_deferred_change_is_seen_at_once_outlives_failed_ones_and_is_stored_when_there_is_room() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = open(&folder);
    store.refuse_commits(true);
    store.put_thread(&thread("deferred")).unwrap();
    store.commit(Storing::WhenThereIsRoom).unwrap();
    store.put_thread(&thread("refused")).unwrap();
    assert!(store.commit(Storing::Now).is_err());
    store.put_thread(&thread("rolled back")).unwrap();
    store.roll_back();
    store.flush();
    assert_eq!((thread_ids(&store), store.backlog()), (vec!["deferred".into()], 1));

    store.refuse_commits(false);
    store.flush();
    assert_eq!(store.backlog(), 0);
    drop(store);
    assert_eq!(thread_ids(&open(&folder)), ["deferred"]);
}

#[test]
fn a_long_backlog_is_stored_whole_and_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = open(&folder);
    store.refuse_commits(true);
    for revision in 0..400 {
        store.put_thread(&Thread { context_revision: revision, ..thread("t") }).unwrap();
        store.commit(Storing::WhenThereIsRoom).unwrap();
    }
    store.refuse_commits(false);
    store.flush();
    drop(store);
    assert_eq!(open(&folder).thread(&thread("t").id).unwrap().unwrap().context_revision, 399);
}

#[test]
fn the_sizes_of_transcripts_follow_notes_and_deletions() {
    let folder = tempfile::tempdir().unwrap();
    let (mut store, id) = (open(&folder), thread("t").id);
    store.put_thread(&thread("t")).unwrap();
    let prompt = Prompt { text: "x".repeat(1000), ..Prompt::default() };
    let mut first = store.begin_turn(&id, prompt.clone(), None, None).unwrap();
    store.add_note(first.id, &Note::new(NoteKind::Output, "y".repeat(5000), Moment(1))).unwrap();
    store.end_turn(&mut first, TurnState::Completed).unwrap();
    let second = store.begin_turn(&id, prompt, None, None).unwrap();
    let sizes = [first.id, second.id].map(|turn| store.turn_bytes(turn).unwrap());
    assert!((6000..6200).contains(&sizes[0]) && (1000..1100).contains(&sizes[1]), "{sizes:?}");
    assert_eq!(store.transcript_bytes(Some(&id)).unwrap(), sizes[0] + sizes[1]);
    assert_eq!(store.oldest_ended_turn(None).unwrap(), Some((first.id, id.clone())));

    store.delete_turn(first.id).unwrap();
    assert_eq!(store.transcript_bytes(None).unwrap(), sizes[1]);
    store.delete_thread(&id).unwrap();
    assert_eq!(store.transcript_bytes(None).unwrap(), 0);
}

#[test]
fn a_record_of_format_1_keeps_its_stop_its_freeze_and_its_timeout() {
    let record = Terminal::held(Spec::new(TerminalId::random(), vec!["true".into()], "/".into(), "/".into(), 1));
    let mut old = serde_json::json!(record);
    old["stop"] =
        serde_json::json!({ "reason": "timeout", "signal": 15, "deadline": 5, "spare": ["ssh"], "signalled": true });
    old["freeze"] = serde_json::json!({ "suspended": [{ "boot": 1, "pid": 7, "start": 2 }] });
    old["timeout"] = serde_json::json!({ "total": { "secs": 1, "nanos": 0 }, "clock": { "running": { "until": 5 } } });

    let read = format_1::terminal(&old.to_string()).unwrap();
    assert!(matches!(read.stop(), Some(Stop::Grace { terms, .. }) if terms.spare == ["ssh"]));
    assert!(matches!(read.freeze(), Freeze::Disturbed { suspended } if suspended[0].pid == 7));
    assert_eq!(read.timeout.unwrap().clock, Countdown::Spent);
}
