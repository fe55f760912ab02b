-- What came of each message that a person sent, for when they edit it and to reply to it.
CREATE TABLE received (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat INTEGER NOT NULL,
    message TEXT NOT NULL,
    at REAL NOT NULL,
    digest TEXT NOT NULL,
    taken_as TEXT NOT NULL CHECK (taken_as IN ('talk', 'command', 'refused')),
    job INTEGER,
    run INTEGER
);
CREATE UNIQUE INDEX received_by_message ON received (chat, message);
CREATE INDEX received_by_run ON received (run) WHERE run IS NOT NULL;
CREATE INDEX runs_joined ON runs (joined) WHERE joined IS NOT NULL;

ALTER TABLE chats ADD COLUMN parent INTEGER;
ALTER TABLE chats ADD COLUMN parent_address TEXT NOT NULL DEFAULT '';
CREATE INDEX chats_by_parent ON chats (parent) WHERE parent IS NOT NULL;

CREATE TABLE spend_by_person (
    day TEXT NOT NULL,
    chat INTEGER NOT NULL,
    who TEXT NOT NULL,
    name TEXT NOT NULL,
    calls INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    usd REAL NOT NULL,
    PRIMARY KEY (day, chat, who)
) WITHOUT ROWID;
