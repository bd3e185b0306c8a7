//! `termctl set`.

use clap::{ArgGroup, Args};
use termd_client::{Client, Result, call, calls};
use termd_proto::v1::{Purpose, UpdateRequest};
use termd_render::{show, terminals};

use crate::args::{self, Target};

#[derive(Args)]
#[command(group(ArgGroup::new("change").required(true).multiple(true)))]
#[command(after_help = "Examples:
  termctl set 7kqmtx --name web
  termctl set web --thread review --keep")]
pub struct Set {
    #[command(flatten)]
    target: Target,
    /// A new name
    #[arg(long, short, value_name = "N", group = "change")]
    name: Option<String>,
    /// Add or replace a label
    #[arg(long, value_name = "K=V", value_parser = args::pair, group = "change")]
    label: Vec<(String, String)>,
    /// Remove a label
    #[arg(long, value_name = "K", group = "change")]
    unlabel: Vec<String>,
    /// Hand it over to this thread
    #[arg(long, value_name = "T", group = "change")]
    thread: Option<String>,
    /// Let it outlive the window, agent or process that it is tied to
    #[arg(long, group = "change")]
    keep: bool,
}

impl Set {
    pub async fn run(self, client: &Client) -> Result<u8> {
        // If the call has to be repeated, the old name may be gone.
        let id = calls::resolve_for(client, &self.target.terminal, Purpose::Change).await?;
        let request = UpdateRequest {
            caller: client.who(),
            terminal: id,
            name: self.name,
            labels: self.label.into_iter().collect(),
            remove_labels: self.unlabel,
            thread_id: self.thread,
            keep: self.keep,
        };
        let reply = call!(client, Repeat, terminals.update(request.clone()))?;
        show(&reply, || reply.terminal.iter().map(|it| terminals::headline(it) + "\n").collect())
    }
}
