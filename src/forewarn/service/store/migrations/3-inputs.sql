-- The watch on the models' inputs. No row here tells of one entity. Hours and days count from 1970.

-- For how many entities each variable arrived. Variable 0 stands for any at all.
CREATE TABLE input_hours (
    hour INTEGER NOT NULL,
    variable INTEGER NOT NULL,
    entities INTEGER NOT NULL,
    PRIMARY KEY (hour, variable)
) WITHOUT ROWID;

-- The winsorised mean and standard deviation of each entity's last value of the day.
CREATE TABLE input_days (
    day INTEGER NOT NULL,
    variable INTEGER NOT NULL,
    entities INTEGER NOT NULL,
    level REAL NOT NULL,
    spread REAL NOT NULL,
    PRIMARY KEY (day, variable)
) WITHOUT ROWID;

CREATE TABLE input_faults (
    id INTEGER PRIMARY KEY,
    item INTEGER NOT NULL,
    variable INTEGER NOT NULL,
    kind TEXT NOT NULL,     -- stop, range or shift
    words TEXT NOT NULL,
    since INTEGER NOT NULL, -- these three are hours
    noticed INTEGER NOT NULL,
    until INTEGER           -- NULL while it goes on
);
CREATE INDEX input_faults_of_item ON input_faults (item);
CREATE INDEX input_faults_by_end ON input_faults (until);
CREATE TRIGGER input_faults_go_with_their_item AFTER DELETE ON items
BEGIN DELETE FROM input_faults WHERE item = OLD.id; END;

INSERT INTO settings SELECT 'arrived variables', json_group_array(DISTINCT variable) FROM events;
