//! `termctl logs`.

mod lines;
mod single;

use clap::Args;
use jiff::Timestamp;
use termd_client::{Client, Result, call};
use termd_proto::Error;
use termd_proto::v1::{self, ReadLinesRequest, ReadLogRequest, ResolveRequest};

use crate::args::{Filter, Scope};
use crate::moments;

#[derive(Args)]
#[command(after_help = "Examples:
  termctl logs web --tail 50 -f
  termctl logs --workspace . -t --since 14:00 --until 14:05
  termctl logs --all --label job=7 --grep 'error|panic'
  termctl logs web --previous")]
pub struct Logs {
    #[command(flatten)]
    scope: Scope,
    /// Go on until the terminals end, and through their restarts; a wider scope takes in new ones
    #[arg(long, short)]
    follow: bool,
    /// Only the last N lines, of all the terminals together
    #[arg(long, short = 'n', value_name = "N")]
    tail: Option<u32>,
    /// Start each line with its time
    #[arg(long, short)]
    timestamps: bool,
    /// Only lines since then: 10m, 14:02, "2026-03-01 14:02" or RFC 3339
    #[arg(long, value_name = "D|TIME", value_parser = moments::parse)]
    since: Option<Timestamp>,
    /// Only lines until then
    #[arg(long, value_name = "D|TIME", value_parser = moments::parse, conflicts_with = "follow")]
    until: Option<Timestamp>,
    /// Only lines that match this regular expression
    #[arg(long, value_name = "RE")]
    grep: Option<String>,
    /// In a wider scope, ended terminals too
    #[arg(long, short = 'a')]
    ended: bool,
    /// The terminal that had this name before
    #[arg(long, short, requires = "terminals", conflicts_with = "follow")]
    previous: bool,
    /// Begin at this byte offset, such as an earlier next_offset
    #[arg(long, value_name = "OFFSET")]
    from: Option<u64>,
    /// The bytes as the program wrote them, escapes and all
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Logs {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let missing =
            || Error::invalid("say whose logs").hint("name terminals, or give --thread T, --workspace DIR or --all");
        let (mut scope, filter) = (self.scope.message().ok_or_else(missing)?, self.filter.message()?);
        let is_single = scope.terminals.len() == 1;
        let has_selection = self.timestamps || self.since.or(self.until).is_some() || self.grep.is_some();
        let is_plain = is_single && !has_selection && filter.is_none();
        if !is_plain && (self.raw || self.from.is_some()) {
            let error = Error::invalid("--raw and --from are for all the output of one terminal");
            Err(error.hint("name one terminal, and leave out -t, --since, --until, --grep and filters"))?;
        }
        if let Some((since, until)) = self.since.zip(self.until).filter(|(since, until)| until < since) {
            let error = Error::invalid(format!("--until ({until:.0}) is before --since ({since:.0})"));
            Err(error.hint("a time of day that is yet to come means yesterday; without --until, it reads up to now"))?;
        }
        if self.previous {
            scope.terminals = previous(client, scope.clone()).await?;
        }
        let (follow, tail_lines) = (self.follow, self.tail);
        if is_plain {
            let (terminal, from_offset) = (scope.terminals.remove(0), self.from.unwrap_or(0));
            // An id means one terminal, so that a script can follow it to its end.
            let follow_restarts = follow && !terminal.trim().starts_with(|letter: char| letter.is_ascii_digit());
            let request = ReadLogRequest {
                caller: None,
                terminal,
                from_offset,
                tail_lines,
                raw: self.raw,
                follow,
                follow_restarts,
            };
            return single::show(client, request).await;
        }
        let request = ReadLinesRequest {
            caller: client.who(),
            scope: Some(scope),
            filter,
            since: self.since.map(moments::message),
            until: self.until.map(moments::message),
            pattern: self.grep,
            tail_lines,
            include_ended: self.ended,
            follow,
            progress: None,
        };
        lines::show(client, request, lines::Style { times: self.timestamps, labels: !is_single }).await
    }
}

async fn previous(client: &Client, scope: v1::Scope) -> Result<Vec<String>> {
    let request = ResolveRequest { caller: client.who(), scope: Some(scope), previous: true, ..Default::default() };
    Ok(call!(client, Repeat, terminals.resolve(request.clone()))?.terminal_ids)
}
