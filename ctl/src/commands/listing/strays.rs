//! `termctl strays`.

use clap::Args;
use termd_client::{Client, Result, call};
use termd_proto::text::fit;
use termd_proto::v1::{ListStraysRequest, Stray};
use termd_render::{self as render, aside, show, terminals, wants_json};

#[derive(Args)]
#[command(after_help = "It lists your jobs outside every terminal that listen on a port or were started by an agent,
and then the shared servers. It changes nothing.")]
pub struct Strays {}

impl Strays {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let reply = call!(client, Repeat, terminals.list_strays(ListStraysRequest {}))?;
        if reply.strays.is_empty() && !wants_json() {
            aside!("no strays");
        }
        let more = (reply.more > 0).then(|| format!("and {} more\n", reply.more));
        let jobs = reply.strays.iter().map(|stray| describe(stray) + &format!("    termctl kill-tree {}\n", stray.pid));
        let heading = (!reply.shared.is_empty()).then(|| "shared servers, which belong to no terminal:\n".to_owned());
        show(&reply, || jobs.chain(more).chain(heading).chain(reply.shared.iter().map(describe)).collect())
    }
}

fn describe(stray: &Stray) -> String {
    let head = [
        stray.pid.to_string(),
        terminals::port_list(&stray.ports, &stray.udp_ports),
        render::age(stray.started_at.as_ref()),
    ];
    let head: Vec<_> = head.into_iter().chain([stray.command.clone()]).filter(|cell| !cell.is_empty()).collect();
    let cwd = stray.cwd.iter().map(|cwd| format!("in {}", render::path(cwd)));
    let place: Vec<_> = cwd.chain(stray.thread_id.iter().map(|thread| format!("from thread {thread}"))).collect();
    let lines = [head.join("  "), format!("    {}", place.join(", "))];
    lines.iter().filter(|line| !line.trim().is_empty()).map(|line| fit(line, render::columns()) + "\n").collect()
}
