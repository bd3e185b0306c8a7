//! `termctl ask`.

use clap::Args;

use crate::args::{self, OwnThread};
use crate::calls;
use crate::client::Client;
use crate::failure::Result;

#[derive(Args)]
#[command(after_help = "Example:
  answer=$(termctl ask --thread checkout --pause 'Drop the old table?')")]
pub struct Ask {
    #[command(flatten)]
    thread: OwnThread,
    /// Hold the thread and its descendants until the answer
    #[arg(long)]
    pause: bool,
    /// The question; - reads standard input
    text: String,
}

impl Ask {
    pub async fn run(self, client: &'static Client) -> Result<u8> {
        let asked = |id: &str| aside!("waiting for: termctl answer {id} TEXT");
        let reply =
            calls::ask(client, self.thread.id(client)?, args::text_or_stdin(self.text)?, self.pause, asked).await?;
        client.show(&reply, || format!("{}\n", reply.answer))
    }
}
