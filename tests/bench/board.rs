//! What `termctl top` costs, over 100 terminals and ten chats among 1,000 processes.

use std::time::Duration;

use crate::harness::agent::{Agent, Kind};
use crate::harness::window::Window;
use crate::*;

const PERIOD: Duration = Duration::from_secs(20);

pub fn cost() {
    if !is_isolated("board") {
        return;
    }
    let w = World::new();
    let _agents: Vec<_> = (0..10).map(|n| Agent::start(&w, Kind::Codex, &format!("chat{n}"))).collect();
    (0..100).for_each(|n| drop(w.idle(&format!("--thread chat{}", n % 10))));
    let _others: Vec<_> = (0..790).map(|_| w.bystander()).collect();
    let [first_frame] = medians(11, |_| [timed(|| w.window("top", 200, 60).shows("MEMORY"))]);
    bound("top's first frame", "ms", first_frame, 150.0);

    let mut top = w.program("top");
    top.args(["-d", "1"]).env("TERM", "xterm");
    let mut windows = [w.window("top", 200, 60), Window::open(top, 200, 60)];
    let [ours, theirs] = [0, 1].map(|index| windows[index].process.0.id() as i32);
    let daemon = w.daemon();
    let mut watch = |period: Duration| {
        let (began, before) = (Instant::now(), [ours, daemon, theirs].map(cpu));
        while began.elapsed() < period {
            windows.iter_mut().for_each(|window| _ = window.read(Duration::from_millis(20)));
        }
        [cpu(ours) - before[0] + cpu(daemon) - before[1], cpu(theirs) - before[2]]
    };
    watch(PERIOD / 2);
    compare("CPU of top and the daemon in 20 s / top -d 1", "ms", watch(PERIOD), 0.5);

    drop(windows);
    std::thread::sleep(PERIOD / 4);
    let before = cpu(daemon);
    std::thread::sleep(PERIOD / 2);
    bound("the daemon's CPU in 10 s, once it is closed", "ms", (cpu(daemon) - before).floor(), 0.0);
}
