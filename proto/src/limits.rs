//! Every bound on what clients may ask for. `docs/limits.md` lists them.

use crate::v1::ErrorReason;
use crate::{Error, Result};

/// A bound on the size of one value.
pub struct Limit(pub usize, &'static str);

impl Limit {
    pub fn check(&self, what: &str, size: usize) -> Result<()> {
        let Self(most, unit) = self;
        if size <= *most {
            return Ok(());
        }
        Err(Error::invalid(format!("the {what} has {size} {unit}; the limit is {most}")).hint("send less"))
    }
}

/// A bound on how many things may exist at once.
pub fn check_count(what: &str, present: usize, most: usize, hint: &str) -> Result<()> {
    if present < most {
        return Ok(());
    }
    Err(Error::new(ErrorReason::LimitReached, format!("the limit of {most} {what} is reached")).hint(hint))
}

/// gRPC's customary bound, which every client library can handle.
pub const MESSAGE_BYTES: usize = 4 << 20;
/// What a page or a part of a snapshot aims for, so that one large item on top still fits a message.
pub const PAGE_BYTES: usize = 1 << 20;
pub const PAGE_ITEMS: usize = 1000;

/// Names, thread ids, request ids, modes and label keys: several times a UUID.
pub const ID: Limit = Limit(256, "bytes");
/// Titles, reasons, label values and attachments: a long path fits.
pub const LINE: Limit = Limit(4096, "bytes");
/// Labels, permissions, attachments and spared programs.
pub const LIST: Limit = Limit(64, "items");
/// It is repeated in every listing.
pub const COMMAND: Limit = Limit(256 << 10, "bytes");
/// The kernel's own bound on arguments and environment is about this.
pub const ENVIRONMENT: Limit = Limit(2 << 20, "bytes");
/// Variables set with `--env`, whose names are stored: a large `.env` file fits.
pub const PINNED: Limit = Limit(1024, "items");
/// A smaller memory limit is a number that lacks its unit.
pub const MIN_MEMORY_LIMIT: u64 = 1 << 20;
pub const SCOPE: Limit = Limit(10_000, "terminals");
pub const PATTERN: Limit = Limit(4096, "bytes");
pub const INPUT: Limit = Limit(3 << 20, "bytes");
/// A prompt with a pasted log in it.
pub const PROMPT: Limit = Limit(1 << 20, "bytes");
/// Notes, questions and answers.
pub const NOTE: Limit = Limit(256 << 10, "bytes");
/// The most columns of a last line or a question that a listing carries.
pub const PREVIEW_WIDTH: usize = 200;
/// The columns of a chat's title.
pub const TITLE_WIDTH: usize = 48;
/// How many candidates an error names. It travels in HTTP/2 trailers.
pub const LISTED: usize = 12;
/// How many of the newest threads an unknown id is compared with, for a hint.
pub const THREADS_COMPARED: usize = 200;
/// The terminals that a resumed stream of lines may name.
pub const FOLLOWED: Limit = Limit(100_000, "terminals");
/// The rows above the screen that an attachment may begin with.
pub const HISTORY: Limit = Limit(10_000, "lines");
/// A screen model takes 48 bytes a cell.
pub const MAX_SIDE: u32 = 1000;

/// The user's own profiles, and each of their files.
pub const PROFILES: usize = 64;
pub const PROFILE: Limit = Limit(256 << 10, "bytes");
/// How much of an agent's own record of a chat is read at a time. A longer line is passed over.
pub const TRANSCRIPT_PIECE: u64 = 1 << 20;

/// Agents that are known at once, and the threads that are remembered of each.
pub const AGENTS: usize = 1000;
pub const AGENT_THREADS: usize = 256;
/// Shell calls that are remembered, of all agents together. Past this an agent's later processes are in doubt.
pub const CALLS: usize = 4096;
/// The first processes of one agent's helpers that are stored for the next daemon.
pub const STORED_HELPERS: usize = 256;
/// How much of the end of a user's file serves as an entry's log.
pub const IN_PLACE_BYTES: u64 = 4 << 20;
/// Live adopted commands, besides `max_terminals`.
pub const ADOPTED: usize = 1000;
/// How much of an adopted command is shown. A model may put a whole file in one.
pub const ADOPTED_COMMAND: usize = 4096;
/// The members of an entry that are stored for the next daemon. It finds the others below these.
pub const STORED_MEMBERS: usize = 256;
pub const STRAYS: usize = 500;

pub const THREADS: usize = 100_000;
/// Each check of a pause walks this chain.
pub const THREAD_DEPTH: usize = 64;
pub const PAUSES: usize = 1000;
pub const LEASES: usize = 4096;
/// In one thread, and in all.
pub const OPEN_QUESTIONS: usize = 64;
pub const ALL_OPEN_QUESTIONS: usize = 1000;
/// An answer is kept only until its asker has fetched it.
pub const CLOSED_QUESTIONS: usize = 500;
/// The prompt and notes of one turn. Ending a turn indexes all of them at once.
pub const TURN_BYTES: u64 = 8 << 20;
/// The turns of one thread, and of all. Past these the oldest turns that have ended are forgotten.
pub const THREAD_BYTES: u64 = 32 << 20;
pub const TRANSCRIPT_BYTES: u64 = 256 << 20;
/// Besides the threads at work, a pause of a workspace or of everything names this many, the most recently used.
pub const IDLE_THREADS_NAMED: usize = 100;
/// Past these two the oldest go, so that a busy script cannot fill the disk within `keep_ended`.
pub const ENDED_TERMINALS: usize = 10_000;
pub const AUDIT_ENTRIES: usize = 10_000;
/// A longer command is shown cut in a permission prompt, which can then be answered only in the agent.
pub const PROMPTED_COMMAND: usize = 64 << 10;
/// How many stopped commands a model is told of at once, and how many ended tasks may not wake it.
pub const STOPPED_COMMANDS: usize = 64;
/// The output that an agent has told of a command, and that is not in a log yet.
pub const TOLD_OUTPUT: usize = 1 << 20;
