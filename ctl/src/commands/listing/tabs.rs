//! `termctl tabs`.

use std::io::IsTerminal;

use clap::Args;
use termd_client::{Client, Result, call};
use termd_proto::v1::GetTabsRequest;
use termd_render::{show, wants_json};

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
            termd_ui::tty::size().filter(|_| std::io::stdout().is_terminal() && !wants_json()).map(|size| size.cols);
        let request = GetTabsRequest {
            caller: client.who(),
            thread_id: self.thread,
            width: self.width.or(window).unwrap_or(0),
            active_terminal_id: None,
            include_adopted: true,
        };
        let strip = call!(client, Repeat, terminals.get_tabs(request.clone()))?;
        show(&strip, || format!("{}\n", strip.line))
    }
}
