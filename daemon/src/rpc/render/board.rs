//! The board.

use termd_core::OsText;
use termd_core::views::{TerminalView, ThreadView};
use termd_proto::text::fit;
use termd_proto::v1;

use super::{Shows, all, ids};
use crate::supervisor::listing::Board;
use crate::supervisor::usage::AgentCost;

/// The board is one message, so a command has only so many words on it, each of this width.
const WORDS: usize = 32;
const WORD_WIDTH: usize = 500;

impl Shows<Board> for v1::WatchBoardResponse {
    fn of(Board { threads, terminals, failed, costs }: Board) -> Self {
        let thread = |view: ThreadView| {
            let usage = costs.threads.get(&view.thread.id);
            let cpu_percent = usage.map_or(costs.has_cpu.then_some(0.0), |usage| usage.cpu_percent);
            v1::Thread {
                cpu_percent,
                memory_bytes: Some(usage.map_or(0, |usage| usage.memory_bytes)),
                ..v1::Thread::of(view)
            }
        };
        Self {
            threads: threads.into_iter().map(thread).collect(),
            terminals: terminals.into_iter().map(abridged).collect(),
            failed: failed.into_iter().map(abridged).collect(),
            unmanaged: all(costs.unmanaged),
            agents: all(costs.shared),
            cpu_percent: costs.total.and_then(|total| total.cpu_percent),
            memory_bytes: costs.total.map_or(0, |total| total.memory_bytes),
            has_cpu: costs.has_cpu,
        }
    }
}

fn abridged(view: TerminalView) -> v1::Terminal {
    let mut terminal = v1::Terminal::of(view);
    terminal.command.truncate(WORDS);
    for word in terminal.command.iter_mut().filter(|word| word.len() > WORD_WIDTH) {
        *word = fit(word, WORD_WIDTH);
    }
    terminal
}

impl Shows<AgentCost> for v1::AgentProcess {
    fn of(AgentCost { profile, pid, cwd, usage, ports, sessions }: AgentCost) -> Self {
        Self {
            agent: profile,
            pid: pid as u32,
            cwd: cwd.as_ref().map(OsText::lossy),
            cpu_percent: usage.and_then(|usage| usage.cpu_percent),
            memory_bytes: usage.map(|usage| usage.memory_bytes),
            ports: all(ports),
            thread_ids: ids(sessions),
        }
    }
}
