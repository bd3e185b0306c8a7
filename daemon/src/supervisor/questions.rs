//! Questions that a thread puts to a human.

use termd_proto::text::fit;
use termd_proto::{Error, Result, v1};

use super::threads::open;
use super::{Caller, HolderName, State, Supervisor};
use crate::model::audit::Actor;
use crate::model::ids::{self, QuestionId, ThreadId};
use crate::model::pause::{Pause, Scope};
use crate::model::thread::{Question, Standing};
use crate::model::time::Moment;
use crate::model::{Holder, limits};

pub(super) fn new_question(thread: &ThreadId, text: String, holder: Option<Holder>) -> Question {
    let (id, thread) = (QuestionId(ids::random("q-", 7)), thread.clone());
    Question {
        id,
        thread,
        text,
        asked_at: Moment::now(),
        holder,
        in_agent: false,
        request_id: None,
        standing: Standing::Open,
    }
}

impl Supervisor {
    pub async fn ask(
        &'static self,
        caller: Caller,
        id: ThreadId,
        text: String,
        pause: bool,
        holder: HolderName,
        request_id: Option<String>,
    ) -> Result<v1::Question> {
        let (question, pause) = {
            let mut state = self.lock();
            open(state.thread(&id)?)?;
            if let Some(request) = &request_id
                && let Some(repeated) = state.store.question_of_request(&id, request)?
            {
                return Ok(repeated.into());
            }
            let asked = state.store.activity(&id)?.questions as usize;
            limits::check_count("open questions in a thread", asked, limits::OPEN_QUESTIONS, "answer some first")?;
            let question = Question { request_id, ..new_question(&id, text, Some(self.holder(&mut state, holder)?)) };
            let pause = pause
                .then(|| state.new_pause(&caller, Scope::Thread { id: id.clone(), descendants: true }))
                .transpose()?;
            let pause = pause.map(|pause| Pause {
                reason: Some(question.clone().shortened().text),
                question: Some(question.id.clone()),
                ..pause
            });
            let entry = state.store.atomically(|| {
                state.store.touch_thread(&id)?;
                state.store.put_question(&question)?;
                pause.as_ref().map(|pause| state.store_pause(pause)).transpose()
            })?;
            state.publish_question(&question);
            if let Some(pause) = &pause {
                self.enforce(&mut state, pause.clone());
            }
            (question, pause.zip(entry))
        };
        if let Some((pause, entry)) = pause {
            self.settle_pause(&pause, Some(entry)).await;
        }
        Ok(question.into())
    }

    pub async fn await_answer(&'static self, id: &QuestionId) -> Result<String> {
        let answer = self.until(|state| match state.question(id)?.standing {
            Standing::Open => Ok(None),
            Standing::Answered(answer) => Ok(Some(answer)),
            Standing::Withdrawn => Err(Error::refused(format!("question {id} was withdrawn"))
                .hint("its turn was interrupted, or its thread closed")),
        });
        let answer = answer.await?;
        // The asker goes on only once what its question held has been thawed.
        drop(self.freezer.lock().await);
        Ok(answer)
    }

    pub async fn answer(&'static self, caller: Caller, id: QuestionId, answer: String) -> Result<v1::Question> {
        let question = {
            let mut state = self.lock();
            let question = state.question(&id)?;
            let refuse =
                |problem, hint| Err(Error::refused(format!("question {id} {problem}; nothing was changed")).hint(hint));
            match question.standing {
                Standing::Answered(_) => return refuse("is already answered", "a question takes one answer"),
                Standing::Withdrawn => return refuse("was withdrawn", "its asker no longer waits"),
                Standing::Open if question.in_agent => {
                    return refuse("is the agent's own prompt", "answer it in the agent's window");
                }
                Standing::Open => state.close(question, Standing::Answered(answer), &caller.actor())?,
            }
        };
        self.reconcile().await;
        Ok(question.into())
    }

    pub(super) fn withdraw(&'static self, state: &mut State, question: Question) -> Result<()> {
        let pauses = state.pauses.len();
        state.close(question, Standing::Withdrawn, &Actor::daemon())?;
        if state.pauses.len() < pauses {
            tokio::spawn(self.reconcile());
        }
        Ok(())
    }

    pub(super) fn withdraw_all(
        &'static self,
        state: &mut State,
        thread: &ThreadId,
        which: fn(&Question) -> bool,
    ) -> Result<()> {
        state
            .store
            .open_questions_of(thread)?
            .into_iter()
            .filter(which)
            .try_for_each(|question| self.withdraw(state, question))
    }
}

impl State {
    fn question(&self, id: &QuestionId) -> Result<Question> {
        if let Some(question) = self.store.question(id)? {
            return Ok(question);
        }
        let mut open = self.store.open_questions()?;
        open.sort_by_key(|question| !question.id.0.starts_with(&id.0) && question.thread.0 != id.0);
        let line = |it: &Question| format!("\n  {}  {}  {}", it.id, fit(&it.thread.0, 20), fit(&it.text, 44));
        let list: String = open.iter().take(limits::LISTED).map(line).collect();
        let hint = if open.is_empty() { "no question is open" } else { "those are open; give the whole id of one" };
        Err(Error::not_found(format!("there is no question \"{}\"{list}", fit(&id.0, 40))).hint(hint))
    }

    /// Closes a question, and with it the pause that it held.
    fn close(&mut self, question: Question, standing: Standing, actor: &Actor) -> Result<Question> {
        let why =
            if standing == Standing::Withdrawn { "its question was withdrawn" } else { "its question was answered" };
        let question = Question { standing, ..question };
        let pauses: Vec<_> =
            self.pauses.iter().filter(|pause| pause.question.as_ref() == Some(&question.id)).cloned().collect();
        self.store.atomically(|| {
            self.store.put_question(&question).and_then(|()| self.store_release(&pauses, actor, Some(why)))
        })?;
        if !pauses.is_empty() {
            self.drop_pauses(&pauses);
        }
        self.publish_question(&question);
        Ok(question)
    }
}
