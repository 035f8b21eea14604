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
