-- The repository that each workspace was in, which a deleted worktree can no longer tell.
CREATE TABLE workspaces (
    path BLOB PRIMARY KEY,
    repo BLOB NOT NULL
) STRICT, WITHOUT ROWID;

-- Agents' shell calls, for as long as a process may have come from one.
CREATE TABLE calls (
    agent  TEXT NOT NULL,
    id     TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (agent, id)
) STRICT, WITHOUT ROWID;

-- What is known of a thread's real agent, and whether an order to that agent is still to be carried out.
ALTER TABLE threads ADD COLUMN chat TEXT;
ALTER TABLE threads ADD COLUMN has_orders INTEGER NOT NULL DEFAULT 0;
CREATE INDEX threads_with_orders ON threads (sequence) WHERE has_orders = 1;

-- The status as the API numbers it, kept only to know when it changes.
ALTER TABLE threads ADD COLUMN status INTEGER NOT NULL DEFAULT 1;
ALTER TABLE threads ADD COLUMN status_since INTEGER NOT NULL DEFAULT 0;
UPDATE threads SET
    status_since = coalesce(
        (SELECT coalesce(ended_at, began_at) FROM turns WHERE thread_id = threads.id ORDER BY id DESC), used_at),
    status = CASE
        WHEN closed THEN 4
        WHEN EXISTS (SELECT 1 FROM questions WHERE thread_id = threads.id AND open = 1) THEN 3
        WHEN EXISTS (SELECT 1 FROM turns WHERE thread_id = threads.id AND state = 1) THEN 2
        ELSE 1 END;

-- An editor's shells and tasks were known only by a label.
UPDATE terminals SET record = json_set(record, '$.kind',
    iif(EXISTS (SELECT 1 FROM json_each(record, '$.command') WHERE value GLOB '-*c' AND value NOT GLOB '--*'),
        'editor_task', 'editor_shell'))
WHERE json_valid(record) AND record -> '$.labels."vscode.pid"' IS NOT NULL;
