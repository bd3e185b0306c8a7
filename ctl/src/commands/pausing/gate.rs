//! `termctl gate`.

use std::time::Duration;

use clap::Args;
use termd_client::{Client, Result, calls};
use termd_render::show;

use crate::args;

#[derive(Args)]
pub struct Gate {
    /// The thread [default: the caller's]
    #[arg(long, value_name = "T")]
    thread: Option<String>,
    /// Give up after this long, with exit code 124
    #[arg(long, value_name = "D", value_parser = args::duration)]
    timeout: Option<Duration>,
}

impl Gate {
    pub async fn run(self, client: &Client) -> Result<u8> {
        calls::pass_gate(client, self.thread, self.timeout, false).await?;
        show(&serde_json::json!({}), String::new)
    }
}
