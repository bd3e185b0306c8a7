-- How many bytes the transcripts take: each turn, each thread, and all. A row counts 64 bytes besides its text.
CREATE TABLE turn_sizes (
    turn_id   INTEGER PRIMARY KEY,
    thread_id TEXT NOT NULL,
    bytes     INTEGER NOT NULL
) STRICT;
CREATE TABLE thread_sizes (
    thread_id TEXT PRIMARY KEY,
    bytes     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE total_size (bytes INTEGER NOT NULL) STRICT;

INSERT INTO turn_sizes
SELECT id, thread_id, 64 + octet_length(prompt) + octet_length(attachments)
    + (SELECT coalesce(sum(64 + octet_length(text)), 0) FROM notes WHERE turn_id = turns.id)
FROM turns;
INSERT INTO thread_sizes SELECT thread_id, sum(bytes) FROM turn_sizes GROUP BY thread_id;
INSERT INTO total_size SELECT coalesce(sum(bytes), 0) FROM thread_sizes;

CREATE TRIGGER count_turn AFTER INSERT ON turns BEGIN
    INSERT OR IGNORE INTO thread_sizes VALUES (new.thread_id, 0);
    INSERT INTO turn_sizes VALUES (new.id, new.thread_id, 0);
    UPDATE turn_sizes SET bytes = 64 + octet_length(new.prompt) + octet_length(new.attachments) WHERE turn_id = new.id;
END;
CREATE TRIGGER count_note AFTER INSERT ON notes BEGIN
    UPDATE turn_sizes SET bytes = bytes + 64 + octet_length(new.text) WHERE turn_id = new.turn_id;
END;
CREATE TRIGGER discount_turn AFTER DELETE ON turns BEGIN
    UPDATE turn_sizes SET bytes = 0 WHERE turn_id = old.id;
    DELETE FROM turn_sizes WHERE turn_id = old.id;
END;
CREATE TRIGGER discount_thread AFTER DELETE ON threads BEGIN
    DELETE FROM thread_sizes WHERE thread_id = old.id;
END;
CREATE TRIGGER add_up_sizes AFTER UPDATE ON turn_sizes BEGIN
    UPDATE thread_sizes SET bytes = bytes + new.bytes - old.bytes WHERE thread_id = new.thread_id;
    UPDATE total_size SET bytes = bytes + new.bytes - old.bytes;
END;

-- A pause of a workspace or of everything finds the recent threads without reading the old ones.
DROP INDEX threads_by_workspace;
CREATE INDEX threads_by_workspace ON threads (workspace, closed, used_at);
CREATE INDEX threads_by_use ON threads (closed, used_at);

CREATE INDEX questions_by_standing ON questions (open);
