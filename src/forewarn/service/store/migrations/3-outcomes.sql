CREATE TABLE outcomes (
    entity INTEGER NOT NULL,
    name TEXT NOT NULL,     -- such as sepsis
    time INTEGER NOT NULL,
    received REAL NOT NULL,
    PRIMARY KEY (entity, name, time)
) WITHOUT ROWID;
CREATE TRIGGER outcomes_go_with_their_entity AFTER DELETE ON entities
BEGIN DELETE FROM outcomes WHERE entity = OLD.id; END;

-- What the models of one name are judged on, where someone has said so.
CREATE TABLE targets (model TEXT PRIMARY KEY, outcome TEXT, horizon INTEGER);

-- Where the feed stood when each model came and went: its latest time, and its newest entity.
CREATE TABLE service (
    model INTEGER PRIMARY KEY,
    since INTEGER,
    after_entity INTEGER NOT NULL,
    until INTEGER,
    last_entity INTEGER,
    beside INTEGER          -- the model whose shadow it began as
);
CREATE TRIGGER service_begins AFTER INSERT ON models BEGIN
    INSERT INTO service (model, since, after_entity)
    SELECT NEW.id, max(last), ifnull(max(id) FILTER (WHERE last IS NOT NULL), 0) FROM entities;
END;
CREATE TRIGGER service_ends AFTER UPDATE OF role ON models WHEN NEW.role = 'retired' BEGIN
    UPDATE service SET (until, last_entity) = (SELECT max(last), ifnull(max(id), 0) FROM entities)
    WHERE model = NEW.id;
END;
CREATE TRIGGER service_as_a_shadow AFTER UPDATE OF role ON models
WHEN OLD.role = 'loading' AND NEW.role = 'shadow' BEGIN
    UPDATE service SET beside = (
        SELECT id FROM models WHERE role IN ('live', 'shadow') AND id < NEW.id ORDER BY role, rank
    ) WHERE model = NEW.id;
END;
