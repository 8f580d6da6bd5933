-- A session without a row is a task of its own, with no title.
CREATE TABLE sessions (
    session     TEXT PRIMARY KEY,
    task        TEXT NOT NULL,                  -- its own name, or that of the session that it works for
    side        INTEGER NOT NULL,               -- a side request that named no parent
    launch      TEXT NOT NULL,                  -- the latest that it ran under; else its agent's name, or ''
    launched_at DOUBLE PRECISION NOT NULL,
    created_at  DOUBLE PRECISION NOT NULL,
    title       TEXT,
    final       INTEGER NOT NULL                -- no later request changes the title
);
CREATE INDEX sessions_by_task ON sessions (task);
CREATE INDEX sessions_by_launch ON sessions (launch, launched_at);
CREATE INDEX sessions_titled ON sessions (created_at) WHERE title IS NOT NULL;
