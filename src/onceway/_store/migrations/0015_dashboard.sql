-- The known agent that the session came from, and the folder that it named, which is kept like the title.
ALTER TABLE sessions ADD COLUMN agent TEXT;
ALTER TABLE sessions ADD COLUMN folder TEXT;
UPDATE sessions SET agent = launch WHERE launch IN ('claude-code', 'codex', 'opencode', 'harness');

CREATE INDEX totals_by_session ON totals (detail, session) WHERE detail = 1;

-- One row for each time that a client was given a stored reply in place of a new generation.
CREATE TABLE replays (
    at      DOUBLE PRECISION NOT NULL,
    attempt TEXT NOT NULL
);
CREATE INDEX replays_by_time ON replays (at);

-- The run's hashes left out arguments and attachments. No later hash equals them, and any follows ''.
ALTER TABLE prefixes ADD COLUMN coarse INTEGER NOT NULL DEFAULT 0;
UPDATE prefixes SET coarse = 1, trail = '';
