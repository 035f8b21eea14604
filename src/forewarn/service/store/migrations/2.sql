ALTER TABLE entities ADD COLUMN risk_at INTEGER;  -- before scored_at, while the risk is held
ALTER TABLE entities ADD COLUMN points INTEGER;   -- these three go with the risk
ALTER TABLE entities ADD COLUMN high INTEGER NOT NULL DEFAULT 0;
ALTER TABLE entities ADD COLUMN doubtful INTEGER NOT NULL DEFAULT 0;
ALTER TABLE entities ADD COLUMN stale INTEGER NOT NULL DEFAULT 0;  -- as of scored_at
ALTER TABLE entities ADD COLUMN heard REAL;       -- when `last` moved forward
CREATE INDEX batches_by_seq ON batches (first_seq);
UPDATE entities SET heard = (
    SELECT received FROM batches
    WHERE first_seq <= (SELECT max(seq) FROM events WHERE entity = entities.id)
    ORDER BY first_seq DESC, id DESC LIMIT 1
) WHERE last IS NOT NULL;
DROP INDEX batches_by_seq;
INSERT INTO settings SELECT 'heard', json_quote(max(received)) FROM batches;
DELETE FROM settings WHERE name = 'model';        -- so that everyone is scored again

-- A row that was kept aside is stored outside its batch, so the count stands apart.
INSERT INTO settings SELECT 'next seq', ifnull(max(first_seq + stored), 0) FROM batches;
ALTER TABLE batches DROP COLUMN first_seq;

ALTER TABLE stays ADD COLUMN ward TEXT;
ALTER TABLE stays ADD COLUMN bed TEXT;

ALTER TABLE items ADD COLUMN points INTEGER;
ALTER TABLE items ADD COLUMN doubtful INTEGER NOT NULL DEFAULT 0;
ALTER TABLE items ADD COLUMN corrected TEXT;      -- what has changed in its evidence
ALTER TABLE items ADD COLUMN seen INTEGER NOT NULL DEFAULT 0;
ALTER TABLE items ADD COLUMN ended INTEGER NOT NULL DEFAULT 0;  -- whatever was decided
UPDATE items SET ended = 1 WHERE kind = 'silence'
AND (status = 'ended' OR entity IN (SELECT id FROM entities WHERE awaited));

ALTER TABLE items ADD COLUMN decided_day INTEGER; -- the feed's latest day at its last decision
UPDATE items SET decided_day = (SELECT max(day) FROM activity) WHERE status = 'dismissed';

-- Alarms that joined an earlier one's item.
CREATE TABLE repeats (item INTEGER NOT NULL, time INTEGER NOT NULL, risk REAL, points INTEGER);
CREATE INDEX repeats_of_item ON repeats (item);
CREATE TRIGGER repeats_go_with_their_item AFTER DELETE ON items
BEGIN DELETE FROM repeats WHERE item = OLD.id; END;

CREATE TABLE rejected (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    received REAL NOT NULL,
    entity TEXT,            -- a name, since the monitor may have no such entity
    reason TEXT NOT NULL,
    cells TEXT NOT NULL,    -- JSON
    known INTEGER,          -- these two for a row from the future that may yet be stored
    event TEXT              -- JSON, as from `intake.to_rows`
);
CREATE INDEX rejected_by_known ON rejected (known) WHERE known IS NOT NULL;

CREATE TABLE accounts (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    role TEXT NOT NULL,
    secret TEXT UNIQUE      -- a hash of a password or a sender's token; NULL for a proxy's user
);
CREATE TABLE sessions (
    key TEXT PRIMARY KEY,   -- a hash of the secret in its cookie
    name TEXT NOT NULL COLLATE NOCASE,
    by_token INTEGER NOT NULL,
    expires REAL NOT NULL
);

-- It holds no patient's name, so that it can outlive their deletion.
CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    made REAL NOT NULL,
    who TEXT NOT NULL,
    action TEXT NOT NULL,
    entity INTEGER,
    item INTEGER
);
CREATE TRIGGER the_audit_is_not_edited BEFORE UPDATE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER the_audit_is_not_cut BEFORE DELETE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
