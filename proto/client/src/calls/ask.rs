//! Asking a human.

use termd_proto::v1::{AskRequest, AwaitAnswerRequest, AwaitAnswerResponse};

use crate::{Client, Lease, Result, call, request_id};

/// Asks, and waits for the answer. If the wait is given up, the question is withdrawn.
pub async fn ask(
    client: &'static Client,
    thread_id: String,
    text: String,
    pause: AskPause,
    asked: impl FnOnce(&str),
) -> Result<AwaitAnswerResponse> {
    let lease = Lease::take(client).await?;
    let request = AskRequest {
        thread_id,
        text,
        pause: pause != AskPause::Nothing,
        keep_servers: pause == AskPause::AllButServers,
        holder: lease.holder(),
        request_id: request_id(),
    };
    let question = call!(client, Repeat, threads.ask(request.clone()))?.question.unwrap_or_default();
    asked(&question.id);
    call!(client, AwaitDaemon, threads.await_answer(AwaitAnswerRequest { question_id: question.id.clone() }))
}

/// What a question holds still until it is answered.
#[derive(Clone, Copy, PartialEq)]
pub enum AskPause {
    Nothing,
    AllButServers,
    All,
}
