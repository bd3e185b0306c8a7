//! Reading what the kernel of macOS says of a process. There is no system call here, so it is tested everywhere.
//!
//! The offsets are checked against Apple's headers by `packaging/macos/layout.c`.

use termd_core::{Identity, OsText};

use super::{Process, Run};

/// The size of `struct kinfo_proc`, and the offsets of its fields.
pub const RECORD: usize = 648;
const START: usize = 0;
const STATE: usize = 36;
const PID: usize = 40;
const IGNORED: usize = 232;
const CAUGHT: usize = 236;
const NAME: usize = 243;
const USER: usize = 420;
const PARENT: usize = 560;
const GROUP: usize = 564;
const MAX_NAME: usize = 16;
const STOPPED: u8 = 4;
const ZOMBIE: u8 = 5;
const SIGTSTP: u32 = 18;

#[derive(Clone, Copy)]
pub struct Record<'a>(pub &'a [u8; RECORD]);

impl Record<'_> {
    fn word(self, at: usize) -> u32 {
        u32::from_le_bytes([0, 1, 2, 3].map(|byte| self.0[at + byte]))
    }

    pub fn pid(self) -> i32 {
        self.word(PID) as i32
    }

    /// The start time, in microseconds since the epoch.
    pub fn start(self) -> u64 {
        (u64::from(self.word(START + 4)) << 32 | u64::from(self.word(START))) * 1_000_000
            + u64::from(self.word(START + 8))
    }

    pub fn user(self) -> u32 {
        self.word(USER)
    }

    /// The record has no session id.
    pub fn process(self, boot: u64, session: i32) -> Process {
        let name = self.0[NAME..NAME + MAX_NAME].split(|&byte| byte == 0).next().unwrap_or_default();
        Process {
            id: Identity { boot, pid: self.pid(), start: self.start() },
            parent: self.word(PARENT) as i32,
            group: self.word(GROUP) as i32,
            session,
            name: String::from_utf8_lossy(name).into(),
            run: match self.0[STATE] {
                STOPPED => Run::Stopped,
                ZOMBIE => Run::Dead,
                _ => Run::Running,
            },
            awaits_tracer: false,
            threads: 1,
            handles_suspend: (self.word(IGNORED) | self.word(CAUGHT)) & 1 << (SIGTSTP - 1) != 0,
            caught: self.word(CAUGHT).into(),
        }
    }
}

/// What `KERN_PROCARGS2` gives. The kernel leaves out the environment of Apple's own programs, the shells among them.
#[derive(Debug, Default, PartialEq)]
pub struct Invocation {
    pub executable: OsText,
    pub arguments: Vec<OsText>,
    /// The entries, each ended by a NUL.
    pub environment: Vec<u8>,
}

impl Invocation {
    /// The bytes are the number of arguments, the path padded with NULs, the arguments, and the environment up to an
    /// empty entry.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (count, rest) = bytes.split_first_chunk()?;
        let mut words = rest.split(|&byte| byte == 0);
        let executable = OsText(words.next()?.into());
        let mut words = words.skip_while(|word| word.is_empty());
        let arguments =
            words.by_ref().take(u32::from_le_bytes(*count) as usize).map(|word| OsText(word.into())).collect();
        // A program that sets its title leaves NULs where its arguments were.
        let entries = words.skip_while(|entry| entry.is_empty()).take_while(|entry| !entry.is_empty());
        Some(Self {
            executable,
            arguments,
            environment: entries.flat_map(|entry| [entry, b"\0"]).flatten().copied().collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use termd_core::adoption::Markers;

    #[test]
    fn a_record_tells_a_stopped_interactive_shell_of_another_user() {
        let mut bytes = [0; RECORD];
        let words = [(START, 7), (START + 8, 5), (STATE, 4), (PID, 30), (PARENT, 20), (GROUP, 25), (USER, 501)];
        for (at, word) in words.into_iter().chain([(IGNORED, 1 << 17), (CAUGHT, 1 << 14)]) {
            bytes[at..at + 4].copy_from_slice(&u32::to_le_bytes(word));
        }
        bytes[NAME..NAME + 5].copy_from_slice(b"zsh\0x");
        let process = Record(&bytes).process(1, 2);
        assert_eq!(
            (process.id, process.parent, process.group),
            (Identity { boot: 1, pid: 30, start: 7_000_005 }, 20, 25)
        );
        assert!(process.is_interactive_shell() && process.catches(15) && !process.catches(2));
        assert_eq!((process.run, Record(&bytes).user()), (Run::Stopped, 501));
    }

    #[test]
    fn the_offsets_are_those_that_are_checked_against_the_headers() {
        let checked = include_str!("../../../packaging/macos/layout.c");
        for number in [RECORD, START, STATE, PID, IGNORED, CAUGHT, NAME, USER, PARENT, GROUP] {
            assert!(checked.contains(&format!(", {number});")), "{number}");
        }
    }

    #[test]
    fn an_invocation_has_its_environment_or_counts_as_bare() {
        let whole = Invocation::parse(b"\x03\0\0\0/bin/x\0\0\0x\0\0A=b\0HOME=/h\0\0executable_path=/bin/x\0").unwrap();
        assert_eq!(whole.arguments, ["x", "", "A=b"].map(OsText::from));
        assert_eq!((whole.executable, &whole.environment[..]), ("/bin/x".into(), &b"HOME=/h\0"[..]));
        let restricted = Invocation::parse(b"\x01\0\0\0/bin/zsh\0zsh\0").unwrap();
        assert!(Markers::of(restricted.environment.split(|&byte| byte == 0)).variables.is_empty());
        let titled = Invocation::parse(b"\x02\0\0\0/bin/node\0npm\0\0\0\0\0HOME=/h\0\0").unwrap();
        assert_eq!(titled.environment, b"HOME=/h\0");
        assert_eq!(Invocation::parse(b"\x01\0"), None);
    }
}
