//! Questions that a thread puts to a human.

use termd_core::audit::{Actor, AuditRecord, Intervention};
use termd_core::ids::{self, QuestionId, ThreadId};
use termd_core::pause::{Pause, Scope};
use termd_core::thread::{Channel, Question, Standing};
use termd_core::turn::Turn;
use termd_core::{Holder, limits};
use termd_proto::text::fit;
use termd_proto::{Error, Result};

use super::Threads;
use crate::process;
use crate::supervisor::naming::Caller;
use crate::supervisor::state::{Change, HolderName, State};

pub struct AskOrder {
    pub thread: ThreadId,
    pub text: String,
    /// Whether to pause the thread's tree until the question is closed.
    pub pause: bool,
    pub keep_servers: bool,
    pub holder: HolderName,
    pub request_id: Option<String>,
}

impl Threads {
    pub async fn ask(&'static self, caller: Caller, order: AskOrder) -> Result<Question> {
        let AskOrder { thread: id, text, pause, keep_servers, holder, request_id } = order;
        let (caller, holder) = (self.naming.locate(&caller).await, self.state.find_holder(holder).await);
        let scope = self.naming.thread_scope(&id, true).await?;
        let (question, pending) = self.state.update(|change| {
            change.thread(&id)?.if_open()?;
            if let Some(request) = &request_id
                && let Some(repeated) = change.store().question_of_request(&id, request)?
            {
                return Ok((repeated, None));
            }
            let holder = change.rely_on(holder?)?;
            let question = Question { request_id, ..new_question(change, &id, text, Some(holder))? };
            change.note_use(&id)?;
            change.put_question(&question)?;
            if !pause {
                return Ok((question, None));
            }
            let pause = Pause {
                reason: Some(question.clone().shortened().text),
                question: Some(question.id.clone()),
                ..self.pauses.draft(change, &caller, scope, keep_servers)?
            };
            Ok((question, Some(self.pauses.put_in_force(change, pause)?)))
        })?;
        if let Some(pending) = pending {
            self.pauses.await_freeze(pending).await;
        }
        Ok(question)
    }

    pub async fn await_answer(&'static self, id: &QuestionId) -> Result<String> {
        let answer = self.state.until(|state| match question(state, id)?.standing {
            Standing::Open => Ok(None),
            Standing::Answered(answer) => Ok(Some(answer)),
            Standing::Withdrawn => Err(Error::refused(format!("question {id} was withdrawn"))
                .hint("its turn was interrupted, or its thread closed")),
        });
        let answer = answer.await?;
        self.pauses.await_thaw().await;
        Ok(answer)
    }

    pub async fn answer(&'static self, caller: Caller, id: QuestionId, answer: String) -> Result<Question> {
        let caller = self.naming.locate(&caller).await;
        let refuse =
            |problem, hint| Err(Error::refused(format!("question {id} {problem}; nothing was changed")).hint(hint));
        let question = self.state.update_or_defer(|change| {
            let question = question(change, &id)?;
            match question.standing {
                Standing::Answered(_) => refuse("is already answered", "a question takes one answer"),
                Standing::Withdrawn => {
                    refuse("was withdrawn", "its asker no longer waits, or was answered in its own window")
                }
                Standing::Open if question.is_for_the_agents_window() => {
                    refuse("is the agent's own prompt", "answer it in the agent's window")
                }
                Standing::Open => self.record_answer(change, question, answer, &caller.actor()),
            }
        })?;
        self.pauses.await_thaw().await;
        Ok(question)
    }

    /// An agent takes no next step, at which an interrupt could end its turn, while a hook waits for an answer.
    pub fn deny_prompts(&self, change: &mut Change<'_>, turn: &Turn, actor: &Actor) -> Result<()> {
        if change.store().open_turn(&turn.thread)?.is_none_or(|open| open.id != turn.id) {
            return Ok(());
        }
        for question in change.store().open_questions_of(&turn.thread)? {
            if matches!(question.dialog.channel, Some(Channel::Hook(_))) {
                self.record_answer(change, question, "deny".into(), actor)?;
            }
        }
        Ok(())
    }

    fn record_answer(
        &self,
        change: &mut Change<'_>,
        question: Question,
        answer: String,
        actor: &Actor,
    ) -> Result<Question> {
        let scope = Scope::Thread { id: question.thread.clone(), descendants: false };
        // Any other answer may be a secret, and the question keeps it.
        let result = if question.dialog.is_permission { answer.clone() } else { "answered".into() };
        let entry = AuditRecord::new(Intervention::Answer, actor.clone(), Some(scope), change.clock().now());
        let reason = Some(fit(&question.text, limits::LINE.0 / 4));
        change.audit(&AuditRecord { result: Some(result), reason, ..entry });
        self.close_question(change, question, Standing::Answered(answer), actor)
    }

    pub fn withdraw(&self, change: &mut Change<'_>, question: Question) -> Result<()> {
        self.close_question(change, question, Standing::Withdrawn, &process::own_actor()).map(drop)
    }

    pub fn withdraw_all(
        &self,
        change: &mut Change<'_>,
        thread: &ThreadId,
        which: impl Fn(&Question) -> bool,
    ) -> Result<()> {
        let mut questions = change.store().open_questions_of(thread)?.into_iter().filter(which);
        questions.try_for_each(|question| self.withdraw(change, question))
    }

    /// Closes a question, and with it the pause that was tied to it.
    fn close_question(
        &self,
        change: &mut Change<'_>,
        question: Question,
        standing: Standing,
        actor: &Actor,
    ) -> Result<Question> {
        let why =
            if standing == Standing::Withdrawn { "its question was withdrawn" } else { "its question was answered" };
        let question = Question { standing, ..question };
        change.put_question(&question)?;
        self.pauses.release(change, actor, Some(why), |pause| pause.question.as_ref() == Some(&question.id));
        Ok(question)
    }
}

/// An open question that is not stored yet, unless too many are open.
pub(super) fn new_question(state: &State, thread: &ThreadId, text: String, holder: Option<Holder>) -> Result<Question> {
    let (in_thread, in_all) =
        (state.store().activity(thread)?.questions as usize, state.store().open_question_count()?);
    limits::check_count("open questions in a thread", in_thread, limits::OPEN_QUESTIONS, "answer some first")?;
    limits::check_count("open questions", in_all, limits::ALL_OPEN_QUESTIONS, "answer some first")?;
    Ok(Question {
        id: QuestionId(ids::random("q-", 7)),
        thread: thread.clone(),
        text,
        asked_at: state.clock().now(),
        holder,
        in_agent: false,
        dialog: <_>::default(),
        is_cut: false,
        request_id: None,
        standing: Standing::Open,
    })
}

fn question(state: &State, id: &QuestionId) -> Result<Question> {
    if let Some(question) = state.store().question(id)? {
        return Ok(question);
    }
    let mut open = state.store().open_questions()?;
    open.sort_by_key(|question| !question.id.0.starts_with(&id.0) && question.thread.0 != id.0);
    let line = |it: &Question| format!("\n  {}  {}  {}", it.id, fit(&it.thread.0, 20), fit(&it.text, 44));
    let list: String = open.iter().take(limits::LISTED).map(line).collect();
    let list = list + &termd_proto::text::and_more("\n  ", open.len(), limits::LISTED);
    let hint = if open.is_empty() { "no question is open" } else { "those are open; give the whole id of one" };
    Err(Error::not_found(format!("there is no question \"{}\"{list}", fit(&id.0, 40))).hint(hint))
}
