-- What a probe has read. It is apart from the probe, whose row is loaded at each look.
CREATE TABLE snapshots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    probe INTEGER NOT NULL REFERENCES probes ON DELETE CASCADE,
    content TEXT NOT NULL
);
CREATE INDEX snapshots_by_probe ON snapshots (probe);

INSERT INTO snapshots
SELECT id, id, CASE WHEN target LIKE 'http%' AND output GLOB 'HTTP status 4[0-9][0-9]*'
    THEN json_object('text', substr(output, 1, 15), 'is_missing', json('true'))
    ELSE json_object('text', output, 'is_format_1', json('true')) END
FROM probes WHERE output IS NOT NULL;

ALTER TABLE probes ADD COLUMN rules TEXT NOT NULL DEFAULT '{}';
ALTER TABLE probes ADD COLUMN snapshot INTEGER;
ALTER TABLE probes ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE probes ADD COLUMN state TEXT NOT NULL DEFAULT '{}';
ALTER TABLE probes ADD COLUMN history TEXT NOT NULL DEFAULT '{}';
UPDATE probes SET snapshot = id WHERE output IS NOT NULL;
UPDATE probes SET state = '{"health":{"told":"blind"}}' WHERE blind >= 3;
ALTER TABLE probes DROP COLUMN blind;
ALTER TABLE probes DROP COLUMN output;

ALTER TABLE triggers ADD COLUMN condition TEXT NOT NULL DEFAULT '';
