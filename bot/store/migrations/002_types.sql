-- Each kind of job gets its own settings, named by `type`. A timer's loop becomes a column.
DROP INDEX jobs_timers;
ALTER TABLE jobs RENAME COLUMN rules TO settings;
ALTER TABLE jobs ADD COLUMN loop INTEGER;
ALTER TABLE jobs ADD COLUMN ending TEXT CHECK (ending IN ('done', 'cancelled', 'failed'));
UPDATE jobs SET
    loop = json_extract(settings, '$.loop'),
    ending = CASE
        WHEN ended IS NULL THEN NULL
        WHEN kind = 'goal' THEN iif(why = 'done', 'done', 'cancelled')
        WHEN why LIKE 'cancelled by %' THEN 'cancelled'
        WHEN failures THEN 'failed'
        ELSE 'done'
    END,
    settings = json_set(
        json_remove(
            settings, '$.label', '$.action', '$.cap_share', '$.tail', '$.can_end', '$.rests',
            '$.retries', '$.loop'
        ),
        '$.type', CASE coalesce(json_extract(settings, '$.action'), 'prompt')
            WHEN 'prompt' THEN replace(coalesce(json_extract(settings, '$.label'), kind), ' ', '-')
            WHEN 'difference' THEN 'probe-' || coalesce(json_extract(settings, '$.label'), kind)
            WHEN 'remind' THEN 'reminder'
            ELSE json_extract(settings, '$.action')
        END,
        '$.catch_up', json(iif(json_extract(settings, '$.catch_up'), 'true', 'false')),
        '$.own_thread', json(iif(json_extract(settings, '$.tail'), 'false', 'true'))
    );
CREATE INDEX jobs_timers ON jobs (loop) WHERE loop IS NOT NULL AND ended IS NULL;

-- A card is a kind and the id of its subject.
DROP INDEX outbox_cards;
ALTER TABLE outbox ADD COLUMN subject INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN kind TEXT NOT NULL DEFAULT 'normal';
UPDATE outbox SET
    subject = CAST(substr(card, instr(card, ':') + 1) AS INTEGER),
    card = replace(substr(card, 1, instr(card, ':') - 1), 'passing', 'progress')
WHERE card <> '';
CREATE INDEX outbox_cards ON outbox (card, subject, chat) WHERE card <> '';
ALTER TABLE messages RENAME COLUMN letter TO item;

-- The commands behind paging buttons leave the questions. They keep their ids, which buttons carry.
CREATE TABLE pages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat INTEGER NOT NULL REFERENCES chats,
    thread INTEGER NOT NULL,
    created REAL NOT NULL,
    choices TEXT NOT NULL
);
INSERT INTO sqlite_sequence SELECT 'pages', seq FROM sqlite_sequence WHERE name = 'questions';
INSERT INTO pages SELECT id, chat, thread, created, choices FROM questions WHERE kind = 'pages';
DELETE FROM questions WHERE kind = 'pages';

-- The choices of an approval or a review say what they decide.
ALTER TABLE questions ADD COLUMN decision TEXT
    CHECK (decision IN ('approve', 'always', 'prefix', 'deny'));
CREATE TEMP TABLE decisions (label TEXT, decision TEXT);
INSERT INTO decisions VALUES ('Approve', 'approve'), ('Accept', 'approve'), ('Always', 'always'),
    ('Any *', 'prefix'), ('Deny', 'deny'), ('Continue', 'deny');
UPDATE questions SET
    decision = (SELECT d.decision FROM decisions d WHERE answer GLOB d.label),
    choices = (
        SELECT json_group_array(json_set(value, '$.decision', d.decision))
        FROM json_each(choices) CROSS JOIN decisions d
        WHERE json_extract(value, '$.label') GLOB d.label
    )
WHERE kind IN ('approval', 'review') AND json_valid(choices);
DROP TABLE decisions;
UPDATE questions SET need = 'null' WHERE need = '';

-- Only a run that has not ended reads these marks in its journal.
UPDATE entries SET detail = json_set(
    detail,
    '$.ends_turn', json(iif(json_extract(detail, '$.data.final'), 'true', 'false')),
    '$.not_run', CASE
        WHEN json_extract(detail, '$.data.denied') THEN 'denied'
        WHEN json_extract(detail, '$.data.unknown') THEN 'cut-off'
    END,
    '$.ok', json(iif(
        json_extract(detail, '$.ok') = 0 OR key = '@review' AND text <> 'Accept', 'false', 'true'
    ))
) WHERE json_valid(detail) AND run IN (SELECT id FROM runs WHERE ended IS NULL);

-- The wakes of a chain are counted in one row.
ALTER TABLE inbox ADD COLUMN count INTEGER NOT NULL DEFAULT 1;
INSERT INTO inbox SELECT rtrim(rtrim(key, '0123456789'), ':'), max(at), count(*) FROM inbox
WHERE key GLOB 'wake:*' GROUP BY 1;
