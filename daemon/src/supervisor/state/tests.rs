use std::panic::{AssertUnwindSafe, catch_unwind};

use termd_proto::{Error, Paths};

use super::*;
use crate::config::Config;
use crate::model::ids::ThreadId;
use crate::model::pause::Scope;
use crate::model::terminal::{Containment, Terminal};
use crate::model::time::Moment;
use crate::process;

fn load(home: &tempfile::TempDir) -> SharedState {
    let home = home.path().to_owned();
    let store = Store::open(&home.join("termd.db")).unwrap();
    let paths = Paths { socket: home.join("socket"), config: home.join("config.toml"), home };
    let config = Config::default();
    let settings =
        Settings { paths, config, containment: Containment::Scan, cgroups: None, keeper: "".into(), open_files: 999 };
    SharedState::load(settings, store).unwrap()
}

fn thread(id: &str) -> ThreadId {
    ThreadId(id.into())
}

fn terminal(id: &str, owner: &str) -> Terminal {
    let record = Terminal::new(TerminalId(id.into()), vec!["true".into()], "/".into(), "/".into(), 1);
    Terminal { thread: Some(thread(owner)), ..record }
}

fn pause_of(id: &str) -> Pause {
    Pause::new(Scope::Thread { id: thread(id), descendants: true }, process::own_actor(), Moment(1))
}

/// A thread `child` below `root`, with the terminal `1a`.
fn populate(state: &SharedState) {
    let work = |change: &mut Change<'_>| {
        change.ensure_thread(&thread("child"), &"/".into(), Some(&thread("root")))?;
        change.add_terminal(terminal("1a", "child"), None)
    };
    state.update(work).unwrap();
}

fn change_everything(change: &mut Change<'_>) -> Result<()> {
    change.record_mut(&TerminalId("1a".into())).unwrap().name = Some("renamed".into());
    change.add_terminal(terminal("2b", "child"), None)?;
    change.ensure_thread(&thread("other"), &"/".into(), None)?;
    change.put_pause(pause_of("root"))?;
    change.add_lease(None)?;
    change.afterwards(|| panic!("a change that failed had a sequel"));
    Ok(())
}

/// All that `change_everything` touches, in memory and in the store.
fn summary(state: &SharedState) -> String {
    let state = state.read();
    let (store, live) = (state.store(), state.all_live().map(Live::record).collect::<Vec<_>>());
    let in_memory = (live, state.pauses(), state.leases().count(), state.last_event());
    let stored = (store.live_terminals(), store.pauses_in_force(), store.leases(), store.thread_count());
    format!("{in_memory:?} {stored:?} {}", state.settings().paths.pause_marker().exists())
}

#[test]
fn an_error_a_panic_or_a_refused_commit_takes_a_change_back_whole() {
    let home = tempfile::tempdir().unwrap();
    let state = load(&home);
    populate(&state);
    let _watcher = state.read().watch_events();
    let before = summary(&state);

    assert!(state.update(|change| change_everything(change).and(Err::<(), _>(Error::failed("no")))).is_err());
    assert_eq!(summary(&state), before);
    let panics = || state.update(|change| change_everything(change).map(|()| panic!("a bug")));
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    assert_eq!(summary(&state), before);
    state.state.lock().store.refuse_commits(true);
    assert!(state.update(change_everything).is_err());
    assert_eq!(summary(&state), before);
}

#[test]
fn a_release_takes_effect_on_a_full_disk_and_is_stored_later() {
    let home = tempfile::tempdir().unwrap();
    let state = load(&home);
    let pause = state.update(|change| change.put_pause(pause_of("root"))).unwrap();
    state.state.lock().store.refuse_commits(true);
    state.record(|change| change.release_pause(&pause.token));
    assert!(state.read().pauses().is_empty() && !state.settings().paths.pause_marker().exists());
    assert!(!state.flush());

    state.state.lock().store.refuse_commits(false);
    assert!(state.flush());
    drop(state);
    assert!(load(&home).read().pauses().is_empty());
}

#[test]
fn pauses_are_in_force_before_any_terminal_is_taken_over() {
    let home = tempfile::tempdir().unwrap();
    let state = load(&home);
    populate(&state);
    state.update(|change| change.put_pause(pause_of("root"))).unwrap();
    drop(state);

    let state = load(&home);
    assert_eq!(state.read().all_live().len(), 0);
    assert!(state.read().is_paused(&terminal("1a", "child")));
}

#[test]
fn a_terminal_whose_ancestors_cannot_be_read_stays_paused() {
    let home = tempfile::tempdir().unwrap();
    let state = load(&home);
    populate(&state);
    let pause = state.update(|change| change.put_pause(pause_of("root"))).unwrap();
    let state = state.read();
    state.store().tamper("ALTER TABLE threads RENAME TO damaged");

    assert!(state.store().lineage(&thread("child")).is_err());
    assert!(state.is_paused(&terminal("1a", "child")));
    assert_eq!(state.paused_by(&pause).count(), 1);
    assert!(!state.is_paused(&Terminal { thread: None, ..terminal("2b", "") }));
}
