-- One row for each account provider. Updating it is the lock on that account's budgets.
CREATE TABLE accounts (
    provider      TEXT PRIMARY KEY,
    pause_code    TEXT,
    pause_attempt TEXT,
    paused_at     DOUBLE PRECISION,
    active_at     DOUBLE PRECISION,             -- when a generation last began or ended
    counted_from  BIGINT NOT NULL DEFAULT 0,    -- the event that last reset the counters
    spare_chat    BYTEA                         -- a conversation that was opened but never written to
);

CREATE TABLE permits (
    provider   TEXT NOT NULL,
    history    TEXT NOT NULL,
    messages   INTEGER NOT NULL,
    owner      TEXT NOT NULL,
    archive    TEXT NOT NULL,
    digest     TEXT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    used_by    TEXT,                            -- the attempt that used it up
    PRIMARY KEY (provider, history)
);
