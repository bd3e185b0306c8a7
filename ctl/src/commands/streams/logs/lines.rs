//! Lines with their times and terminals.

use std::collections::HashMap;
use std::fmt::Write;
use std::io::IsTerminal;

use jiff::tz::TimeZone;
use termd_client::{Client, Result, Retry, stream};
use termd_proto::text::{fit, width};
use termd_proto::v1::{Line, LineSource, ReadLinesRequest, ReadLinesResponse};
use termd_render::{self as render, aside, print, remark, wants_json};

/// Red is left to errors.
const COLOURS: [u8; 10] = [36, 33, 32, 35, 34, 96, 93, 92, 95, 94];
const LABEL_WIDTH: usize = 64;

pub struct Style {
    pub times: bool,
    pub labels: bool,
}

struct Printer {
    style: Style,
    is_json: bool,
    is_coloured: bool,
    needs_times: bool,
    zone: TimeZone,
    /// The key is a terminal's id.
    labels: HashMap<String, String>,
    /// The key is the label, so that a restart keeps its colour.
    colours: HashMap<String, u8>,
    widest: usize,
}

pub async fn show(client: &Client, request: ReadLinesRequest, style: Style) -> Result<u8> {
    let mut printer = Printer {
        is_json: wants_json(),
        is_coloured: std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty()),
        needs_times: style.times || style.labels || request.since.or(request.until).is_some(),
        zone: if style.times { TimeZone::system() } else { TimeZone::UTC },
        labels: HashMap::new(),
        colours: HashMap::new(),
        widest: 0,
        style,
    };
    let retry = if request.follow { Retry::AwaitDaemon } else { Retry::Repeat };
    stream!(client, retry, terminals.read_lines(request), |request, mut batch: ReadLinesResponse| {
        if let Some(news) = batch.progress.take() {
            let progress = request.progress.get_or_insert_default();
            progress.offsets.extend(news.offsets);
            for id in &news.finished {
                progress.offsets.remove(id);
            }
            progress.newest = news.newest;
        }
        printer.print(batch);
    })?;
    if printer.labels.is_empty() {
        aside!("no terminal matches; --ended adds those that have ended");
    }
    Ok(0)
}

impl Printer {
    fn print(&mut self, batch: ReadLinesResponse) {
        batch.sources.into_iter().for_each(|source| self.introduce(source));
        if batch.dropped_bytes > 0 {
            remark!("termctl: {} bytes here are no longer in the log", batch.dropped_bytes);
        }
        let mut text = String::new();
        for line in &batch.lines {
            if self.is_json {
                text += &render::json_text(line);
            } else {
                let _ = self.write(line, &mut text);
            }
            text.push('\n');
        }
        print(text);
    }

    fn introduce(&mut self, LineSource { terminal_id, label, has_times }: LineSource) {
        let label = fit(&label, LABEL_WIDTH);
        self.widest = self.widest.max(width(&label));
        let colour = COLOURS[self.colours.len() % COLOURS.len()];
        self.colours.entry(label.clone()).or_insert(colour);
        if self.labels.insert(terminal_id, label.clone()).is_none() && self.needs_times && !has_times {
            remark!(
                "termctl: the log of {label} has no times, as an agent or termd 0.1 started it; its lines may be from any time"
            );
        }
    }

    fn write(&self, line: &Line, out: &mut String) -> std::fmt::Result {
        if self.style.times {
            match line.time.and_then(|time| jiff::Timestamp::new(time.seconds, time.nanos).ok()) {
                Some(time) => write!(out, "{:.3} ", time.display_with_offset(self.zone.to_offset(time)))?,
                None => *out += "- ",
            }
        }
        if let Some(label) = self.labels.get(&line.terminal_id).filter(|_| self.style.labels) {
            let padded = render::pad(label, self.widest);
            match self.colours.get(label).filter(|_| self.is_coloured) {
                Some(colour) => write!(out, "\x1b[{colour}m{padded} |\x1b[m ")?,
                None => write!(out, "{padded} | ")?,
            }
        }
        out.write_str(&line.text)
    }
}
