//! Keepers outlive upgrades, so the bytes of each released version of the protocol are pinned here.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use termd_keeper::protocol::{Echoed, Limit, Limits, Message, Order, Probed, Program, Recalled, Report, Spec};

/// A frame, built without the code under test.
fn frame(kind: u32, fields: &[&[u8]]) -> Vec<u8> {
    let fields = fields.concat();
    [&kind.to_le_bytes()[..], &(fields.len() as u32).to_le_bytes(), &fields].concat()
}

fn numbers(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

#[test]
fn orders_are_as_version_1_keepers_read_them() {
    let program = Program { path: b"/sh".into(), arguments: vec![b"sh".into()], environment: vec![b"A=b".into()] };
    let encoded = [&numbers(&[3])[..], b"/sh", &numbers(&[1, 2]), b"sh", &numbers(&[1, 3]), b"A=b"].concat();
    let (cwd, cgroup) = (b"/".into(), Vec::new());
    let spec = Spec {
        program: program.clone(),
        cwd,
        cgroup,
        umask: 18,
        open_files: 64,
        cols: 80,
        rows: 24,
        log_limit: 99,
        subreaper: true,
        ..Spec::default()
    };
    let mut prepare = frame(1, &[&encoded, &numbers(&[1]), b"/", &numbers(&[0, 18, 64, 80, 24, 99, 1])]);
    assert!(Order::Prepare(spec.clone()).encode()[8..].starts_with(&prepare[8..]));
    assert_eq!(Order::take(&mut prepare), Ok(Some(Order::Prepare(spec))));
    for (order, mut bytes) in [
        (Order::Go, frame(2, &[])),
        (Order::Watch { offset: 7 }, frame(3, &[&numbers(&[7])])),
        (Order::Answer { offset: 7, bytes: b"ok".into() }, frame(4, &[&numbers(&[7, 2]), b"ok"])),
        (Order::Release, frame(5, &[])),
        (Order::SpawnOutside(program), frame(6, &[&encoded])),
    ] {
        assert_eq!(order.encode(), bytes);
        assert_eq!(Order::take(&mut bytes), Ok(Some(order)));
    }
}

#[test]
fn a_version_1_report_is_read_and_what_a_later_version_adds_is_skipped() {
    let fields = numbers(&[1, 20, 21, 100, 200, 300, 1792, 1, 5, 2, 4096, 12]);
    let expected = Report {
        version: 1,
        keeper_pid: 20,
        command_pid: 21,
        started_at: 100,
        exited_at: 200,
        ended_at: 300,
        wait_status: 1792,
        suspended: true,
        failed_step: 5,
        errno: 2,
        log_end: 4096,
        answered: 12,
        ..Report::default()
    };
    for mut bytes in [frame(1, &[&fields]), [frame(99, &[b"new"]), frame(1, &[&fields, &[0; 256], b"more"])].concat()] {
        assert_eq!(Report::take(&mut bytes), Ok(Some(expected)));
    }
}

#[test]
fn what_version_2_adds_is_as_its_keepers_speak_it() {
    let limits = Limits { nice: -1, resources: vec![Limit { resource: 3, soft: 4, hard: 5 }] };
    let mut bytes = frame(8, &[&numbers(&[u64::MAX, 1, 3, 4, 5])]);
    assert_eq!(Order::Limit(limits.clone()).encode(), bytes);
    assert_eq!(Order::take(&mut bytes), Ok(Some(Order::Limit(limits))));
    assert_eq!(Order::Echo { viewer: 6, offset: 9 }.encode(), frame(7, &[&numbers(&[6, 9])]));
    let mut replies = [Report::default().encode(), frame(2, &[&numbers(&[3])])].concat();
    assert_eq!(Echoed::take(&mut replies), Ok(Some(Echoed { length: 3 })));
}

/// `orders` is what a keeper of release 0.1 was sent, and `replies` is what it answered.
#[test]
fn a_recorded_conversation_with_a_keeper_of_version_2_means_what_it_did() {
    let recording =
        |name| std::fs::read(format!("{}/../../tests/fixtures/keeper-2/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut orders = recording("orders");
    let Ok(Some(Order::Prepare(spec))) = Order::take(&mut orders) else { panic!("it begins with Prepare") };
    assert_eq!((spec.program.path, spec.cols, spec.reruns), (b"/bin/sh".into(), 80, false));
    let understood = [
        Order::Limit(Limits::default()),
        Order::Go,
        Order::Watch { offset: 0 },
        Order::Echo { viewer: 6, offset: 0 },
        Order::Answer { offset: 8, bytes: b"\n".into() },
    ];
    assert_eq!(understood.map(|order| order.encode()).concat(), orders);

    let mut replies = recording("replies");
    assert_eq!(Echoed::take(&mut replies.clone()), Ok(Some(Echoed { length: 0 })));
    let reports: Vec<_> = std::iter::from_fn(|| Report::take(&mut replies).unwrap()).collect();
    let [held, started, printed, ended] = reports[..] else { panic!("{reports:?}") };
    assert_eq!((held.version, held.command_pid, started.command_pid, printed.log_end), (2, 0, 10141, 8));
    assert_eq!((ended.wait_status >> 8, ended.answered, ended.run), (7, 8, 0));
    assert!(ended.ended_at >= started.started_at);
}

#[test]
fn what_version_3_adds_is_as_its_keepers_speak_it() {
    let spec = Spec { reruns: true, pixels: (7, 8), pipes: Some(b"/s".into()), ..Spec::default() };
    let mut prepare = frame(1, &[&numbers(&[0; 11]), &numbers(&[1, 7, 8, 1, 2]), b"/s"]);
    assert!(Order::Prepare(spec.clone()).encode()[8..].starts_with(&prepare[8..]));
    assert_eq!(Order::take(&mut prepare), Ok(Some(Order::Prepare(spec))));
    assert_eq!(Order::Again { run: 2, notice: b"hi".into() }.encode(), frame(9, &[&numbers(&[2, 2]), b"hi"]));
    assert_eq!((Order::LastRun.encode(), Order::Recall.encode()), (frame(10, &[]), frame(11, &[])));
    assert_eq!(Order::Probe { command: b"true".into() }.encode(), frame(12, &[&numbers(&[4]), b"true"]));
    let report = Report::take(&mut frame(1, &[&numbers(&[0; 12]), &numbers(&[4, 900])]));
    assert_eq!(report, Ok(Some(Report { run: 4, lasted: 900, ..Report::default() })));
    let limits = Some(Limits { nice: 5, resources: Vec::new() });
    let recalled = Recalled { environment: vec![b"A=b".into()], umask: 18, open_files: 64, limits };
    let mut bytes = frame(3, &[&numbers(&[1, 3]), b"A=b", &numbers(&[18, 64, 5, 0])]);
    assert_eq!(Recalled::take(&mut bytes), Ok(Some(recalled)));
    assert_eq!(Probed::take(&mut frame(4, &[&numbers(&[256])])), Ok(Some(Probed { wait_status: 256 })));
}

#[test]
fn what_version_4_adds_is_as_its_keepers_speak_it() {
    let spec = Spec { tab: b"/t".into(), ..Spec::default() };
    assert_eq!(Order::Prepare(spec).encode(), frame(1, &[&numbers(&[0; 15]), &numbers(&[2]), b"/t"]));
    assert_eq!(Order::Steer { is_paused: true, is_kept: false }.encode(), frame(13, &[&numbers(&[1, 0])]));
    assert_eq!(Order::FitTab.encode(), frame(14, &[]));
    let report = Report::take(&mut frame(1, &[&numbers(&[0; 14]), &numbers(&[1, 9, 80, 24, 0, 0])]));
    assert_eq!(
        report,
        Ok(Some(Report { has_tab: true, resized_at: 9, tab_size: [80, 24, 0, 0], ..Report::default() }))
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_frame_is_refused_or_read_as_something_that_encodes_again(
        kind in 0..14u32,
        fields in prop::collection::vec(prop_oneof![4 => 0..3u64, 2 => Just(8), 1 => any::<u64>()], 0..24),
        cut in 0..4usize,
    ) {
        let fields = numbers(&fields);
        let bytes = frame(kind, &[&fields[..fields.len().saturating_sub(cut)]]);
        prop_assert_eq!(Order::take(&mut bytes[..bytes.len() - 1].to_vec()), Ok(None));
        if let Ok(Some(order)) = Order::take(&mut bytes.clone()) {
            prop_assert_eq!(Order::take(&mut order.encode()), Ok(Some(order)));
        }
        if let Ok(Some(report)) = Report::take(&mut bytes.clone()) {
            prop_assert_eq!(Report::take(&mut report.encode()), Ok(Some(report)));
        }
    }
}
