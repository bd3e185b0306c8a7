-- A `record` is the JSON of the type in model/; the columns beside it are what queries need of it.

CREATE TABLE terminals (
    sequence   INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    name       TEXT,
    workspace  BLOB NOT NULL,
    thread_id  TEXT,
    request_id TEXT,
    ended_at   INTEGER,
    log_end    INTEGER NOT NULL,
    record     TEXT NOT NULL
) STRICT;
CREATE INDEX terminals_by_end ON terminals (ended_at);
CREATE INDEX terminals_by_name ON terminals (name) WHERE name IS NOT NULL;
CREATE INDEX terminals_by_thread ON terminals (thread_id) WHERE thread_id IS NOT NULL;
CREATE INDEX terminals_by_request ON terminals (request_id) WHERE request_id IS NOT NULL;

CREATE TABLE threads (
    sequence         INTEGER PRIMARY KEY,
    id               TEXT NOT NULL UNIQUE,
    title            TEXT,
    workspace        BLOB NOT NULL,
    parent_id        TEXT,
    forked_from_id   TEXT,
    permissions      TEXT NOT NULL,
    closed           INTEGER NOT NULL,
    context_revision INTEGER NOT NULL,
    preview          TEXT,
    used_at          INTEGER NOT NULL
) STRICT;
CREATE INDEX threads_by_parent ON threads (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX threads_by_workspace ON threads (workspace);

CREATE TABLE active_threads (
    workspace BLOB PRIMARY KEY,
    thread_id TEXT NOT NULL UNIQUE REFERENCES threads (id) ON DELETE CASCADE
) STRICT;

-- `state` and `kind` hold the API's enum numbers. State 1 is open.
CREATE TABLE turns (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id   TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    state       INTEGER NOT NULL,
    undone      INTEGER NOT NULL,
    holder      TEXT,
    key         TEXT,
    began_at    INTEGER NOT NULL,
    ended_at    INTEGER,
    mode        TEXT,
    attachments TEXT NOT NULL,
    prompt      TEXT NOT NULL
) STRICT;
CREATE INDEX turns_by_thread ON turns (thread_id, undone);
CREATE UNIQUE INDEX open_turns ON turns (thread_id) WHERE state = 1;

CREATE TABLE notes (
    id          INTEGER PRIMARY KEY,
    turn_id     INTEGER NOT NULL REFERENCES turns (id) ON DELETE CASCADE,
    kind        INTEGER NOT NULL,
    terminal_id TEXT,
    at          INTEGER NOT NULL,
    text        TEXT NOT NULL
) STRICT;
CREATE INDEX notes_by_turn ON notes (turn_id);

-- A turn's prompt and notes, under the turn's id.
CREATE VIRTUAL TABLE turn_text USING fts5 (text);
CREATE TRIGGER forget_turn_text AFTER DELETE ON turns BEGIN
    DELETE FROM turn_text WHERE rowid = old.id;
END;

CREATE TABLE questions (
    id         TEXT NOT NULL UNIQUE,
    thread_id  TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    open       INTEGER NOT NULL,
    request_id TEXT,
    record     TEXT NOT NULL
) STRICT;
CREATE INDEX questions_by_thread ON questions (thread_id);
CREATE INDEX open_questions ON questions (thread_id) WHERE open = 1;

-- Released tokens stay for a while, so that releasing one again is harmless.
CREATE TABLE pauses (
    token       TEXT NOT NULL UNIQUE,
    released_at INTEGER,
    record      TEXT NOT NULL
) STRICT;
CREATE INDEX pauses_by_release ON pauses (released_at);

CREATE TABLE leases (
    id          TEXT PRIMARY KEY,
    terminal_id TEXT
) STRICT;

CREATE TABLE audit (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    pending INTEGER NOT NULL,
    record  TEXT NOT NULL
) STRICT;
CREATE INDEX pending_audit ON audit (id) WHERE pending = 1;

-- What an entry touched: "terminal:", "thread:" or "workspace:" and the id or path.
CREATE TABLE audit_subjects (
    subject TEXT NOT NULL,
    entry   INTEGER NOT NULL,
    PRIMARY KEY (subject, entry)
) STRICT, WITHOUT ROWID;
