//! `termctl gate`.

use std::time::{Duration, Instant};

use clap::Args;
use termd_proto::v1::GateRequest;

use super::wait::within;
use crate::args::{self};
use crate::client::Client;
use crate::failure::Result;

#[derive(Args)]
pub struct Gate {
    /// The thread [default: the caller's]
    #[arg(long, value_name = "T")]
    thread: Option<String>,
    /// Give up after this long, with exit code 124
    #[arg(long, value_name = "D", value_parser = args::duration)]
    timeout: Option<Duration>,
}

pub async fn pass_gate(client: &Client, thread_id: Option<String>, timeout: Option<Duration>) -> Result<()> {
    let began = Instant::now();
    let left = || args::wire(timeout.map(|timeout| timeout.saturating_sub(began.elapsed())));
    within(timeout, async {
        call!(
            client,
            Patient,
            pauses.gate(GateRequest { caller: client.who(), thread_id: thread_id.clone(), timeout: left() })
        )
    })
    .await
    .map(drop)
}

impl Gate {
    pub async fn run(self, client: &Client) -> Result<u8> {
        pass_gate(client, self.thread, self.timeout).await?;
        client.show(&termd_proto::v1::GateResponse {}, String::new)
    }
}
