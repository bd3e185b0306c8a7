-- The processes whose hooks have reported. Only their commands are adopted.
CREATE TABLE agents (
    process TEXT PRIMARY KEY,
    record  TEXT NOT NULL
) STRICT, WITHOUT ROWID;
