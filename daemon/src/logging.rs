//! The daemon's own log: two files of bounded size, and never a reason to fail.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::prelude::*;

/// At this size the log replaces its predecessor.
const FILE_LIMIT: u64 = 1 << 20;

struct BoundedFile(PathBuf);

impl Write for BoundedFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if fs::metadata(&self.0).is_ok_and(|file| file.len() + line.len() as u64 > FILE_LIMIT) {
            let _ = fs::rename(&self.0, self.0.with_extension("log.1"));
        }
        let _ = File::options().append(true).create(true).open(&self.0).and_then(|mut file| file.write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Logs at the level that `RUST_LOG` asks for, `info` by default.
pub fn init(path: PathBuf) {
    let wanted = std::env::var("RUST_LOG").ok().and_then(|text| text.parse().ok());
    let wanted = wanted.unwrap_or_else(|| Targets::new().with_default(LevelFilter::INFO));
    // Libraries trace what passes through them, which may be an environment or a password.
    let safe = filter_fn(|event| event.target().starts_with("termd") || *event.level() <= Level::WARN);
    let file = tracing_subscriber::fmt::layer().with_target(false).with_writer(Mutex::new(BoundedFile(path)));
    tracing_subscriber::registry().with(wanted).with(safe).with(file).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}
