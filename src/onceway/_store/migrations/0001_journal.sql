-- Times are seconds since the epoch. `seq` is a row's number, in the order of writing.

CREATE TABLE steps (
    seq             INTEGER PRIMARY KEY,
    id              TEXT NOT NULL UNIQUE,
    client          TEXT NOT NULL,
    session         TEXT NOT NULL,              -- '' if the client named none
    provider        TEXT NOT NULL,
    model           TEXT NOT NULL,
    request_key     TEXT NOT NULL,              -- the same for identical requests
    idempotency_key TEXT,
    history         TEXT NOT NULL,              -- identifies the request's messages
    messages        INTEGER NOT NULL,
    catalogue       TEXT NOT NULL,
    created_at      DOUBLE PRECISION NOT NULL,
    attempt         TEXT NOT NULL,              -- the accepted attempt, or else the latest
    strikes         INTEGER NOT NULL DEFAULT 0,
    mark            TEXT,                       -- recognises the reply in later histories
    loose_calls     INTEGER NOT NULL DEFAULT 0, -- the mark leaves out the calls' arguments
    awaits_results  INTEGER NOT NULL DEFAULT 0,
    delivered_at    DOUBLE PRECISION,
    streamed        INTEGER NOT NULL DEFAULT 0,
    offered_until   DOUBLE PRECISION,           -- the user has confirmed a recovered reply
    repeated_at     DOUBLE PRECISION,           -- a repeat was stopped, as the calls are outstanding
    link            BYTEA                       -- on an account: where the conversation goes on
);
CREATE INDEX steps_by_request ON steps (request_key, seq);
CREATE INDEX steps_by_idempotency_key ON steps (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX steps_by_mark ON steps (mark, history) WHERE mark IS NOT NULL;
CREATE INDEX steps_on_offer ON steps (offered_until) WHERE offered_until IS NOT NULL;
CREATE INDEX steps_repeated ON steps (repeated_at) WHERE repeated_at IS NOT NULL;
CREATE INDEX steps_struck ON steps (strikes) WHERE strikes > 0;

CREATE TABLE attempts (
    seq          INTEGER PRIMARY KEY,
    id           TEXT NOT NULL UNIQUE,
    step         TEXT NOT NULL,
    provider     TEXT NOT NULL,
    model        TEXT NOT NULL,
    on_account   INTEGER NOT NULL,
    state        TEXT NOT NULL,
    purpose      TEXT NOT NULL,
    owner        TEXT NOT NULL,                 -- the bridge process that runs it
    lease_until  DOUBLE PRECISION NOT NULL,
    created_at   DOUBLE PRECISION NOT NULL,
    sent_at      DOUBLE PRECISION,
    ended_at     DOUBLE PRECISION,
    code         TEXT,
    reason       TEXT,                          -- in our words
    detail       TEXT,                          -- in the provider's or the model's
    fault_at     INTEGER,                       -- where in its text a rejected reply fails
    rules        TEXT,                          -- the departures that the decoder accepted
    conversation TEXT,
    message      TEXT,
    receipt      BYTEA
);
CREATE INDEX attempts_unsettled ON attempts (state)
    WHERE state IN ('reserved', 'sent', 'received', 'unknown');
CREATE INDEX attempts_stopped ON attempts (seq) WHERE code IS NOT NULL;
CREATE INDEX attempts_by_conversation ON attempts (conversation, seq) WHERE conversation IS NOT NULL;

-- A raw reply, sealed together with its receipt, and the reply that was made of it.
CREATE TABLE bodies (
    attempt     TEXT PRIMARY KEY,
    seal        TEXT NOT NULL,
    accepted_at DOUBLE PRECISION,
    raw         BYTEA NOT NULL,
    reply       BYTEA
);
CREATE INDEX bodies_by_age ON bodies (accepted_at);

CREATE TABLE catalogues (
    hash  TEXT PRIMARY KEY,
    tools BYTEA NOT NULL
);

CREATE TABLE requests (
    step    TEXT PRIMARY KEY,
    dialect TEXT NOT NULL,
    kept_at DOUBLE PRECISION NOT NULL,
    body    BYTEA NOT NULL
);

CREATE TABLE evidence (
    attempt   TEXT PRIMARY KEY,
    seal      TEXT NOT NULL,
    size      INTEGER NOT NULL,
    truncated INTEGER NOT NULL,
    data      BYTEA NOT NULL
);

-- Append-only: operator actions, and what accounts spend.
CREATE TABLE events (
    seq      INTEGER PRIMARY KEY,
    at       DOUBLE PRECISION NOT NULL,
    provider TEXT NOT NULL,
    kind     TEXT NOT NULL,
    attempt  TEXT
);
CREATE INDEX events_by_kind ON events (provider, kind, at);
