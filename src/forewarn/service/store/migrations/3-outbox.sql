-- Those to whom items are posted. A URL may hold a password, so it is not kept.
CREATE TABLE receivers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest TEXT NOT NULL UNIQUE,    -- of its URL
    origin TEXT NOT NULL,           -- its scheme, host and port
    active INTEGER NOT NULL,        -- 0 once removed. It is kept while anything is owed to it
    delivered INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    last_delivered REAL
);

-- What is owed. It holds no body, so that a late attempt tells where the patient is by then.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    webhook_id TEXT NOT NULL DEFAULT ('msg_' || lower(hex(randomblob(16)))),
    receiver INTEGER NOT NULL,
    item INTEGER NOT NULL,
    event TEXT NOT NULL,            -- raised, reopened or escalated
    is_alarm INTEGER NOT NULL,
    made REAL NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL NOT NULL DEFAULT 0,
    error TEXT                      -- of the last attempt
);
CREATE INDEX outbox_in_turn ON outbox (receiver, is_alarm DESC, attempts);
CREATE INDEX outbox_by_item ON outbox (item);

-- Open items that are not escalated yet. A start with receivers adds those raised without any.
CREATE TABLE untaken (item INTEGER PRIMARY KEY, since REAL NOT NULL);
CREATE INDEX untaken_by_age ON untaken (since);
ALTER TABLE items ADD COLUMN escalated REAL;  -- when it last was

-- As triggers, these are part of whichever transaction raises or reopens an item.
CREATE TRIGGER a_new_item_is_posted AFTER INSERT ON items
WHEN NEW.status = 'open' AND EXISTS (SELECT 1 FROM receivers WHERE active) BEGIN
    INSERT INTO untaken VALUES (NEW.id, NEW.raised);
    INSERT INTO outbox (receiver, item, event, is_alarm, made)
    SELECT id, NEW.id, 'raised', NEW.kind = 'alarm', NEW.raised FROM receivers WHERE active;
END;
CREATE TRIGGER a_reopened_item_is_posted AFTER UPDATE OF status ON items
WHEN NEW.status = 'open' AND OLD.status != 'open' BEGIN
    INSERT INTO untaken VALUES (NEW.id, (julianday() - julianday('1970-01-01')) * 86400);
    INSERT INTO outbox (receiver, item, event, is_alarm, made)
    SELECT id, item, 'reopened', NEW.kind = 'alarm', since FROM receivers, untaken
    WHERE active AND item = NEW.id;
END;
CREATE TRIGGER only_an_open_item_escalates AFTER UPDATE OF status ON items WHEN NEW.status != 'open'
BEGIN DELETE FROM untaken WHERE item = NEW.id; END;
CREATE TRIGGER notifications_go_with_their_item AFTER DELETE ON items BEGIN
    DELETE FROM outbox WHERE item = OLD.id;
    DELETE FROM untaken WHERE item = OLD.id;
END;
