ALTER TABLE stays ADD COLUMN visit TEXT;    -- its number in HL7, or its Encounter in FHIR
ALTER TABLE stays ADD COLUMN told INTEGER;  -- when its latest message was sent

-- The HL7 messages that were stored whole, so that one which is sent again is not.
CREATE TABLE messages (digest BLOB PRIMARY KEY, entity INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX messages_of_entity ON messages (entity);
CREATE INDEX rejected_by_digest ON rejected (json_extract(cells, '$.digest'))
WHERE json_valid(cells);  -- a cell may be NaN

-- The present version of each OBX segment and FHIR resource, for the one that will correct it.
CREATE TABLE results (
    entity INTEGER NOT NULL,
    time INTEGER NOT NULL,  -- -2^62 for a fixed fact
    key TEXT NOT NULL,
    "order" TEXT,
    result TEXT NOT NULL,   -- JSON, as `revisions.Result`
    PRIMARY KEY (entity, time, key)
) WITHOUT ROWID;
CREATE INDEX results_of_order ON results ("order") WHERE "order" IS NOT NULL;

-- What later FHIR resources may refer to or revise, under each name that finds it.
CREATE TABLE resources (
    name TEXT NOT NULL,
    address TEXT NOT NULL,
    entity INTEGER,         -- NULL for a drug or a place
    content TEXT NOT NULL,  -- JSON
    PRIMARY KEY (name, address)
) WITHOUT ROWID;
CREATE INDEX resources_by_address ON resources (address);
CREATE INDEX resources_of_entity ON resources (entity);

-- Names that were merged into another. That need not be an entity's yet.
CREATE TABLE merged_ids (name TEXT PRIMARY KEY, survivor TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX merged_ids_of_survivor ON merged_ids (survivor);

CREATE TRIGGER messages_go_with_their_entity AFTER DELETE ON entities BEGIN
    DELETE FROM messages WHERE entity = OLD.id;
    DELETE FROM results WHERE entity = OLD.id;
    DELETE FROM resources WHERE entity = OLD.id;
    DELETE FROM rejected WHERE entity IN (SELECT name FROM merged_ids WHERE survivor = OLD.name);
    DELETE FROM merged_ids WHERE survivor = OLD.name;
END;
