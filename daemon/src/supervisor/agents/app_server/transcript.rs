//! A command's first output. The server streams none of that, and has it only in its record of what the model was told.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde_json::Value;

use crate::supervisor::origins::adopted::FirstOutput;

/// The call's result is looked for in so much of the file's end.
const SEARCHED: u64 = 4 << 20;

pub fn first_output(transcript: PathBuf, call: String) -> FirstOutput {
    Box::new(move || {
        transcript.metadata().ok().filter(|it| it.is_file())?;
        let (mut file, mut end) = (File::open(&transcript).ok()?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(SEARCHED))).ok()?;
        file.take(SEARCHED).read_to_end(&mut end).ok()?;
        String::from_utf8_lossy(&end).lines().rev().filter(|line| line.contains(&call)).find_map(|line| {
            let record: Value = serde_json::from_str(line).ok()?;
            let result = record["payload"]["output"].as_str().filter(|_| record["payload"]["call_id"] == call)?;
            Some(result.split_once("\nOutput:\n")?.1.to_owned())
        })
    })
}
