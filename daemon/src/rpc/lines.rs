//! The request and the messages of ReadLines.

use termd_core::ids::TerminalId;
use termd_core::limits;
use termd_core::offset::Offset;
use termd_core::time::Moment;
use termd_output::text::merge::Selection;
use termd_output::text::pattern;
use termd_proto::{Result, v1};

use super::parse;
use super::render::{Render, Shows};
use crate::supervisor::logs::{LineSource, LinesQuery, MergedLine, MergedLines, Progress};

pub fn query(r: v1::ReadLinesRequest) -> Result<LinesQuery> {
    let moment = |time: prost_types::Timestamp| {
        Moment(time.seconds.saturating_mul(1000).saturating_add(i64::from(time.nanos) / 1_000_000))
    };
    let pattern = r.pattern.as_deref().map(pattern::compile).transpose()?;
    limits::FOLLOWED.check("progress", r.progress.as_ref().map_or(0, |progress| progress.offsets.len()))?;
    Ok(LinesQuery {
        scope: parse::explicit_scope(r.scope)?,
        filter: parse::filter(r.filter)?,
        selection: Selection { since: r.since.map(moment), until: r.until.map(moment), pattern },
        tail: r.tail_lines.map(|lines| lines as usize),
        include_ended: r.include_ended,
        follow: r.follow,
        progress: r.progress.map(|progress| Progress {
            offsets: progress.offsets.into_iter().map(|(id, offset)| (TerminalId(id), Offset(offset))).collect(),
            newest: progress.newest as i64,
            finished: Vec::new(),
        }),
    })
}

impl Shows<MergedLines> for v1::ReadLinesResponse {
    fn of(MergedLines { sources, lines, progress, dropped_bytes }: MergedLines) -> Self {
        let source = |LineSource { id, label, has_times }| v1::LineSource { terminal_id: id.0, label, has_times };
        let line = |MergedLine { terminal, time, text }| v1::Line {
            terminal_id: terminal.0,
            time: time.map(Render::render),
            text,
        };
        Self {
            sources: sources.into_iter().map(source).collect(),
            lines: lines.into_iter().map(line).collect(),
            progress: progress.map(|Progress { offsets, newest, finished }| v1::LinesProgress {
                offsets: offsets.into_iter().map(|(id, offset)| (id.0, offset.0)).collect(),
                newest: newest as u64,
                finished: finished.into_iter().map(|id| id.0).collect(),
            }),
            dropped_bytes,
        }
    }
}
