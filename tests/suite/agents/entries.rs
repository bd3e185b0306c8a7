//! Reading the listing of adopted commands.

use serde_json::Value;

use crate::harness::*;

/// The live adopted entries, once there are this many.
#[track_caller]
pub fn entries(w: &World, count: usize) -> Vec<Value> {
    until_some(&format!("{count} entries"), || {
        let mut all = w.json("ls")["terminals"].as_array().unwrap().clone();
        all.retain(|terminal| terminal["origin"] == "adopted");
        (all.len() == count).then_some(all)
    })
}

pub fn id(entry: &Value) -> String {
    text(&entry["id"])
}

pub fn frozen_naps(w: &World) -> usize {
    w.naps().iter().filter(|nap| procs::is_frozen(nap.pid)).count()
}
