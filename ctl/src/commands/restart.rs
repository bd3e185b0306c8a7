//! `termctl restart`.

use clap::Args;
use termd_proto::v1::{RestartRequest, StartRequest};

use super::ready::Ready;
use super::run::announce;
use crate::args::Target;
use crate::calls;
use crate::client::Client;
use crate::failure::Result;

#[derive(Args)]
pub struct Restart {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    ready: Ready,
}

impl Restart {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let StartRequest { caller, env, env_bytes, umask, open_files_limit, request_id, .. } =
            calls::start_request(client, []);
        let request = RestartRequest {
            caller,
            terminal: self.target.terminal,
            env,
            env_bytes,
            umask,
            open_files_limit,
            request_id,
            ready_text: self.ready.ready_text.clone(),
        };
        let terminal = call!(client, Repeat, terminals.restart(request.clone()))?.terminal.unwrap_or_default();
        announce(client, &self.ready.await_for(client, terminal).await?)
    }
}
