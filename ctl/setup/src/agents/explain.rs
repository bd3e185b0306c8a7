//! `termctl agents explain`: what a profile makes of recorded events. No daemon takes part.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use termd_agents::{Event, Meaning};
use termd_client::Result;
use termd_proto::Error;
use termd_proto::json::word;
use termd_proto::text::fit;
use termd_render::{show_as, whole_table};

#[derive(Args)]
pub struct Explain {
    /// The profile
    agent: String,
    /// A file with one event on each line [default: standard input]
    file: Option<PathBuf>,
}

#[derive(Default, Serialize)]
struct Reading {
    line: usize,
    event: Option<String>,
    means: Option<String>,
    holds: bool,
    thread_id: Option<String>,
    parent_id: Option<String>,
    /// What would be adopted.
    command: Option<String>,
    text: String,
    /// Why termd would pass over it.
    ignored: Option<&'static str>,
}

impl Explain {
    pub fn run(self) -> Result<u8> {
        let profile = termd_agents::usable(&self.agent)?;
        let source = self.file.as_ref().map_or("standard input".into(), |path| path.display().to_string());
        let unreadable = |place: &str, cause: std::io::Error| {
            Error::invalid(format!("cannot read {place}: {cause}"))
                .hint("start the agent with TERMD_RECORD=FILE to record")
        };
        let input: Box<dyn BufRead> = match &self.file {
            Some(path) => Box::new(BufReader::new(File::open(path).map_err(|cause| unreadable(&source, cause))?)),
            None => Box::new(std::io::stdin().lock()),
        };
        let mut readings = Vec::new();
        for (line, text) in (1..).zip(input.split(b'\n')) {
            let text = text.map_err(|cause| unreadable(&source, cause))?;
            if !text.trim_ascii().is_empty() {
                let event = Event::parse(profile, &text[..]);
                let event = event.map_err(|cause| unreadable(&format!("{source}, line {line}"), cause))?;
                readings.push(Reading::of(line, &event.of_borrower(|_| false)));
            }
        }
        let heading = ["LINE", "EVENT", "MEANS", "THREAD", "WITH"].map(String::from).to_vec();
        let rows: Vec<_> = [heading].into_iter().chain(readings.iter().map(Reading::row)).collect();
        show_as("events", &readings, || whole_table("", &rows))
    }
}

impl Reading {
    fn of(line: usize, event: &Event<'_>) -> Self {
        let (rule, request) = (event.rule(), event.request());
        let ignored = match rule {
            _ if request.is_some() => None,
            None if event.name().is_none() => Some("fields.event finds no name"),
            None => Some("no rule fits"),
            Some(rule) if rule.means == Meaning::Nothing => Some("it means nothing"),
            Some(_) => Some("fields.session finds no id"),
        };
        let (means, holds) = (rule.map(|rule| word(rule.means)), rule.is_some_and(|rule| rule.holds));
        let reading = Self { line, event: event.name().map(Into::into), means, holds, ignored, ..Self::default() };
        match request {
            Some(it) => Self {
                thread_id: Some(it.thread_id),
                parent_id: it.parent_id,
                command: it.command,
                text: it.text,
                ..reading
            },
            None => reading,
        }
    }

    fn row(&self) -> Vec<String> {
        let cell = |text: &Option<String>| fit(text.as_deref().unwrap_or("-"), 40);
        let parent = self.parent_id.as_ref().map_or(String::new(), |parent| format!(" of {}", fit(parent, 40)));
        let detail = match (self.ignored, &self.command) {
            (Some(why), _) => format!("ignored: {why}"),
            (None, Some(command)) => format!("the command {}", fit(command, 60)),
            (None, None) => fit(&self.text, 72),
        };
        let means = cell(&self.means) + if self.holds { ", holds" } else { "" };
        vec![self.line.to_string(), cell(&self.event), means, cell(&self.thread_id) + &parent, detail]
    }
}
