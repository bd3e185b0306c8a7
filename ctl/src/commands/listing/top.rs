//! `termctl top`.

use std::io::IsTerminal;
use std::time::Duration;

use clap::Args;
use termd_client::{Client, Result};
use termd_render::wants_json;
use termd_ui::board;

use crate::args::{self, Scope};

#[derive(Args)]
#[command(mut_arg("all", |arg| arg.help("Every workspace, as with no scope")))]
#[command(after_help = "On the board, ? lists the keys, and what each would do to the selected row.

Examples:
  termctl top
  termctl top --repo . --once")]
pub struct Top {
    #[command(flatten)]
    scope: Scope,
    /// The time between samples
    #[arg(long, value_name = "D", value_parser = args::duration, default_value = "1s")]
    interval: Duration,
    /// Print it once, as when it is piped
    #[arg(long)]
    once: bool,
}

impl Top {
    pub async fn run(self, client: &'static Client) -> Result<u8> {
        let top = board::Top {
            scope: self.scope.message(),
            interval: self.interval,
            integrated: termd_setup::integrated_agents(),
        };
        let has_window = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
        if self.once || wants_json() || !has_window { top.print(client).await } else { top.open(client).await }
    }
}
