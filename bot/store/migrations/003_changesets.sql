-- A row for each run that changed files. The files themselves are in its workspace's own log.
CREATE TABLE changesets (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL UNIQUE,
    chat INTEGER NOT NULL REFERENCES chats,
    job INTEGER,
    title TEXT NOT NULL,
    workspace TEXT NOT NULL,
    authority TEXT NOT NULL,
    since INTEGER NOT NULL,
    at REAL NOT NULL,
    undoes TEXT NOT NULL,
    unconfined INTEGER NOT NULL,
    pending INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    deleted TEXT NOT NULL
);
CREATE INDEX changesets_by_chat ON changesets (chat, at);
CREATE INDEX changesets_by_job ON changesets (job, at) WHERE job IS NOT NULL;
CREATE INDEX changesets_pending ON changesets (id) WHERE pending;

ALTER TABLE runs DROP COLUMN changed_at;
ALTER TABLE runs ADD COLUMN unpaid TEXT NOT NULL DEFAULT 'null';
ALTER TABLE threads ADD COLUMN exposure INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN note_exposure INTEGER NOT NULL DEFAULT 0;
