//! `termctl resize`.

use clap::Args;
use termd_client::{Client, Result, call};
use termd_proto::v1::{self, ResizeRequest};
use termd_render::show;

use crate::args::{self, Target};

#[derive(Args)]
pub struct Resize {
    #[command(flatten)]
    target: Target,
    /// The new size
    #[arg(value_name = "COLSxROWS", value_parser = args::size)]
    size: v1::Size,
}

impl Resize {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let request = ResizeRequest { caller: client.who(), terminal: self.target.terminal, size: Some(self.size) };
        show(&call!(client, Repeat, terminals.resize(request.clone()))?.screen, String::new)
    }
}
