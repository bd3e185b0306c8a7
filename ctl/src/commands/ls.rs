//! Looking: `ls`, `show`, `who` and `tabs`.

use std::io::IsTerminal;

use clap::Args;
use termd_proto::v1::{FindOwnerRequest, GetRequest, GetResponse, GetTabsRequest, ListRequest, ListResponse};

use crate::args::{self, Scope, Target};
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

pub async fn get(client: &Client, terminal: &str) -> Result<GetResponse> {
    call!(client, Repeat, terminals.get(GetRequest { caller: client.who(), terminal: terminal.into() }))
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

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    target: Target,
}

impl Show {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let detail = get(client, &self.target.terminal).await?;
        client.show(&detail, || terminals::detail(&detail))
    }
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Who {
    /// A listening TCP port
    #[arg(long, value_name = "P")]
    port: Option<u32>,
    /// A process
    #[arg(long)]
    pid: Option<u32>,
}

impl Who {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let owner = call!(client, Repeat, terminals.find_owner(FindOwnerRequest { pid: self.pid, port: self.port }))?;
        client.show(&owner, || owner.terminal.iter().map(terminals::summary).collect())
    }
}

#[derive(Args)]
pub struct Tabs {
    /// The current thread [default: the caller's, else the workspace's active one]
    #[arg(long, value_name = "T")]
    thread: Option<String>,
    /// The columns available [default: the window's]
    #[arg(long, value_name = "N")]
    width: Option<u32>,
}

impl Tabs {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let window =
            crate::tty::size().filter(|_| std::io::stdout().is_terminal() && !client.json).map(|size| size.cols);
        let request = GetTabsRequest {
            caller: client.who(),
            thread_id: self.thread,
            width: self.width.or(window).unwrap_or(0),
            active_terminal_id: None,
        };
        let strip = call!(client, Repeat, terminals.get_tabs(request.clone()))?;
        client.show(&strip, || format!("{}\n", strip.line))
    }
}
