//! The thread tree, and each workspace's active thread.

use std::collections::BTreeSet;

use rusqlite::{Row, params};
use termd_core::chat::Chat;
use termd_core::ids::ThreadId;
use termd_core::thread::{Activity, Thread};
use termd_core::time::Moment;
use termd_core::{OsText, limits};
use termd_proto::Result;

use super::{Json, Store, first};

fn thread(row: &Row<'_>) -> rusqlite::Result<Thread> {
    Ok(Thread {
        sequence: row.get(0)?,
        id: row.get(1)?,
        title: row.get(2)?,
        workspace: row.get(3)?,
        parent: row.get(4)?,
        forked_from: row.get(5)?,
        permissions: row.get::<_, Json<_>>(6)?.0,
        closed: row.get(7)?,
        context_revision: row.get(8)?,
        preview: row.get(9)?,
        chat: row.get::<_, Option<Json<_>>>(11)?.map(|chat| chat.0),
        status_since: row.get(14)?,
    })
}

impl Store {
    /// Inserts or updates a thread, and counts that as a use of it.
    pub fn put_thread(&mut self, t: &Thread) -> Result<()> {
        let sql = "INSERT INTO threads VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, 1, ?10)
                   ON CONFLICT (id) DO UPDATE SET title = ?2, workspace = ?3, parent_id = ?4, forked_from_id = ?5,
                   permissions = ?6, closed = ?7, context_revision = ?8, preview = ?9, used_at = ?10, chat = ?11,
                   has_orders = ?12";
        let (permissions, now) = (Json(&t.permissions), self.clock.now());
        let values = params![
            t.id,
            t.title,
            t.workspace,
            t.parent,
            t.forked_from,
            permissions,
            t.closed,
            t.context_revision,
            t.preview,
            now,
            t.chat.as_ref().map(Json),
            t.chat.as_ref().is_some_and(Chat::has_orders)
        ];
        self.write(sql, values).map(drop)
    }

    pub fn touch_thread(&mut self, id: &ThreadId) -> Result<()> {
        self.write("UPDATE threads SET used_at = ? WHERE id = ?", params![self.clock.now(), id]).map(drop)
    }

    /// Notes the time, if the thread's status has changed.
    pub fn note_status(&mut self, id: &ThreadId) -> Result<()> {
        let sql = "UPDATE threads SET status = now.status, status_since = ?2 FROM (SELECT CASE
                       WHEN (SELECT closed FROM threads WHERE id = ?1) THEN 4
                       WHEN EXISTS (SELECT 1 FROM questions WHERE thread_id = ?1 AND open = 1) THEN 3
                       WHEN EXISTS (SELECT 1 FROM turns WHERE thread_id = ?1 AND state = 1) THEN 2
                       ELSE 1 END AS status) AS now
                   WHERE id = ?1 AND threads.status <> now.status";
        self.write(sql, params![id, self.clock.now()]).map(drop)
    }

    /// The latest event of each kind of agent.
    pub fn last_reports(&self) -> Result<Vec<(String, Moment)>> {
        let sql = "SELECT chat ->> 'agent', max(chat ->> 'last_event') FROM threads WHERE chat IS NOT NULL GROUP BY 1";
        self.all(sql, [], |row| Ok((row.get(0)?, Moment(row.get(1)?))))
    }

    pub fn threads_with_orders(&self) -> Result<Vec<Thread>> {
        self.all("SELECT * FROM threads INDEXED BY threads_with_orders WHERE has_orders = 1", [], thread)
    }

    pub fn thread_numbered(&self, sequence: i64) -> Result<Option<Thread>> {
        self.one("SELECT * FROM threads WHERE sequence = ?", [sequence], thread)
    }

    pub fn threads_starting_with(&self, start: &str, only_agents: bool, most: usize) -> Result<Vec<Thread>> {
        let sql = "SELECT * FROM threads WHERE id > ?1 AND id < ?1 || char(1114111) AND (chat IS NOT NULL OR NOT ?2) LIMIT ?3";
        self.all(sql, params![start, only_agents, most as i64], thread)
    }

    pub fn delete_thread(&mut self, id: &ThreadId) -> Result<()> {
        self.write("DELETE FROM threads WHERE id = ?", params![id]).map(drop)
    }

    pub fn thread(&self, id: &ThreadId) -> Result<Option<Thread>> {
        self.one("SELECT * FROM threads WHERE id = ?", [id], thread)
    }

    pub fn thread_count(&self) -> Result<usize> {
        Ok(self.one("SELECT count(*) FROM threads", [], first::<i64>)?.unwrap_or(0) as usize)
    }

    /// Threads in order of creation, each with its place in that order.
    pub fn threads_after(
        &self,
        after: i64,
        workspace: Option<&OsText>,
        closed: bool,
        most: usize,
    ) -> Result<Vec<(i64, Thread)>> {
        let sql = "SELECT * FROM threads WHERE sequence > ?1 AND (?2 IS NULL OR workspace = ?2) AND (?3 OR NOT closed)
                   ORDER BY sequence LIMIT ?4";
        self.all(sql, params![after, workspace, closed, most as i64], |row: &Row<'_>| Ok((row.get(0)?, thread(row)?)))
    }

    pub fn newest_threads(&self, most: usize) -> Result<Vec<Thread>> {
        self.all("SELECT * FROM threads ORDER BY sequence DESC LIMIT ?", [most as i64], thread)
    }

    /// The open threads that were used last, in one workspace or in all.
    pub fn recent_threads(&self, workspace: Option<&OsText>, most: usize) -> Result<Vec<ThreadId>> {
        match workspace {
            None => {
                let sql = "SELECT id FROM threads WHERE closed = 0 ORDER BY used_at DESC LIMIT ?";
                self.all(sql, [most as i64], first)
            }
            Some(workspace) => {
                let sql = "SELECT id FROM threads WHERE workspace = ? AND closed = 0 ORDER BY used_at DESC LIMIT ?";
                self.all(sql, params![workspace, most as i64], first)
            }
        }
    }

    /// The threads that have an open turn or an open question.
    pub fn threads_at_work(&self) -> Result<Vec<ThreadId>> {
        let sql = "SELECT thread_id FROM turns INDEXED BY open_turns WHERE state = 1
                   UNION SELECT thread_id FROM questions INDEXED BY open_questions WHERE open = 1";
        self.all(sql, [], first)
    }

    /// Those of these threads that exist, in order of creation.
    pub fn threads_among(&self, ids: &BTreeSet<ThreadId>) -> Result<Vec<Thread>> {
        self.all(
            "SELECT * FROM threads WHERE id IN (SELECT value FROM json_each(?)) ORDER BY sequence",
            [Json(ids)],
            thread,
        )
    }

    pub fn has_threads_in(&self, workspace: &OsText) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM threads WHERE workspace = ?", [workspace], first::<i64>)?.is_some())
    }

    pub fn children(&self, id: &ThreadId) -> Result<Vec<Thread>> {
        self.all("SELECT * FROM threads WHERE parent_id = ? ORDER BY sequence", [id], thread)
    }

    /// The thread, its parent, and so on.
    pub fn lineage(&self, id: &ThreadId) -> Result<Vec<ThreadId>> {
        let (mut lineage, mut next) = (Vec::new(), Some(id.clone()));
        while let Some(id) = next.filter(|_| lineage.len() <= limits::THREAD_DEPTH) {
            next = self.one("SELECT parent_id FROM threads WHERE id = ?", [&id], first)?.flatten();
            lineage.push(id);
        }
        Ok(lineage)
    }

    /// The thread and its descendants, a generation at a time.
    pub fn generations(&self, root: Thread) -> Result<Vec<Vec<Thread>>> {
        let (mut generations, mut next) = (Vec::new(), vec![root]);
        while !next.is_empty() && generations.len() <= limits::THREAD_DEPTH {
            let children = next.iter().map(|parent| self.children(&parent.id)).collect::<Result<Vec<_>>>()?;
            generations.push(std::mem::replace(&mut next, children.concat()));
        }
        Ok(generations)
    }

    pub fn activity(&self, id: &ThreadId) -> Result<Activity> {
        let sql = "SELECT (SELECT count(*) FROM turns WHERE thread_id = ?1 AND undone = 0),
                          EXISTS (SELECT 1 FROM turns WHERE thread_id = ?1 AND state = 1),
                          (SELECT count(*) FROM questions WHERE thread_id = ?1 AND open = 1),
                          EXISTS (SELECT 1 FROM active_threads WHERE thread_id = ?1)";
        let read = |row: &Row<'_>| {
            Ok(Activity { turns: row.get(0)?, turn_open: row.get(1)?, questions: row.get(2)?, active: row.get(3)? })
        };
        Ok(self.one(sql, [id], read)?.unwrap_or_default())
    }

    pub fn active_thread(&self, workspace: &OsText) -> Result<Option<ThreadId>> {
        self.one("SELECT thread_id FROM active_threads WHERE workspace = ?", [workspace], first)
    }

    pub fn activate(&mut self, thread: &Thread) -> Result<()> {
        self.write("INSERT OR REPLACE INTO active_threads VALUES (?, ?)", params![thread.workspace, thread.id])
            .map(drop)
    }

    pub fn deactivate(&mut self, id: &ThreadId) -> Result<()> {
        self.write("DELETE FROM active_threads WHERE thread_id = ?", params![id]).map(drop)
    }

    /// Threads unused since then, with no child, open turn or open question.
    pub fn stale_threads(&self, since: Moment) -> Result<Vec<Thread>> {
        let sql = "SELECT * FROM threads AS t WHERE used_at < ?
                   AND NOT EXISTS (SELECT 1 FROM threads WHERE parent_id = t.id)
                   AND NOT EXISTS (SELECT 1 FROM turns WHERE thread_id = t.id AND state = 1)
                   AND NOT EXISTS (SELECT 1 FROM questions WHERE thread_id = t.id AND open = 1)";
        self.all(sql, [since], thread)
    }
}
