CREATE INDEX steps_by_session ON steps (session, seq) WHERE session <> '';
-- A step names its latest attempt, and this finds its earlier ones. An attempt that goes well is never in it.
CREATE INDEX attempts_failed ON attempts (step, provider, state)
    WHERE state IN ('rejected', 'refused', 'unknown', 'abandoned', 'dropped');

-- One row for each run of a client session's steps in which every request begins with the one before it.
CREATE TABLE prefixes (
    seq       INTEGER PRIMARY KEY,              -- that of the run's latest step
    session   TEXT NOT NULL,
    opened    BIGINT NOT NULL,                  -- the `seq` of its first step
    aside     INTEGER NOT NULL,                 -- it looks like a side request, and nothing has followed it
    cause     TEXT,                             -- what its first step changed; NULL if that broke no prefix
    kept      INTEGER NOT NULL,                 -- the messages that were the same as in the closest run
    earlier   INTEGER NOT NULL,                 -- the messages that the closest run had
    model     TEXT NOT NULL,
    catalogue TEXT NOT NULL,                    -- '' without tools
    trail     TEXT NOT NULL                     -- a short hash for each message of its latest step
);
CREATE INDEX prefixes_by_session ON prefixes (session, seq);

-- Hashes of the secrets that open the dashboard: one-use links, and the browsers that used them.
CREATE TABLE passes (
    hash       TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL
);
