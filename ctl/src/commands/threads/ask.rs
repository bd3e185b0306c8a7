//! `termctl ask`.

use clap::Args;
use termd_client::{Client, Result, calls};
use termd_render::{aside, show};

use crate::args::{self, OwnThread};

#[derive(Args)]
#[command(after_help = "Example:
  answer=$(termctl ask --thread checkout --pause 'Drop the old table?')")]
pub struct Ask {
    #[command(flatten)]
    thread: OwnThread,
    /// Hold the thread and its descendants until the answer
    #[arg(long)]
    pause: bool,
    /// Leave running the terminals that listen on a port
    #[arg(long, requires = "pause")]
    keep_servers: bool,
    /// The question; - reads standard input
    text: String,
}

impl Ask {
    pub async fn run(self, client: &'static Client) -> Result<u8> {
        let asked = |id: &str| aside!("waiting for: termctl answer {id} TEXT");
        let pause = match (self.pause, self.keep_servers) {
            (false, _) => calls::AskPause::Nothing,
            (true, true) => calls::AskPause::AllButServers,
            (true, false) => calls::AskPause::All,
        };
        let reply = calls::ask(client, self.thread.id(client)?, args::text_or_stdin(self.text)?, pause, asked).await?;
        show(&reply, || format!("{}\n", reply.answer))
    }
}
