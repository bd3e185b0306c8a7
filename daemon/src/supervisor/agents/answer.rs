//! Answering an agent's permission prompt. In any doubt the agent's own dialog decides.

use termd_core::ids::QuestionId;
use termd_core::thread::{Channel, Question, Standing};
use termd_proto::{Error, Result};

use super::Agents;
use crate::supervisor::naming::Caller;

impl Agents {
    pub async fn answer(&'static self, caller: Caller, id: QuestionId, answer: String) -> Result<Question> {
        let question = self.state.read().store().question(&id)?;
        let Some(question) =
            question.filter(|it| it.in_agent && !it.is_for_the_agents_window() && it.standing == Standing::Open)
        else {
            return self.threads.answer(caller, id, answer).await;
        };
        let (answer, refuse) =
            (answer.trim().to_owned(), |problem: &str| Error::refused(format!("{problem}; nothing was answered")));
        if !["allow", "deny"].contains(&answer.as_str()) {
            return Err(Error::invalid(format!("question {id} is a permission prompt; nothing was answered"))
                .hint("answer allow or deny"));
        } else if self.naming.is_on_agents_side(&caller).await {
            return Err(
                refuse("an agent's commands and terminals may not answer a permission prompt").hint("ask the user")
            );
        }
        self.threads.is_dialog_up(&id).await;
        if self.state.read().is_thread_paused(&question.thread)? {
            return Err(refuse("the thread is paused, and an answer would set its agent to work")
                .hint("resume it first; `termctl pauses` lists the pauses"));
        }
        if answer == "allow" && self.state.read().is_interrupting(&question.thread)? {
            return Err(refuse("its turn is being interrupted").hint("answer deny"));
        }
        let answered = self.threads.answer(caller, id, answer.clone()).await?;
        // A hook is waiting for the stored answer itself.
        if let Some(Channel::Server(request)) = &answered.dialog.channel {
            let server = self.server_of(&answered.thread);
            if !server.ok_or_else(unconfirmed)?.answer(request, answer == "allow").await {
                return Err(unconfirmed());
            }
        }
        Ok(answered)
    }
}

fn unconfirmed() -> Error {
    Error::failed("the agent has not confirmed the answer").hint("its own dialog still decides; look at its window")
}
