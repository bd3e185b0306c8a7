//! `termctl ls`.

use std::io::IsTerminal;

use clap::Args;
use termd_proto::v1::{ListRequest, ListResponse};

use crate::args::{self, Scope};
use crate::client::Client;
use crate::failure::Result;
use crate::render::terminals;

#[derive(Args)]
pub struct Ls {
    #[command(flatten)]
    scope: Scope,
    /// Only terminals with this label
    #[arg(long, value_name = "K=V", value_parser = args::pair)]
    label: Vec<(String, String)>,
    /// Ended terminals too
    #[arg(long)]
    ended: bool,
    /// With CPU and memory
    #[arg(long, short)]
    long: bool,
    /// Ids only
    #[arg(long, short)]
    quiet: bool,
}

/// All pages of a listing, in the order in which it is shown.
pub async fn list(client: &Client, request: ListRequest) -> Result<ListResponse> {
    let mut pages =
        pages!(client, terminals.list(|page| ListRequest { caller: client.who(), page, ..request.clone() }))
            .into_iter();
    let mut listing = pages.next().unwrap_or_default();
    for page in pages {
        listing.terminals.extend(page.terminals);
        listing.threads.extend(page.threads);
    }
    terminals::sort(&mut listing);
    Ok(listing)
}

impl Ls {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let (scope, labels) = (self.scope.message(), self.label.into_iter().collect());
        let listing = list(
            client,
            ListRequest { scope, labels, include_ended: self.ended, include_usage: self.long, ..Default::default() },
        )
        .await?;
        client.show_as("terminals", &listing.terminals, || {
            if self.quiet {
                return listing.terminals.iter().map(|terminal| format!("{}\n", terminal.id)).collect();
            }
            if listing.terminals.is_empty() && std::io::stdout().is_terminal() {
                remark!("no {}terminals; `termctl run -- CMD` starts one", if self.ended { "" } else { "live " });
            }
            terminals::listing(&listing)
        })
    }
}
