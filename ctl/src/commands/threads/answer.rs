//! `termctl answer`.

use clap::Args;
use termd_client::{Client, Result, call};
use termd_proto::v1::AnswerRequest;
use termd_render::show;

use crate::args;

#[derive(Args)]
pub struct Answer {
    /// The question's id, as `termctl ls` and `termctl thread ls` show it
    question: String,
    /// The answer, which for an agent's permission prompt is allow or deny; - reads standard input
    text: String,
}

impl Answer {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let request = AnswerRequest { question_id: self.question, text: args::text_or_stdin(self.text)? };
        show(&call!(client, Never, threads.answer(request.clone()))?, String::new)
    }
}
