-- At most one row: what the bridges have seen of the clock.
CREATE TABLE clock (
    id         INTEGER PRIMARY KEY,
    seen_at    DOUBLE PRECISION NOT NULL,
    claimed_at DOUBLE PRECISION NOT NULL,       -- a time that is not yet trusted
    ran        DOUBLE PRECISION NOT NULL        -- seconds that the clock has run steadily since
);

-- Times that lay in the future when the clock was set back, and were moved back with it.
CREATE TABLE moved_times (
    setback    INTEGER NOT NULL,                -- counted from 1, since one time may be moved again
    place      TEXT NOT NULL,                   -- table.column
    name       TEXT NOT NULL,                   -- the row's key
    original   DOUBLE PRECISION NOT NULL,
    moved      DOUBLE PRECISION NOT NULL,
    noticed_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (setback, place, name)
);
