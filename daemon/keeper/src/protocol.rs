//! What the daemon and a keeper say to each other. Keepers outlive upgrades, so frames and fields are only ever added.

use crate::frames::Frame;

pub use crate::frames::{Fields, Malformed, Message};

/// Reported by each keeper, so that a later daemon knows which orders it understands.
pub const VERSION: u64 = 4;
/// The first version that understands [`Order::Echo`].
pub const ECHO_VERSION: u64 = 2;
/// The first version that understands reruns, [`Order::Recall`] and [`Order::Probe`].
pub const SERVICES_VERSION: u64 = 3;

/// A program to execute.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub path: Vec<u8>,
    pub arguments: Vec<Vec<u8>>,
    /// Each `NAME=VALUE`.
    pub environment: Vec<Vec<u8>>,
}

/// Everything that a keeper needs to run a terminal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spec {
    pub program: Program,
    pub cwd: Vec<u8>,
    /// The cgroup v2 folder for the command; empty for none.
    pub cgroup: Vec<u8>,
    pub umask: u64,
    pub open_files: u64,
    pub cols: u64,
    pub rows: u64,
    pub log_limit: u64,
    /// Without this the keeper cannot know that the terminal is empty, and waits for `Release`.
    pub subreaper: bool,
    /// The keeper stays when the terminal is empty, for `Again`, until `LastRun`.
    pub reruns: bool,
    /// The width and height in pixels; 0 if unknown.
    pub pixels: (u64, u64),
    /// Set for pipes in place of a pty: the socket of a caller that wants them as its own, or nothing.
    pub pipes: Option<Vec<u8>>,
    /// The socket of an editor's tab, which passes its window and is then a client like the daemon; empty for none.
    pub tab: Vec<u8>,
}

/// The caller's niceness and resource limits, for the command.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    pub nice: i32,
    pub resources: Vec<Limit>,
}

/// One resource limit, in the kernel's numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub resource: u64,
    pub soft: u64,
    pub hard: u64,
}

/// From the daemon to a keeper.
#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    /// The first order that a keeper gets. It opens the pty and holds the command.
    Prepare(Spec),
    /// Start the command, unless that is already done.
    Go,
    /// Report once when the log is longer than this.
    Watch { offset: u64 },
    /// Type the reply to the query that ends at this offset, unless it or a later one has had its reply.
    Answer { offset: u64, bytes: Vec<u8> },
    /// Exit.
    Release,
    /// Start this program as the keeper's sibling, so that it is no member of the terminal.
    SpawnOutside(Program),
    /// This viewer's window shows the log up to this offset. If its descriptor comes with the order, write the next
    /// output there too, provided that it begins at that offset and [is an echo](crate::echo::is_echo). Send
    /// [`Echoed`] after that output, or at once if there is no descriptor or the log is past the offset.
    Echo { viewer: u64, offset: u64 },
    /// Give the command these when it starts, as far as that is allowed.
    Limit(Limits),
    /// Put the notice in the log, on a line of its own, and start this run, unless that is already done.
    Again { run: u64, notice: Vec<u8> },
    /// There will be no further run.
    LastRun,
    /// Send [`Recalled`].
    Recall,
    /// Run this with `sh -c` in the command's cwd and environment, and send [`Probed`]. It is killed if the connection
    /// closes or the command exits first.
    Probe { command: Vec<u8> },
    /// Whether to drop the tab's keys, and whether the command is to run on when the tab is closed.
    Steer { is_paused: bool, is_kept: bool },
    /// Give the pty the size that the tab has now.
    FitTab,
}

/// From a keeper to the daemon: the window has so many bytes past the offset, and the keeper has let go of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Echoed {
    pub length: u64,
}

/// From a keeper to the daemon: what the command inherited.
#[derive(Clone, Debug, PartialEq)]
pub struct Recalled {
    pub environment: Vec<Vec<u8>>,
    pub umask: u64,
    pub open_files: u64,
    pub limits: Option<Limits>,
}

/// From a keeper to the daemon: how a probe ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Probed {
    pub wait_status: u64,
}

/// From a keeper to the daemon: its whole state, on connecting (with the pty master) and after each change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Report {
    pub version: u64,
    pub keeper_pid: u64,
    /// 0 while the command is held.
    pub command_pid: u64,
    /// Milliseconds since the epoch, like the next two; 0 until it has happened.
    pub started_at: u64,
    /// When the command exited; its last byte is in the log by then.
    pub exited_at: u64,
    /// When the keeper had no children left, or was released.
    pub ended_at: u64,
    /// As from `waitpid`.
    pub wait_status: u64,
    /// Whether a signal has stopped the command.
    pub suspended: bool,
    /// One of the `FAILED_` constants if the command could not be started; else 0.
    pub failed_step: u64,
    pub errno: u64,
    /// How many bytes the terminal has printed, whether or not the log could keep them.
    pub log_end: u64,
    /// The offset of the last query that got a reply.
    pub answered: u64,
    /// The run that the pid, the times and the status are of, from 0.
    pub run: u64,
    /// How many milliseconds that run lasted, on a clock that nobody can set.
    pub lasted: u64,
    /// Whether a tab shows it. One that has been let go has had all of its output.
    pub has_tab: bool,
    /// The columns, rows, width and height that the tab last gave the pty, and the length of the log then.
    pub tab_size: [u64; 4],
    pub resized_at: u64,
}

pub const FAILED_PTY: u64 = 1;
pub const FAILED_STATUS_FILE: u64 = 2;
pub const FAILED_FORK: u64 = 3;
pub const FAILED_CWD: u64 = 4;
pub const FAILED_EXEC: u64 = 5;

impl Message for Order {
    fn encode(&self) -> Vec<u8> {
        match self {
            Self::Prepare(spec) => (Frame::new(1).program(&spec.program).bytes(&spec.cwd).bytes(&spec.cgroup))
                .numbers([spec.umask, spec.open_files, spec.cols, spec.rows, spec.log_limit, spec.subreaper.into()])
                .numbers([spec.reruns.into(), spec.pixels.0, spec.pixels.1])
                .list(spec.pipes.as_slice())
                .bytes(&spec.tab),
            Self::Go => Frame::new(2),
            Self::Watch { offset } => Frame::new(3).numbers([*offset]),
            Self::Answer { offset, bytes } => Frame::new(4).numbers([*offset]).bytes(bytes),
            Self::Release => Frame::new(5),
            Self::SpawnOutside(program) => Frame::new(6).program(program),
            Self::Echo { viewer, offset } => Frame::new(7).numbers([*viewer, *offset]),
            Self::Limit(limits) => Frame::new(8).limits(limits),
            Self::Again { run, notice } => Frame::new(9).numbers([*run]).bytes(notice),
            Self::LastRun => Frame::new(10),
            Self::Recall => Frame::new(11),
            Self::Probe { command } => Frame::new(12).bytes(command),
            Self::Steer { is_paused, is_kept } => Frame::new(13).numbers([(*is_paused).into(), (*is_kept).into()]),
            Self::FitTab => Frame::new(14),
        }
        .finish()
    }

    fn parse(kind: u32, mut fields: Fields<'_>) -> Result<Option<Self>, Malformed> {
        Ok(Some(match kind {
            1 => Self::Prepare(Spec {
                program: fields.program()?,
                cwd: fields.bytes()?,
                cgroup: fields.bytes()?,
                umask: fields.number()?,
                open_files: fields.number()?,
                cols: fields.number()?,
                rows: fields.number()?,
                log_limit: fields.number()?,
                subreaper: fields.number()? != 0,
                reruns: fields.added_number() != 0,
                pixels: (fields.added_number(), fields.added_number()),
                pipes: if fields.is_empty() { None } else { fields.list()?.pop() },
                tab: if fields.is_empty() { Vec::new() } else { fields.bytes()? },
            }),
            2 => Self::Go,
            3 => Self::Watch { offset: fields.number()? },
            4 => Self::Answer { offset: fields.number()?, bytes: fields.bytes()? },
            5 => Self::Release,
            6 => Self::SpawnOutside(fields.program()?),
            7 => Self::Echo { viewer: fields.number()?, offset: fields.number()? },
            8 => Self::Limit(fields.limits()?),
            9 => Self::Again { run: fields.number()?, notice: fields.bytes()? },
            10 => Self::LastRun,
            11 => Self::Recall,
            12 => Self::Probe { command: fields.bytes()? },
            13 => Self::Steer { is_paused: fields.number()? != 0, is_kept: fields.number()? != 0 },
            14 => Self::FitTab,
            _ => return Ok(None),
        }))
    }
}

impl Message for Report {
    fn encode(&self) -> Vec<u8> {
        Frame::new(1)
            .numbers([self.version, self.keeper_pid, self.command_pid, self.started_at, self.exited_at, self.ended_at])
            .numbers([
                self.wait_status,
                self.suspended.into(),
                self.failed_step,
                self.errno,
                self.log_end,
                self.answered,
            ])
            .numbers([self.run, self.lasted, self.has_tab.into(), self.resized_at])
            .numbers(self.tab_size)
            .finish()
    }

    fn parse(kind: u32, mut fields: Fields<'_>) -> Result<Option<Self>, Malformed> {
        if kind != 1 {
            return Ok(None);
        }
        Ok(Some(Self {
            version: fields.number()?,
            keeper_pid: fields.number()?,
            command_pid: fields.number()?,
            started_at: fields.number()?,
            exited_at: fields.number()?,
            ended_at: fields.number()?,
            wait_status: fields.number()?,
            suspended: fields.number()? != 0,
            failed_step: fields.number()?,
            errno: fields.number()?,
            log_end: fields.number()?,
            answered: fields.number()?,
            run: fields.added_number(),
            lasted: fields.added_number(),
            has_tab: fields.added_number() != 0,
            resized_at: fields.added_number(),
            tab_size: std::array::from_fn(|_| fields.added_number()),
        }))
    }
}

impl Message for Echoed {
    fn encode(&self) -> Vec<u8> {
        Frame::new(2).numbers([self.length]).finish()
    }

    fn parse(kind: u32, mut fields: Fields<'_>) -> Result<Option<Self>, Malformed> {
        Ok(if kind == 2 { Some(Self { length: fields.number()? }) } else { None })
    }
}

impl Message for Recalled {
    fn encode(&self) -> Vec<u8> {
        let frame = Frame::new(3).list(&self.environment).numbers([self.umask, self.open_files]);
        self.limits.iter().fold(frame, Frame::limits).finish()
    }

    fn parse(kind: u32, mut fields: Fields<'_>) -> Result<Option<Self>, Malformed> {
        if kind != 3 {
            return Ok(None);
        }
        let (environment, umask, open_files) = (fields.list()?, fields.number()?, fields.number()?);
        let limits = if fields.is_empty() { None } else { Some(fields.limits()?) };
        Ok(Some(Self { environment, umask, open_files, limits }))
    }
}

impl Message for Probed {
    fn encode(&self) -> Vec<u8> {
        Frame::new(4).numbers([self.wait_status]).finish()
    }

    fn parse(kind: u32, mut fields: Fields<'_>) -> Result<Option<Self>, Malformed> {
        Ok(if kind == 4 { Some(Self { wait_status: fields.number()? }) } else { None })
    }
}

impl Frame {
    fn program(self, program: &Program) -> Self {
        self.bytes(&program.path).list(&program.arguments).list(&program.environment)
    }

    fn limits(self, Limits { nice, resources }: &Limits) -> Self {
        let frame = self.numbers([*nice as u64, resources.len() as u64]);
        resources.iter().fold(frame, |frame, limit| frame.numbers([limit.resource, limit.soft, limit.hard]))
    }
}

impl Fields<'_> {
    fn limits(&mut self) -> Result<Limits, Malformed> {
        let (nice, count) = (self.number()? as i32, self.number()?);
        let limit = |_| Ok(Limit { resource: self.number()?, soft: self.number()?, hard: self.number()? });
        Ok(Limits { nice, resources: (0..count).map(limit).collect::<Result<_, _>>()? })
    }

    fn program(&mut self) -> Result<Program, Malformed> {
        Ok(Program { path: self.bytes()?, arguments: self.list()?, environment: self.list()? })
    }
}
