-- Every version of every model that has run here.
CREATE TABLE models (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    role TEXT NOT NULL,     -- loading, shadow, live or retired
    rank INTEGER NOT NULL,  -- its place on the pages, which a replacement inherits
    digest TEXT NOT NULL,
    file TEXT NOT NULL,     -- JSON, as in a model's file
    risk_of TEXT,
    deployed REAL NOT NULL,
    went_live REAL,
    retired REAL,
    alarms_spent REAL NOT NULL DEFAULT 0
);

-- Each entity's latest score by each model. Model 0 is the one of an earlier release.
CREATE TABLE scores (
    entity INTEGER NOT NULL,
    model INTEGER NOT NULL,
    risk_at INTEGER,        -- before scored_at, while the risk is held
    risk REAL,              -- these four go with risk_at
    points INTEGER,
    high INTEGER NOT NULL DEFAULT 0,
    doubtful INTEGER NOT NULL DEFAULT 0,
    scored_at INTEGER,
    read_at INTEGER,        -- these three go with scored_at: the model's newest timed reading
    above INTEGER NOT NULL DEFAULT 0,   -- whether the score reached the alarm's threshold
    logged REAL,            -- the latest score in score_log
    alarmed_at INTEGER,
    PRIMARY KEY (entity, model)
) WITHOUT ROWID;
INSERT INTO scores (entity, model, alarmed_at)
SELECT id, 0, alarmed_at FROM entities WHERE alarmed_at IS NOT NULL;
ALTER TABLE entities DROP COLUMN risk_at;
ALTER TABLE entities DROP COLUMN risk;
ALTER TABLE entities DROP COLUMN points;
ALTER TABLE entities DROP COLUMN high;
ALTER TABLE entities DROP COLUMN doubtful;
ALTER TABLE entities DROP COLUMN scored_at;
ALTER TABLE entities DROP COLUMN stale;
ALTER TABLE entities DROP COLUMN above;
ALTER TABLE entities DROP COLUMN alarmed_at;
DELETE FROM settings WHERE name IN ('model', 'alarms spent');

-- Scores as they were given, each of which stands until the next. A repeat is left out.
CREATE TABLE score_log (
    entity INTEGER NOT NULL,
    model INTEGER NOT NULL,
    time INTEGER NOT NULL,  -- the moment that it is for
    given INTEGER NOT NULL, -- later than that if, by the wall clock, its rows came late
    score REAL NOT NULL,    -- the risk or, for a written chart, a number that orders its totals
    points INTEGER,
    alarm INTEGER NOT NULL, -- it alarmed or, as a shadow, would have
    PRIMARY KEY (entity, model, time, given)
) WITHOUT ROWID;
CREATE TRIGGER scores_go_with_their_entity AFTER DELETE ON entities BEGIN
    DELETE FROM scores WHERE entity = OLD.id;
    DELETE FROM score_log WHERE entity = OLD.id;
END;

CREATE INDEX rejected_of_entity ON rejected (entity, received);

ALTER TABLE items ADD COLUMN model INTEGER;  -- NULL unless a model raised it

-- Alarms whose evidence is not drawn yet, with what was known when they were raised.
CREATE TABLE unexplained (
    item INTEGER PRIMARY KEY,
    before_seq INTEGER NOT NULL,
    entries TEXT NOT NULL   -- JSON: when each stay began, or else the record
);
CREATE TRIGGER unexplained_goes_with_its_item AFTER DELETE ON items
BEGIN DELETE FROM unexplained WHERE item = OLD.id; END;

-- The slices of a large batch that is accepted, and not yet among the events.
CREATE TABLE backlog (id INTEGER PRIMARY KEY, rows BLOB NOT NULL);  -- Arrow IPC

ALTER TABLE events ADD COLUMN attributes TEXT;  -- JSON: the batch's further columns
