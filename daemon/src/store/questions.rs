//! Threads' questions.

use rusqlite::params;
use termd_proto::Result;

use super::{Json, Store, record};
use crate::model::ids::{QuestionId, ThreadId};
use crate::model::thread::{Question, Standing};

impl Store {
    pub fn put_question(&self, q: &Question) -> Result<()> {
        let sql =
            "INSERT INTO questions VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (id) DO UPDATE SET open = ?3, record = ?5";
        self.run(sql, params![q.id, q.thread, q.standing == Standing::Open, q.request_id, Json(q)]).map(drop)
    }

    pub fn question(&self, id: &QuestionId) -> Result<Option<Question>> {
        self.one("SELECT record FROM questions WHERE id = ?", [id], record)
    }

    pub fn question_of_request(&self, thread: &ThreadId, request_id: &str) -> Result<Option<Question>> {
        self.one(
            "SELECT record FROM questions WHERE thread_id = ? AND request_id = ?",
            params![thread, request_id],
            record,
        )
    }

    pub fn open_questions_of(&self, thread: &ThreadId) -> Result<Vec<Question>> {
        self.all("SELECT record FROM questions WHERE thread_id = ? AND open = 1 ORDER BY rowid", [thread], record)
    }

    pub fn open_questions(&self) -> Result<Vec<Question>> {
        self.all("SELECT record FROM questions INDEXED BY open_questions WHERE open = 1", [], record)
    }
}
