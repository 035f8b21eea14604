-- Runs of a busy entity's closed days, so that no look at it reads all its rows again.
-- They are made from its events, and may be deleted at any time.
CREATE TABLE spans (
    entity INTEGER NOT NULL,
    stop_day INTEGER NOT NULL,
    first_day INTEGER NOT NULL,
    stored INTEGER NOT NULL,    -- rows on those days, as `activity` counted them
    stored_before INTEGER,      -- on earlier days, if those decide which of its rows are copies
    overlaps TEXT NOT NULL,     -- JSON: what its days add to the evidence of overlapping exports
    events BLOB NOT NULL,       -- Arrow IPC: these three are its summaries
    pairs BLOB NOT NULL,
    readings BLOB NOT NULL,
    rows BLOB NOT NULL,         -- and this is every row, for putting a change into words
    PRIMARY KEY (entity, stop_day)
);
-- A new row shows in the count of its day. Nothing else may outlive the rows that it copies.
CREATE TRIGGER spans_go_with_their_events AFTER DELETE ON events
BEGIN DELETE FROM spans WHERE entity = OLD.entity; END;
CREATE TRIGGER spans_go_with_their_entity AFTER DELETE ON entities
BEGIN DELETE FROM spans WHERE entity = OLD.id; END;
CREATE TRIGGER spans_change_with_their_events AFTER UPDATE ON events
BEGIN DELETE FROM spans WHERE entity IN (OLD.entity, NEW.entity); END;

CREATE INDEX events_known_later ON events (entity, available) WHERE available > time;
