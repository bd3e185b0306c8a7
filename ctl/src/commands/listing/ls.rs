//! `termctl ls`.

use std::io::IsTerminal;

use clap::Args;
use termd_client::{Client, Result, calls};
use termd_proto::text::shell_word;
use termd_proto::v1::ListRequest;
use termd_render::{listing, remark, show_as, wants_json};

use crate::args::{Filter, Scope};

#[derive(Args)]
#[command(mut_arg("all", |arg| arg.help("Every workspace, as with no scope")))]
#[command(after_help = "Each row has the id, name, state, ports, time since the start or the end, and command.

Examples:
  termctl ls --long
  termctl ls --workspace . --ended
  termctl ls --idle 2h")]
pub struct Ls {
    #[command(flatten)]
    scope: Scope,
    /// Ended terminals too
    #[arg(long, short = 'a')]
    ended: bool,
    /// With CPU, memory, title, foreground job and its folder
    #[arg(long, short)]
    long: bool,
    /// Ids only
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Ls {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let is_interactive = !self.quiet && !wants_json() && std::io::stdout().is_terminal();
        let filter = self.filter.message()?;
        let has_filter = filter.is_some();
        let is_narrowed = self.scope.message().is_some_and(|scope| !scope.all) || has_filter;
        let request = ListRequest {
            scope: self.scope.message(),
            include_notices: is_interactive && !self.ended && !has_filter,
            filter,
            include_ended: self.ended,
            include_usage: self.long,
            ..Default::default()
        };
        let found = calls::list(client, request).await?;
        let selection = self
            .scope
            .words()
            .into_iter()
            .chain(self.filter.words())
            .map(|word| shell_word(&word))
            .collect::<Vec<_>>()
            .join(" ");
        let ids = || found.terminals.iter().map(|terminal| format!("{}\n", terminal.id)).collect();
        show_as("terminals", &found.terminals, || {
            if self.quiet { ids() } else { listing::text(&found) + &listing::leftovers(&found, &selection) }
        })?;
        if is_interactive && found.terminals.is_empty() {
            match (is_narrowed, self.ended) {
                (true, false) => remark!("no live terminal matches; --ended adds those that have ended"),
                (true, true) => remark!("no terminal matches"),
                (false, false) => {
                    remark!("no live terminals; `termctl run -- CMD` starts one, and `termctl top` shows your agents")
                }
                (false, true) => remark!("no terminals; `termctl run -- CMD` starts one"),
            }
        }
        for notice in found.notices.iter().flat_map(|notices| listing::notices(&found, notices)) {
            remark!("{notice}");
        }
        // The process is about to end, and freeing a long list takes a good part of the time that it took to show.
        std::mem::forget(found);
        Ok(0)
    }
}
