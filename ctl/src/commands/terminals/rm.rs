//! `termctl rm`.

use clap::Args;
use termd_client::{Client, Result, call};
use termd_proto::text::count;
use termd_proto::v1::RemoveRequest;
use termd_render::show;

#[derive(Args)]
pub struct Rm {
    /// Ids, starts of ids, or names
    #[arg(value_name = "TERMINAL", required = true)]
    terminals: Vec<String>,
}

impl Rm {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let reply = call!(
            client,
            Never,
            terminals.remove(RemoveRequest { caller: client.who(), terminals: self.terminals.clone() })
        )?;
        show(&reply, || removed(&reply.removed_terminal_ids))
    }
}

pub(super) fn removed(ids: &[String]) -> String {
    format!("removed {}\n", count(ids.len(), "terminal"))
}
