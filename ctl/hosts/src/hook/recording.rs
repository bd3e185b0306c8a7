//! Keeping an agent's events in a file, for somebody who writes a profile.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use termd_agents::Event;
use termd_render::remark;

pub fn record(event: &Event<'_>) {
    let Some(path) = std::env::var_os("TERMD_RECORD").filter(|path| !path.is_empty()) else { return };
    // One write, so that the lines of hooks that run at once do not mix.
    let line = format!("{}\n", event.json());
    let file = File::options().append(true).create(true).mode(0o600).open(&path);
    if let Err(cause) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        remark!("termd: cannot record the event in {}: {cause}", path.display());
    }
}
