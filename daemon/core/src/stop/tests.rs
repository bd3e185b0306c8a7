use std::time::Duration;

use super::*;

pub fn id(pid: i32) -> Identity {
    Identity { boot: 1, pid, start: 1 }
}

pub fn terms(grace: u64) -> Terms {
    Terms::new(EndReason::Stop, libc::SIGTERM, Duration::from_millis(grace))
}

fn member(pid: i32, parent: i32) -> Member {
    Member {
        id: id(pid),
        parent,
        runs: Vec::new(),
        is_interactive_shell: false,
        goes_first: false,
        is_out_of_reach: false,
    }
}

/// A stop with a driver that does as it is told.
struct Driven {
    stop: Option<Stop>,
    /// Each signal that went out, with its pid.
    sent: Vec<(i32, i32)>,
}

impl Driven {
    fn new(terms: Terms) -> Self {
        Self { stop: Some(Stop::Ordered { terms }), sent: Vec::new() }
    }

    fn observe(&mut self, observation: Observation<'_>) -> Vec<Action> {
        let actions;
        (self.stop, actions) = step(self.stop.take(), observation);
        actions
    }

    /// Looks, freezes and signals if it is asked to, and returns the actions that follow.
    fn look(&mut self, now: u64, members: &[Member]) -> Vec<Action> {
        let mut look = Look { now: Uptime(now), frozen: false, members: members.to_vec() };
        let mut actions = self.observe(Observation::Look(&look));
        if actions == [Action::Freeze] {
            look.frozen = true;
            actions = self.observe(Observation::Look(&look));
        }
        while let [Action::Signal(signals)] = &actions.clone()[..] {
            for (signal, processes) in [&signals.first, &signals.hang_up] {
                self.sent.extend(processes.iter().map(|process| (*signal, process.pid)));
            }
            actions = self.observe(Observation::Sent(&look, signals));
        }
        actions
    }
}

fn wait(until: u64, exits: &[i32]) -> Action {
    Action::Wait { until: Uptime(until), exits: exits.iter().copied().map(id).collect() }
}

#[test]
fn the_grace_period_starts_with_the_signal_and_ends_with_sigkill_for_latecomers_too() {
    let mut stop = Driven::new(terms(100));
    assert_eq!(stop.look(40, &[member(10, 2)]), [thaw_all(), wait(140, &[])]);
    let with_child = [member(10, 2), member(11, 10)];
    assert_eq!(stop.look(139, &with_child), [wait(140, &[])]);
    assert_eq!(stop.look(140, &with_child)[0], Action::Kill(vec![id(10), id(11)]));
    assert_eq!(stop.sent, [(libc::SIGTERM, 10)]);
}

#[test]
fn a_shell_stays_stopped_until_its_job_has_gone_and_is_then_hung_up() {
    let shell = Member { is_interactive_shell: true, ..member(10, 2) };
    let mut stop = Driven::new(terms(100));
    let actions = stop.look(0, &[shell.clone(), member(11, 10)]);
    assert_eq!(actions, [Action::Thaw { except: vec![id(10)] }, wait(100, &[11])]);
    assert_eq!(stop.look(5, &[shell]), [thaw_all(), wait(100, &[])]);
    assert_eq!(stop.sent.last(), Some(&(libc::SIGHUP, 10)));
}

#[test]
fn a_join_gives_what_was_spared_its_signal_and_a_grace_period_of_its_own() {
    let members = [member(10, 2), Member { runs: vec!["agent".into()], ..member(11, 10) }];
    let mut stop = Driven::new(Terms { spare: vec!["agent".into()], ..terms(100) });
    stop.look(0, &members);
    stop.observe(Observation::Order(&terms(500), Uptime(60)));
    stop.look(60, &members);
    assert_eq!(stop.sent, [(libc::SIGTERM, 10), (libc::SIGTERM, 11)]);
    assert_eq!(stop.look(100, &members), [Action::Kill(vec![id(10)]), wait(160, &[])]);
}

#[test]
fn the_orphan_of_a_spared_program_stays_spared() {
    let agent = Member { runs: vec!["agent".into()], ..member(11, 10) };
    let mut stop = Driven::new(Terms { spare: vec!["agent".into()], ..terms(100) });
    stop.look(0, &[member(10, 2), agent, member(12, 11)]);
    assert_eq!((stop.look(5, &[member(12, 2)]), stop.stop), (vec![Action::Finish], None));
}

#[test]
fn what_outlives_sigkill_is_given_up_on_until_the_next_order() {
    for (is_out_of_reach, given_up_at) in [(true, 10), (false, KILL_TIMEOUT.as_millis() as u64)] {
        let members = [Member { is_out_of_reach, ..member(10, 2) }];
        let mut stop = Driven::new(Terms { signal: libc::SIGKILL, ..terms(0) });
        assert_eq!(stop.look(0, &members)[0], Action::Kill(vec![id(10)]));
        assert_eq!(stop.look(given_up_at, &members), [Action::Finish]);
        assert_eq!(stop.stop, Some(Stop::Survived { reason: EndReason::Stop }));
        stop.observe(Observation::Order(&terms(7), Uptime(given_up_at)));
        assert_eq!(stop.stop, Some(Stop::Ordered { terms: terms(7) }));
    }
}

#[test]
fn a_child_is_signalled_when_the_parent_that_catches_the_signal_has_gone() {
    let (wrapper, shell, server) = (Member { goes_first: true, ..member(10, 2) }, member(11, 10), member(12, 11));
    let mut stop = Driven::new(terms(100));
    assert_eq!(stop.look(0, &[wrapper, shell, server, member(13, 2)]), [thaw_all(), wait(50, &[10, 11])]);
    assert_eq!(stop.sent, [(libc::SIGTERM, 10), (libc::SIGTERM, 13)]);
    assert_eq!(stop.look(20, &[member(12, 2)]), [thaw_all(), wait(100, &[])]);
    assert_eq!(stop.sent[2..], [(libc::SIGTERM, 12)]);
    assert_eq!(stop.look(100, &[member(12, 2)]), [wait(120, &[])]);
}

#[test]
fn below_a_deaf_parent_a_child_is_signalled_at_half_time_and_gets_a_whole_grace_period() {
    let members = [Member { goes_first: true, ..member(10, 2) }, member(11, 10)];
    let mut stop = Driven::new(terms(100));
    stop.look(0, &members);
    assert_eq!((stop.look(49, &members), stop.sent.len()), (vec![wait(50, &[10])], 1));
    assert_eq!((stop.look(50, &members), stop.sent.len()), (vec![thaw_all(), wait(100, &[])], 2));
    assert_eq!(stop.look(100, &members), [Action::Kill(vec![id(10)]), wait(150, &[])]);
}

#[test]
fn at_once_signals_everything_together_even_when_it_only_joins() {
    let members = [Member { goes_first: true, ..member(10, 2) }, member(11, 10)];
    let mut stop = Driven::new(terms(100));
    stop.look(0, &members);
    stop.observe(Observation::Order(&Terms { at_once: true, ..terms(100) }, Uptime(5)));
    stop.look(5, &members);
    assert_eq!(stop.sent, [(libc::SIGTERM, 10), (libc::SIGTERM, 11)]);
}

#[test]
fn a_stop_for_a_rerun_ends_with_its_last_process_unless_a_real_one_joins_it() {
    let for_rerun = Terms { for_rerun: true, reason: EndReason::Memory, ..terms(100) };
    let mut stop = Driven::new(for_rerun.clone());
    assert_eq!(stop.look(0, &[member(10, 2)]), [thaw_all(), wait(100, &[10])]);
    assert_eq!((stop.look(5, &[]), stop.stop), (vec![Action::Finish], None));

    let mut stop = Driven::new(for_rerun);
    stop.observe(Observation::Order(&terms(100), Uptime(0)));
    assert_eq!(stop.stop, Some(Stop::Ordered { terms: terms(100) }));
}
