//! `termctl send`.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::ffi::OsStringExt;

use clap::Args;
use termd_client::{Client, Result, call};
use termd_proto::limits;
use termd_proto::v1::SendInputRequest;
use termd_render::{remark, show_as};
use termd_ui::tty::Input;

use crate::args::Target;

#[derive(Args)]
#[command(after_help = "Examples:
  termctl send shell 'make test' --enter
  termctl send web --key C-c
  termctl send repl --paste --enter < snippet.py
  termctl send repl --eof < script.py")]
pub struct Send {
    #[command(flatten)]
    target: Target,
    /// What to type [default: standard input, unless a key is given]
    text: Option<OsString>,
    /// Send the text as one paste, to a program that has asked to be told of those
    #[arg(long)]
    paste: bool,
    /// Then press Enter
    #[arg(long)]
    enter: bool,
    /// Then press a key, such as C-c, Up or Escape
    #[arg(long)]
    key: Vec<String>,
    /// Then end the input, as Ctrl-D does
    #[arg(long)]
    eof: bool,
}

impl Send {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let paste = self.paste;
        let (mut terminal, mut written_bytes) = (self.target.terminal, 0);
        let mut send = async |data: Vec<u8>, keys: Vec<String>, eof| -> Result<()> {
            let request = SendInputRequest { caller: client.who(), terminal: terminal.clone(), data, keys, eof, paste };
            let reply = call!(client, Never, terminals.send_input(request.clone())).inspect_err(|_| {
                if written_bytes > 0 {
                    remark!("{written_bytes} bytes were sent before this:");
                }
            })?;
            (terminal, written_bytes) = (reply.terminal_id, written_bytes + reply.written_bytes);
            Ok(())
        };
        // At a keyboard, a lone --enter or --eof is the key to press; from a pipe it follows the input.
        let is_key = (self.enter || self.eof) && std::io::stdin().is_terminal();
        let mut copied = false;
        if self.text.is_none() && self.key.is_empty() && !is_key {
            if std::io::stdin().is_terminal() {
                remark!("sending what you type, until Ctrl-D");
            }
            let mut input = Input::open();
            while let Some(mut chunk) = input.read().await {
                // A paste goes in one call, which the daemon refuses if it is too long.
                while paste
                    && chunk.len() <= limits::INPUT.0
                    && let Some(more) = input.read().await
                {
                    chunk.extend(more);
                }
                send(chunk, Vec::new(), false).await?;
                copied = true;
            }
        }
        let keys = self.key.into_iter().chain(self.enter.then(|| "Enter".into())).collect();
        if !copied || self.enter || self.eof {
            send(self.text.unwrap_or_default().into_vec(), keys, self.eof).await?;
        }
        show_as("written_bytes", &written_bytes, String::new)
    }
}
