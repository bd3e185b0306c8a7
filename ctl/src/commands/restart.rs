//! `termctl restart`.

use clap::Args;
use termd_proto::v1::{RestartRequest, StartRequest};

use super::run::{announce, inherited, mention_hold};
use crate::args::Target;
use crate::client::Client;
use crate::failure::Result;

#[derive(Args)]
pub struct Restart {
    #[command(flatten)]
    target: Target,
}

impl Restart {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let StartRequest { caller, env, env_bytes, umask, open_files_limit, request_id, .. } = inherited(client, []);
        let request = RestartRequest {
            caller,
            terminal: self.target.terminal,
            env,
            env_bytes,
            umask,
            open_files_limit,
            request_id,
        };
        let terminal = call!(client, Repeat, terminals.restart(request.clone()))?.terminal.unwrap_or_default();
        mention_hold(&terminal);
        announce(client, &terminal)
    }
}
