//! A screen that is made when first needed, and brought up to date from the log only when it is looked at.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use termd_core::offset::Offset;
use termd_core::terminal::Size;

use super::Screen;
use super::grids::{self, MAX_DECORATED};
use crate::log::checkpoints::Checkpoints;
use crate::log::{self, Cursor};

/// The most output that is replayed to bring a screen up to date: some 50 ms of work.
pub(super) const WINDOW: u64 = 4 << 20;

/// The usual ways to clear a whole screen, the longest first.
const CLEARS: [&[u8]; 3] = [b"\x1b[H\x1b[J", b"\x1b[2J", b"\x1bc"];
/// Fewer bytes cannot use up a budget.
const NO_FLOOD: u64 = 256;

/// How often the modes are checkpointed, in bytes of output.
pub fn stride(log_limit: u64) -> u64 {
    (log_limit / 8).min(256 << 10)
}

/// The work that one look may cost, in the units of [`super::work`].
///
/// When it is used up, output is skipped until the next refill, and drawing goes on from a blank screen. The refills
/// come ever closer together towards the end, so the newest output is always drawn.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub first: usize,
    pub refill: usize,
}

impl Budget {
    /// At first, enough for a full window of ordinary output. A refill draws the largest screen twice over.
    pub const STANDARD: Self = Self { first: 256 << 20, refill: 16 << 20 };
    /// How many bytes before the end each refill comes.
    const REFILLS: [u64; 11] = [1 << 20, 256 << 10, 64 << 10, 16 << 10, 4096, 1024, 256, 64, 16, 4, 1];
}

pub struct Replay {
    folder: PathBuf,
    stride: u64,
    pub(super) budget: Budget,
    /// The screen, and the offset that it has read up to.
    model: Option<(Screen, Offset)>,
    /// Nothing before this is replayed.
    from: Offset,
    /// How many rows above the screen the model keeps.
    history: usize,
}

/// What a look will do, so that memory can be set aside for it first.
pub(super) struct Plan {
    checkpoints: Checkpoints,
    /// The output to replay.
    from: Offset,
    end: Offset,
    /// The size at `from`.
    size: Size,
    /// The sequences that give a new model the modes at `from`.
    modes: String,
    /// Whether the model changes its size on the way.
    pub resizes: bool,
    /// The most memory that the model takes on the way.
    pub peak_bytes: usize,
}

/// What happens at an offset, between two parts of the output.
enum Step {
    Resize(Size),
    Refill,
    /// The last time that the whole screen is cleared.
    LastClear,
}

impl Replay {
    pub fn new(folder: &Path, log_limit: u64) -> Self {
        Self {
            folder: folder.into(),
            stride: stride(log_limit),
            budget: Budget::STANDARD,
            model: None,
            from: Offset::START,
            history: 0,
        }
    }

    pub(super) fn with_history(folder: &Path, log_limit: u64, from: Offset, history: usize) -> Self {
        Self { from, history, ..Self::new(folder, log_limit) }
    }

    /// The most memory that the model takes now.
    pub(super) fn bytes(&self) -> usize {
        self.model.as_ref().map_or(0, |(screen, _)| screen.bytes())
    }

    /// Looks at the screen as it was at offset `end`. `size` counts if the terminal was never resized.
    /// The offset that `look` gets is where a client would continue from.
    pub fn at<T>(&mut self, end: Offset, size: Size, look: impl Fn(&mut Screen, Offset) -> T) -> T {
        let plan = self.plan(end, size);
        self.carry_out(&plan, look)
    }

    /// Decides where to replay from, and drops a model that is too far behind `end`, or past it.
    pub(super) fn plan(&mut self, end: Offset, size: Size) -> Plan {
        let checkpoints = Checkpoints::load(&self.folder);
        let oldest = log::span(&self.folder).start.max(end.minus(WINDOW)).max(self.from).min(end);
        self.model.take_if(|(_, at)| !(oldest..=end).contains(at));
        let (from, size, modes) = match &self.model {
            Some((screen, at)) => (*at, screen.size(), String::new()),
            None => {
                // Modes that changed just before the oldest byte are in the first checkpoint after it.
                let slack = if oldest == self.from { 0 } else { self.stride + log::CHUNK as u64 };
                let latest = oldest.plus(slack.min(end.since(oldest) / 2));
                let (at, mut modes) =
                    checkpoints.modes.iter().rfind(|(at, _)| *at <= latest).cloned().unwrap_or_default();
                let from = at.max(oldest);
                // A resize since the checkpoint has ended its scrolling region.
                if checkpoints.sizes_in(at..=from).any(|(resized, _)| resized > at) {
                    modes += "\x1b[r";
                }
                (from, checkpoints.size_at(from).unwrap_or(size), modes)
            }
        };
        let (mut largest, mut resizes) = (size, false);
        for (_, next) in checkpoints.sizes_in(from..=end) {
            largest = Size { cols: largest.cols.max(next.cols), rows: largest.rows.max(next.rows) };
            resizes |= next != size;
        }
        let peak_bytes = grids::bytes(largest, MAX_DECORATED) + if resizes { grids::resize_bytes(largest) } else { 0 };
        Plan { checkpoints, from, end, size, modes, resizes, peak_bytes }
    }

    pub(super) fn carry_out<T>(&mut self, plan: &Plan, look: impl Fn(&mut Screen, Offset) -> T) -> T {
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            let mut screen = self.advance(plan);
            let resume_at = plan.end.minus(screen.pending());
            (look(&mut screen, resume_at), screen)
        }));
        // If the emulator fails, the output that broke it is left behind and the terminal goes on.
        let (seen, screen) = attempt.unwrap_or_else(|_| {
            let mut blank = Screen::new(plan.checkpoints.size_at(plan.end).unwrap_or(plan.size));
            (look(&mut blank, plan.end), blank)
        });
        self.model = Some((screen, plan.end));
        seen
    }

    /// Little that comes before this still shows, so a flood there must cost what follows nothing.
    fn last_clear(&self, plan: &Plan) -> Option<Offset> {
        if plan.end.since(plan.from) < NO_FLOOD {
            return None;
        }
        let (mut cursor, mut last, mut window) = (Cursor::new(&self.folder, plan.from), None, Vec::new());
        while let Some(piece) = cursor.read(plan.end) {
            window.extend_from_slice(&piece.bytes);
            let found = CLEARS.iter().filter_map(|clear| memchr::memmem::rfind(&window, clear)).max();
            last = found.map(|at| cursor.offset.minus((window.len() - at) as u64)).max(last);
            // A sequence may lie across two pieces.
            window.drain(..window.len().saturating_sub(CLEARS[0].len()));
        }
        last
    }

    fn advance(&mut self, plan: &Plan) -> Screen {
        let mut screen =
            self.model.take().map_or_else(|| Screen::with_history(plan.size, self.history), |(screen, _)| screen);
        screen.feed(plan.modes.as_bytes());

        let resizes = plan.checkpoints.sizes_in(plan.from..=plan.end).map(|(at, size)| (at, Step::Resize(size)));
        let last_clear = self.last_clear(plan);
        let refills = Budget::REFILLS.map(|distance| (plan.end.minus(distance), Step::Refill));
        let refills = refills.into_iter().filter(|(at, _)| Some(*at) > last_clear);
        let mut steps: Vec<_> = resizes.chain(last_clear.map(|at| (at, Step::LastClear))).chain(refills).collect();
        steps.sort_by_key(|(at, _)| *at);

        screen.allow_work(self.budget.first);
        let mut cursor = Cursor::new(&self.folder, plan.from);
        let mut feed_upto = |offset, screen: &mut Screen| {
            while let Some(piece) = cursor.read(offset) {
                screen.feed(&piece.bytes);
            }
        };
        for (offset, step) in steps {
            feed_upto(offset, &mut screen);
            match step {
                Step::Resize(size) => screen.resize(size),
                Step::Refill => screen.allow_work(screen.work_left() + self.budget.refill),
                Step::LastClear => screen.allow_work(screen.work_left().max(self.budget.first / 2)),
            }
        }
        feed_upto(plan.end, &mut screen);
        screen.allow_work(usize::MAX);
        screen
    }
}
