//! Threads' questions.

use rusqlite::params;
use termd_core::ids::{QuestionId, ThreadId};
use termd_core::limits;
use termd_core::thread::{Question, Standing};
use termd_proto::Result;

use super::{Json, Store, first, record};

impl Store {
    pub fn put_question(&mut self, q: &Question) -> Result<()> {
        // Replacing the row moves it to the end, so closed questions are in the order in which they closed.
        let sql = "INSERT OR REPLACE INTO questions VALUES (?, ?, ?, ?, ?)";
        self.write(sql, params![q.id, q.thread, q.standing == Standing::Open, q.request_id, Json(q)]).map(drop)
    }

    /// Keeps the closed questions within their limit.
    pub fn trim_questions(&mut self) -> Result<()> {
        let sql = "DELETE FROM questions WHERE rowid IN
                       (SELECT rowid FROM questions WHERE open = 0 ORDER BY rowid DESC LIMIT -1 OFFSET ?)";
        self.write(sql, params![limits::CLOSED_QUESTIONS as i64]).map(drop)
    }

    pub fn open_question_count(&self) -> Result<usize> {
        Ok(self.one("SELECT count(*) FROM questions WHERE open = 1", [], first::<i64>)?.unwrap_or(0) as usize)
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
