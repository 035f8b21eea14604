"""The database's tables. A release appends a migration and never edits one, so old files upgrade.

Times in the data are ticks, as in `base.clock`. Times by this machine's clock, which have the type
REAL, are seconds since 1970.
"""

APPLICATION_ID = int.from_bytes(b"fwrn")

MIGRATIONS = [
    """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- values are JSON

    CREATE TABLE batches (
        id INTEGER PRIMARY KEY,
        key TEXT UNIQUE,        -- a hash of the Idempotency-Key, which might name someone
        digest TEXT,            -- a hash of the body that came with that key
        received REAL NOT NULL,
        first_seq INTEGER NOT NULL,
        stored INTEGER NOT NULL
    );

    CREATE TABLE entities (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        events INTEGER NOT NULL DEFAULT 0,
        first INTEGER,          -- when its earliest and its latest timed rows became known
        last INTEGER,
        risk REAL,
        scored_at INTEGER,
        above INTEGER NOT NULL DEFAULT 0,   -- whether that risk reached the alarm's threshold
        alarmed_at INTEGER,
        awaited INTEGER NOT NULL DEFAULT 0, -- 1 while it reports, and 0 once found silent
        examined_on INTEGER,    -- the day on which it was last examined for transitions
        unsettled_until REAL NOT NULL DEFAULT 0  -- not examined before then: history is loading
    );

    CREATE TABLE variables (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);

    -- An entity's rows lie together in order of time, so a window of them is one short read.
    CREATE TABLE events (
        entity INTEGER NOT NULL,
        time INTEGER NOT NULL,  -- -2^62 for a fixed fact
        seq INTEGER NOT NULL,   -- the order of arrival
        variable INTEGER NOT NULL,
        value REAL,
        text TEXT,
        "end" INTEGER,
        available INTEGER,
        utc_offset INTEGER NOT NULL,  -- of local time, in seconds, when it became known
        PRIMARY KEY (entity, time, seq)
    ) WITHOUT ROWID;

    CREATE TABLE activity (
        day INTEGER NOT NULL,
        entity INTEGER NOT NULL,
        events INTEGER NOT NULL,
        PRIMARY KEY (day, entity)
    ) WITHOUT ROWID;

    CREATE TABLE stays (
        entity INTEGER NOT NULL,
        start INTEGER NOT NULL,
        "end" INTEGER,
        PRIMARY KEY (entity, start)
    ) WITHOUT ROWID;

    CREATE TABLE items (
        id INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused: it is the pollers' cursor
        entity INTEGER NOT NULL,
        kind TEXT NOT NULL,
        time INTEGER NOT NULL,
        raised REAL NOT NULL,
        summary TEXT NOT NULL,
        risk REAL,
        first_day INTEGER,      -- the day on which a transition began
        detected_day INTEGER,
        status TEXT NOT NULL DEFAULT 'open',
        snoozed_until REAL
    );
    CREATE INDEX items_of_entity ON items (entity, kind);
    CREATE INDEX items_by_status ON items (status, kind);

    CREATE TABLE evidence (
        item INTEGER PRIMARY KEY,
        facts BLOB NOT NULL,    -- JSON, compressed with zlib
        drawing BLOB NOT NULL   -- HTML, likewise
    );

    CREATE TABLE reviews (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        item INTEGER NOT NULL,
        made REAL NOT NULL,
        reviewer TEXT NOT NULL,
        decision TEXT NOT NULL,
        action TEXT,
        note TEXT NOT NULL,
        snooze_hours REAL
    );
    CREATE INDEX reviews_of_item ON reviews (item);
    CREATE TRIGGER reviews_are_not_edited BEFORE UPDATE ON reviews
    BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;
    CREATE TRIGGER reviews_go_only_with_their_item BEFORE DELETE ON reviews
    WHEN EXISTS (SELECT 1 FROM items WHERE id = OLD.item)
    BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;

    CREATE TRIGGER an_entity_leaves_nothing AFTER DELETE ON entities BEGIN
        DELETE FROM events WHERE entity = OLD.id;
        DELETE FROM activity WHERE entity = OLD.id;
        DELETE FROM stays WHERE entity = OLD.id;
        DELETE FROM items WHERE entity = OLD.id;
    END;
    CREATE TRIGGER an_item_leaves_nothing AFTER DELETE ON items BEGIN
        DELETE FROM evidence WHERE item = OLD.id;
        DELETE FROM reviews WHERE item = OLD.id;
    END;
    """,
    """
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
    """,
]
