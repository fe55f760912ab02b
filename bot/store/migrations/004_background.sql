-- A row for each background process that is meant to be running. Deleting the row ends it.
CREATE TABLE processes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat INTEGER NOT NULL,
    thread INTEGER NOT NULL,
    job INTEGER,
    run INTEGER NOT NULL,
    number INTEGER NOT NULL,
    command TEXT NOT NULL
);

ALTER TABLE runs ADD COLUMN doing TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN memo TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD COLUMN joined INTEGER;
ALTER TABLE threads ADD COLUMN notices TEXT NOT NULL DEFAULT '[]';
ALTER TABLE changesets ADD COLUMN announced INTEGER NOT NULL DEFAULT 0;
