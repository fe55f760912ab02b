-- What people said and were answered is never pruned.
ALTER TABLE entries ADD COLUMN kept INTEGER NOT NULL DEFAULT 0;
UPDATE entries SET kept = 1 WHERE role IN ('user', 'assistant') AND text <> '' AND run NOTNULL AND (
    key GLOB '@steer:*' OR coalesce(
        (SELECT json_extract(wake, '$.by') = 'person' FROM runs WHERE id = run),
        (SELECT job IS NULL FROM threads WHERE id = thread)
    )
);

-- An index of those messages and of the agent's reports. Trigrams find a part of a word in any
-- script. A row's id is its chat's id above its entry's, so a search reads one chat's range only.
CREATE VIRTUAL TABLE entry_search
USING fts5(text, content = '', tokenize = 'trigram', detail = none);
INSERT INTO entry_search (rowid, text)
SELECT chat << 40 | entries.id, text FROM entries JOIN threads ON threads.id = thread
WHERE text <> '' AND (kept OR role = 'assistant') ORDER BY 1;

CREATE TRIGGER entry_added AFTER INSERT ON entries
WHEN new.text <> '' AND (new.kept OR new.role = 'assistant') BEGIN
    INSERT INTO entry_search (rowid, text)
    SELECT chat << 40 | new.id, new.text FROM threads WHERE id = new.thread;
END;
CREATE TRIGGER entry_removed AFTER DELETE ON entries
WHEN old.text <> '' AND (old.kept OR old.role = 'assistant') BEGIN
    INSERT INTO entry_search (entry_search, rowid, text)
    SELECT 'delete', chat << 40 | old.id, old.text FROM threads WHERE id = old.thread;
END;
CREATE TRIGGER entry_changed AFTER UPDATE OF text, kept ON entries BEGIN
    INSERT INTO entry_search (entry_search, rowid, text)
    SELECT 'delete', chat << 40 | old.id, old.text FROM threads
    WHERE id = old.thread AND old.text <> '' AND (old.kept OR old.role = 'assistant');
    INSERT INTO entry_search (rowid, text)
    SELECT chat << 40 | new.id, new.text FROM threads
    WHERE id = new.thread AND new.text <> '' AND (new.kept OR new.role = 'assistant');
END;
-- A cascade would delete the entries after their thread, when their chat is no longer known.
CREATE TRIGGER thread_removed BEFORE DELETE ON threads BEGIN
    DELETE FROM entries WHERE thread = old.id;
END;
