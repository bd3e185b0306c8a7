//! A long history must cost everyday commands nothing.

use termd_proto::Connection;
use termd_proto::v1::{AddNoteRequest, BeginTurnRequest, EndTurnRequest, NoteKind, PutThreadRequest};

use crate::harness::World;
use crate::*;

/// Gives each thread ten turns.
async fn fill(w: &World, threads: usize) {
    w.ok("daemon start");
    let mut api = Connection::open(&w.dir.join("state/termd.sock")).await.unwrap().threads();
    for id in (0..threads).map(|n| format!("t{n}")) {
        api.put_thread(PutThreadRequest {
            thread_id: Some(id.clone()),
            workspace: Some("/".into()),
            ..Default::default()
        })
        .await
        .unwrap();
        for turn in 0..10 {
            let (thread_id, prompt) = (id.clone(), format!("do step {turn} of the work in {id}"));
            api.begin_turn(BeginTurnRequest { thread_id: id.clone(), prompt, ..Default::default() }).await.unwrap();
            api.add_note(AddNoteRequest { thread_id: id.clone(), kind: NoteKind::Output.into(), text: "done".into() })
                .await
                .unwrap();
            api.end_turn(EndTurnRequest { thread_id }).await.unwrap();
        }
    }
    w.idle("--thread t0");
}

pub fn large_store() {
    let worlds = [World::new(), World::new()];
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    worlds.iter().zip([10_000, 1]).for_each(|(w, threads)| runtime.block_on(fill(w, threads)));
    let both = |line: &'static str| medians(61, |_| worlds.each_ref().map(|w| time(w.command(line))));
    compare("ls, 100,000 turns stored / 10", "ms", both("ls"), 1.5);
    compare("brief, the same", "ms", both("thread show t0"), 1.5);
    let restart = |w: &World| {
        w.ok("daemon stop");
        time(w.command("daemon start"))
    };
    compare("daemon start-up, the same", "ms", medians(21, |_| worlds.each_ref().map(restart)), 1.5);
}
