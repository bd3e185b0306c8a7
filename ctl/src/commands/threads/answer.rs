//! `termctl answer`.

use clap::Args;
use termd_proto::v1::AnswerRequest;

use crate::args;
use crate::client::Client;
use crate::failure::Result;

#[derive(Args)]
pub struct Answer {
    /// The question's id, as `termctl ls` and `termctl thread ls` show it
    question: String,
    /// The answer; - reads standard input
    text: String,
}

impl Answer {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let request = AnswerRequest { question_id: self.question, text: args::text_or_stdin(self.text)? };
        client.show(&call!(client, Never, threads.answer(request.clone()))?, String::new)
    }
}
