//! A terminal's sizes and modes by log offset, so that its screen can be rebuilt from any part of the log.

use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use serde::{Deserialize, Serialize};
use termd_core::offset::Offset;
use termd_core::terminal::Size;

const FILE: &str = "marks.json";
/// Past this the oldest go. Old output is then read at a later size, which can change how its redraws read.
const MAX_PER_KIND: usize = 128;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Checkpoints {
    pub sizes: Vec<(Offset, Size)>,
    /// Escape sequences that restore the modes in force at each offset.
    pub modes: Vec<(Offset, String)>,
}

impl Checkpoints {
    pub fn load(folder: &Path) -> Self {
        fs::read(folder.join(FILE)).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    /// Changes the checkpoints on disk. A failure is ignored: it only makes a later repaint less exact.
    pub fn update(folder: &Path, change: impl FnOnce(&mut Self)) {
        let mut checkpoints = Self::load(folder);
        change(&mut checkpoints);
        checkpoints.sizes.drain(..checkpoints.sizes.len().saturating_sub(MAX_PER_KIND));
        checkpoints.modes.drain(..checkpoints.modes.len().saturating_sub(MAX_PER_KIND));
        let draft = folder.join("marks.new");
        let _ = fs::write(&draft, serde_json::to_vec(&checkpoints).unwrap_or_default())
            .and_then(|()| fs::rename(draft, folder.join(FILE)));
    }

    /// Records a resize at `offset`, from the size that the terminal had until then.
    pub fn resize(&mut self, offset: Offset, from: Size, to: Size) {
        if self.sizes.is_empty() {
            self.sizes.push((Offset::START, from));
        }
        self.sizes.pop_if(|(at, _)| *at == offset);
        self.sizes.push((offset, to));
    }

    /// The resizes in a part of the log.
    pub fn sizes_in(&self, part: RangeInclusive<Offset>) -> impl Iterator<Item = (Offset, Size)> {
        self.sizes.iter().copied().filter(move |(at, _)| part.contains(at))
    }

    pub fn size_at(&self, offset: Offset) -> Option<Size> {
        self.sizes.iter().rfind(|(at, _)| *at <= offset).or(self.sizes.first()).map(|&(_, size)| size)
    }
}
