use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};

use termd_core::ids::ThreadId;
use termd_core::pause::Scope;
use termd_core::terminal::{Containment, Spec, Terminal, TerminalEvent};
use termd_core::time::Moment;
use termd_proto::{Error, Paths};

use super::*;
use crate::clock::SystemClock;
use crate::config::Config;
use crate::process;

pub fn load(home: &tempfile::TempDir) -> SharedState {
    let home = home.path().to_owned();
    let store = Store::open(&home.join("termd.db"), &SystemClock).unwrap();
    let paths = Paths { socket: home.join("socket"), config: home.join("config.toml"), home };
    let config = Config::default();
    let settings = Settings {
        paths,
        config,
        containment: Containment::Scan,
        cgroups: None,
        keeper: "".into(),
        open_files: 999,
        shared_programs: <_>::default(),
        terminals: "".into(),
        clock: &SystemClock,
        processes: &process::Kernel,
    };
    SharedState::load(settings, store).unwrap()
}

fn thread(id: &str) -> ThreadId {
    ThreadId(id.into())
}

fn terminal(id: &str, owner: &str) -> Terminal {
    let spec = Spec::new(TerminalId(id.into()), vec!["true".into()], "/".into(), "/".into(), 1);
    let sequence = id[..1].parse().unwrap();
    Terminal::held(Spec { thread: (!owner.is_empty()).then(|| thread(owner)), sequence, ..spec })
}

fn pause_of(id: &str) -> Pause {
    Pause::new(Scope::Thread { id: thread(id), descendants: true }, process::own_actor(), Moment(1))
}

/// A thread `child` below `root`, with the terminal `1a`.
fn populate(state: &SharedState) {
    let work = |change: &mut Change<'_>| {
        change.ensure_thread(&thread("child"), &"/".into(), Some(&thread("root")))?;
        change.add_terminal(terminal("1a", "child"), Parts::none(&process::Kernel))
    };
    state.update(work).unwrap();
}

fn change_everything(change: &mut Change<'_>) -> Result<()> {
    change.apply(&TerminalId("1a".into()), TerminalEvent::LineGrew(500));
    change.add_terminal(terminal("2b", "child"), Parts::none(&process::Kernel))?;
    change.ensure_thread(&thread("other"), &"/".into(), None)?;
    change.put_pause(pause_of("root"))?;
    change.add_lease(None)?;
    change.afterwards(|| panic!("a change that failed ran its later work"));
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
    state.update_always(|change| change.release_pause(&pause.token));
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
    assert!(!state.is_paused(&terminal("2b", "")));
}

#[test]
fn a_terminal_is_unlocked_by_the_time_that_the_freezer_is_woken_for_it() {
    struct Freezer(Arc<Handle>, AtomicBool);
    impl Wake for Freezer {
        fn wake(self: Arc<Self>) {
            self.1.store(self.0.try_lock_signals().is_some(), Ordering::Relaxed);
        }
    }
    let home = tempfile::tempdir().unwrap();
    let state = load(&home);
    populate(&state);
    let handle = state.read().handle(&TerminalId("1a".into())).unwrap();
    let (lock, freezer) = (handle.try_lock_signals(), Arc::new(Freezer(handle, AtomicBool::new(false))));
    let waker = Waker::from(freezer.clone());
    let mut due = Box::pin(state.wakeups().reconcile_due());
    while due.as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
        due.set(state.wakeups().reconcile_due());
    }
    drop(lock);
    assert!(freezer.1.load(Ordering::Relaxed));
}
