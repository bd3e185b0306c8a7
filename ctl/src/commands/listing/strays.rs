//! `termctl strays`.

use clap::Args;
use termd_proto::text::fit;
use termd_proto::v1::{ListStraysRequest, Stray};

use crate::client::Client;
use crate::failure::Result;
use crate::render::{self, terminals};

#[derive(Args)]
#[command(
    after_help = "It lists your process trees outside every terminal that listen on a port or were started by an agent,
and changes nothing."
)]
pub struct Strays {}

impl Strays {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let reply = call!(client, Repeat, terminals.list_strays(ListStraysRequest {}))?;
        if reply.strays.is_empty() && !client.json {
            aside!("no strays");
        }
        let more = (reply.more > 0).then(|| format!("and {} more\n", reply.more));
        client.show(&reply, || reply.strays.iter().map(describe).chain(more).collect())
    }
}

fn describe(stray: &Stray) -> String {
    let head = [stray.pid.to_string(), terminals::port_list(&stray.ports), render::age(stray.started_at.as_ref())];
    let head: Vec<_> = head.into_iter().chain([stray.command.clone()]).filter(|cell| !cell.is_empty()).collect();
    let cwd = stray.cwd.iter().map(|cwd| format!("in {}", render::path(cwd)));
    let place: Vec<_> = cwd.chain(stray.thread_id.iter().map(|thread| format!("from thread {thread}"))).collect();
    let lines = [head.join("  "), format!("    {}", place.join(", ")), format!("    termctl kill-tree {}", stray.pid)];
    lines.iter().filter(|line| !line.trim().is_empty()).map(|line| fit(line, render::columns()) + "\n").collect()
}
