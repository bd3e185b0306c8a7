//! `termctl ask`.

use clap::Args;
use termd_proto::v1::{AskRequest, AwaitAnswerRequest, AwaitAnswerResponse};

use crate::args::{self, OwnThread};
use crate::client::{Client, request_id};
use crate::failure::Result;
use crate::lease::Lease;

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

/// Asks, and waits for the answer. If the wait is given up, the question is withdrawn.
pub async fn ask(
    client: &'static Client,
    thread_id: String,
    text: String,
    pause: bool,
    asked: impl FnOnce(&str),
) -> Result<AwaitAnswerResponse> {
    let lease = Lease::take(client).await?;
    let request = AskRequest { thread_id, text, pause, holder: lease.holder(), request_id: request_id() };
    let question = call!(client, Repeat, threads.ask(request.clone()))?.question.unwrap_or_default();
    asked(&question.id);
    call!(client, Patient, threads.await_answer(AwaitAnswerRequest { question_id: question.id.clone() }))
}

impl Ask {
    pub async fn run(self, client: &'static Client) -> Result<u8> {
        let asked = |id: &str| aside!("waiting for: termctl answer {id} TEXT");
        let reply = ask(client, self.thread.id(client)?, args::text_or_stdin(self.text)?, self.pause, asked).await?;
        client.show(&reply, || format!("{}\n", reply.answer))
    }
}
