//! Turns, their notes, and searching them.

use rusqlite::{Row, params};
use termd_core::Holder;
use termd_core::ids::{TerminalId, ThreadId, TurnId};
use termd_core::time::Moment;
use termd_core::turn::{Note, Prompt, Turn};
use termd_proto::Result;
use termd_proto::v1::{NoteKind, TurnState};
use unicode_width::UnicodeWidthChar;

use super::{Json, Store, first};

fn turn(row: &Row<'_>) -> rusqlite::Result<Turn> {
    Ok(Turn {
        id: row.get(0)?,
        thread: row.get(1)?,
        state: TurnState::try_from(row.get::<_, i32>(2)?).unwrap_or_default(),
        undone: row.get(3)?,
        holder: row.get::<_, Option<Json<_>>>(4)?.map(|holder| holder.0),
        key: row.get(5)?,
        began_at: row.get(6)?,
        ended_at: row.get(7)?,
        prompt: Prompt { mode: row.get(8)?, attachments: row.get::<_, Json<_>>(9)?.0, text: row.get(10)? },
    })
}

/// The user's words as an FTS5 query in which each is only text.
fn literal_query(words: &[&str]) -> String {
    words.iter().map(|word| format!("\"{}\"", word.replace('"', "\"\""))).collect::<Vec<_>>().join(" ")
}

/// The index holds no punctuation, and takes a whole sentence of Chinese or Japanese for one word.
fn is_indexed(word: &str) -> bool {
    word.contains(char::is_alphanumeric) && !word.contains(|letter| UnicodeWidthChar::width(letter) == Some(2))
}

impl Store {
    pub fn begin_turn(
        &mut self,
        thread: &ThreadId,
        prompt: Prompt,
        holder: Option<Holder>,
        key: Option<String>,
    ) -> Result<Turn> {
        let now = self.clock.now();
        let values =
            params![thread, holder.as_ref().map(Json), key, now, prompt.mode, Json(&prompt.attachments), prompt.text];
        self.write("INSERT INTO turns VALUES (NULL, ?, 1, 0, ?, ?, ?, NULL, ?, ?, ?)", values)?;
        let (id, thread) = (TurnId(self.db.last_insert_rowid()), thread.clone());
        Ok(Turn {
            id,
            thread,
            prompt,
            state: TurnState::Open,
            undone: false,
            holder,
            key,
            began_at: now,
            ended_at: None,
        })
    }

    pub fn end_turn(&mut self, turn: &mut Turn, state: TurnState) -> Result<()> {
        (turn.state, turn.ended_at) = (state, Some(self.clock.now()));
        self.write(
            "UPDATE turns SET state = ?, ended_at = ? WHERE id = ?",
            params![state as i32, turn.ended_at, turn.id],
        )?;
        self.index_turn(turn.id)
    }

    /// Makes the turn findable as it stands. Doing so for each note would be quadratic.
    pub fn index_turn(&mut self, id: TurnId) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO turn_text (rowid, text)
                   SELECT id, prompt || ' ' || coalesce((SELECT group_concat(text, ' ') FROM notes WHERE turn_id = ?1), '')
                   FROM turns WHERE id = ?1";
        self.write(sql, params![id]).map(drop)
    }

    pub fn hide_turn(&mut self, id: TurnId) -> Result<()> {
        self.write("UPDATE turns SET undone = 1 WHERE id = ?", params![id]).map(drop)
    }

    pub fn delete_turn(&mut self, id: TurnId) -> Result<()> {
        self.write("DELETE FROM turns WHERE id = ?", params![id]).map(drop)
    }

    pub fn open_turn(&self, thread: &ThreadId) -> Result<Option<Turn>> {
        self.one("SELECT * FROM turns WHERE thread_id = ? AND state = 1", [thread], turn)
    }

    pub fn open_turns(&self) -> Result<Vec<Turn>> {
        self.all("SELECT * FROM turns INDEXED BY open_turns WHERE state = 1", [], turn)
    }

    /// The end of the active transcript, the latest turn first.
    pub fn latest_turns(&self, thread: &ThreadId, most: usize) -> Result<Vec<Turn>> {
        let sql = "SELECT * FROM turns WHERE thread_id = ? AND undone = 0 ORDER BY id DESC LIMIT ?";
        self.all(sql, params![thread, most as i64], turn)
    }

    pub fn turn(&self, id: TurnId) -> Result<Option<Turn>> {
        self.one("SELECT * FROM turns WHERE id = ?", [id], turn)
    }

    /// The ids of a thread's turns after `after`, in order; with `words`, of those that hold them all.
    pub fn find_turns(&self, thread: &ThreadId, after: i64, undone: bool, words: Option<&str>) -> Result<Vec<TurnId>> {
        let words = words.unwrap_or_default().split(|letter: char| letter.is_whitespace() || letter == '\0');
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let (indexed, others): (Vec<_>, Vec<_>) = words.iter().partition(|word| is_indexed(word));
        // Either the index has all the words, or it has those that it can have and the text has the others as they are.
        let sql = "SELECT id FROM turns WHERE thread_id = ?1 AND id > ?2 AND (?3 OR undone = 0)
                   AND (?4 = '' OR id IN (SELECT rowid FROM turn_text WHERE turn_text MATCH ?4)
                       OR ?6 <> '[]' AND (?5 = '' OR id IN (SELECT rowid FROM turn_text WHERE turn_text MATCH ?5))
                       AND NOT EXISTS (SELECT 1 FROM json_each(?6) AS word
                           WHERE instr((SELECT text FROM turn_text WHERE rowid = turns.id), word.value) = 0))
                   ORDER BY id";
        self.all(
            sql,
            params![thread, after, undone, literal_query(&words), literal_query(&indexed), Json::<Vec<&str>>(others)],
            first,
        )
    }

    pub fn add_note(&mut self, turn: TurnId, note: &Note) -> Result<()> {
        let values = params![turn, note.kind as i32, note.terminal, note.at, note.text];
        self.write("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?)", values).map(drop)
    }

    /// Takes back the note of a start that failed.
    pub fn delete_start_note(&mut self, turn: TurnId, terminal: &TerminalId) -> Result<()> {
        let uncount =
            "UPDATE turn_sizes SET bytes = bytes - (SELECT coalesce(sum(64 + octet_length(text)), 0) FROM notes
                       WHERE turn_id = ?1 AND terminal_id = ?2) WHERE turn_id = ?1";
        self.write(uncount, params![turn, terminal])?;
        self.write("DELETE FROM notes WHERE turn_id = ? AND terminal_id = ?", params![turn, terminal]).map(drop)
    }

    pub fn notes(&self, turn: TurnId) -> Result<Vec<Note>> {
        self.all(
            "SELECT kind, text, terminal_id, at FROM notes WHERE turn_id = ? ORDER BY id",
            [turn],
            |row: &Row<'_>| {
                let kind = NoteKind::try_from(row.get::<_, i32>(0)?).unwrap_or_default();
                Ok(Note { kind, text: row.get(1)?, terminal: row.get(2)?, at: row.get(3)? })
            },
        )
    }

    pub fn last_note_at(&self, turn: TurnId) -> Result<Option<Moment>> {
        self.one("SELECT at FROM notes WHERE turn_id = ? ORDER BY id DESC", [turn], first)
    }

    /// The latest output in the thread's active transcript that is not blank.
    pub fn last_output(&self, thread: &ThreadId) -> Result<Option<String>> {
        let sql = "SELECT text FROM turns JOIN notes ON turn_id = turns.id
                   WHERE thread_id = ? AND undone = 0 AND kind = ? AND trim(text, char(9, 10, 13, 32)) <> ''
                   ORDER BY turns.id DESC, notes.id DESC";
        self.one(sql, params![thread, NoteKind::Output as i32], first)
    }
}
