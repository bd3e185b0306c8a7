//! `termctl manpages`, for packagers. The pages are made from the commands' own definitions.

use clap::{Args, CommandFactory};
use termd_client::{Client, Result};

use crate::commands::Cli;

#[derive(Args)]
pub struct Manpages {
    folder: std::path::PathBuf,
}

impl Manpages {
    pub async fn run(self, _: &Client) -> Result<u8> {
        std::fs::create_dir_all(&self.folder)?;
        let mut root = Cli::command().disable_help_subcommand(true);
        root.build();
        let mut commands = vec![&root];
        while let Some(command) = commands.pop() {
            commands.extend(command.get_subcommands().filter(|it| !it.is_hide_set()));
            let page = clap_mangen::Man::new(command.clone()).source(format!("termd {}", termd_proto::VERSION));
            page.generate_to(&self.folder)?;
        }
        Ok(0)
    }
}
